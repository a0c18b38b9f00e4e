"""From a foreground mask to solid regions, one for each vehicle where they can be told apart."""

from dataclasses import dataclass

import cv2
import numpy as np

from resight.arrays import Floats, Image, Integers

MIN_AREA = 40  # working pixels
_SMALL = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))


@dataclass(frozen=True, eq=False)
class Blob:
    xs: Integers
    ys: Integers
    joined: bool = False  # cut from a region that it shared with another vehicle

    @property
    def area(self) -> int:
        return len(self.xs)

    @property
    def box(self) -> Floats:
        """Left, top, right, bottom."""
        return np.array([self.xs.min(), self.ys.min(), self.xs.max() + 1, self.ys.max() + 1], float)


def find_blobs(foreground: Image) -> list[Blob]:
    closed = cv2.morphologyEx(foreground, cv2.MORPH_CLOSE, _SMALL)
    outlines, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    solid = cv2.morphologyEx(cv2.drawContours(closed, outlines, -1, 1, cv2.FILLED), cv2.MORPH_OPEN, _SMALL)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(solid)
    blobs = []
    for label, (left, top, width, height, area) in enumerate(statistics.tolist()):
        if label and area >= MIN_AREA:
            ys, xs = np.nonzero(labels[top : top + height, left : left + width] == label)
            blobs.append(Blob(xs + left, ys + top))
    return blobs


def unite(blobs: list[Blob]) -> Blob:
    xs, ys = np.concatenate([blob.xs for blob in blobs]), np.concatenate([blob.ys for blob in blobs])
    return Blob(xs, ys, any(blob.joined for blob in blobs))


def share_out(blob: Blob, boxes: list[Floats]) -> list[Blob]:
    """Give each pixel to the box that it lies deepest in."""
    depths = [
        np.maximum(np.abs(2 * blob.xs - left - right) / (right - left), np.abs(2 * blob.ys - top - bottom) / (bottom - top))
        for left, top, right, bottom in boxes
    ]
    owner = np.argmin(depths, axis=0)
    return [Blob(blob.xs[owner == index], blob.ys[owner == index], joined=True) for index in range(len(boxes))]

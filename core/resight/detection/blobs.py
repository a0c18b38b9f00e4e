"""From a foreground mask to solid regions, one for each vehicle where they can be told apart."""

import math
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from resight.arrays import Floats, Image, Integers

MIN_AREA = 40  # working pixels
NOTCH_DEPTH = 0.12  # of the root of a blob's area
WAIST_WIDTH = 1.0  # of the root of the smaller part's area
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

    @property
    def solidity(self) -> float:
        """The share of its convex hull that it fills."""
        hull = cv2.convexHull(np.column_stack([self.xs, self.ys]).astype(np.int32))
        return self.area / (cv2.contourArea(hull) + cv2.arcLength(hull, True) / 2 + 1)


def find_blobs(foreground: Image) -> list[Blob]:
    closed = cv2.morphologyEx(foreground, cv2.MORPH_CLOSE, _SMALL)
    outlines, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    solid = cv2.morphologyEx(cv2.drawContours(closed, outlines, -1, 1, cv2.FILLED), cv2.MORPH_OPEN, _SMALL)
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(solid)
    blobs = []
    for label, (left, top, width, height, area) in enumerate(statistics.tolist()):
        if label and area >= MIN_AREA:
            ys, xs = np.nonzero(labels[top : top + height, left : left + width] == label)
            blobs += _split_at_waist(Blob(xs + left, ys + top))
    return blobs


def unite(blobs: list[Blob]) -> Blob:
    xs, ys = np.concatenate([blob.xs for blob in blobs]), np.concatenate([blob.ys for blob in blobs])
    return Blob(xs, ys, any(blob.joined for blob in blobs))


def share_out(blob: Blob, boxes: list[Floats]) -> list[Blob]:
    """Give each pixel to the box that it lies deepest in."""
    depths = [
        np.maximum(
            np.abs(2 * blob.xs - left - right) / (right - left),
            np.abs(2 * blob.ys - top - bottom) / (bottom - top),
        )
        for left, top, right, bottom in boxes
    ]
    owner = np.argmin(depths, axis=0)
    return [
        Blob(blob.xs[owner == index], blob.ys[owner == index], joined=True) for index in range(len(boxes))
    ]


def _split_at_waist(blob: Blob) -> list[Blob]:
    """One vehicle is nearly convex. Two that touch leave a notch on each side, and are cut between them."""
    for first, second in sorted(combinations(_notches(blob), 2), key=lambda ends: math.dist(*ends)):
        side = (second[0] - first[0]) * (blob.ys - first[1]) > (second[1] - first[1]) * (blob.xs - first[0])
        parts = [Blob(blob.xs[half], blob.ys[half]) for half in (side, ~side)]
        smaller = min(part.area for part in parts)
        if (
            smaller >= max(MIN_AREA, 0.12 * blob.area)
            and math.dist(first, second) < WAIST_WIDTH * math.sqrt(smaller)
            and min(part.solidity for part in parts) > blob.solidity
        ):
            return [piece for part in parts for piece in _split_at_waist(part)]
    return [blob]


def _notches(blob: Blob) -> list[tuple[int, int]]:
    """The deepest point of each large bay in the outline."""
    left, top, right, bottom = blob.box.astype(int).tolist()
    mask = np.zeros((bottom - top, right - left), np.uint8)
    mask[blob.ys - top, blob.xs - left] = 1
    outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
    outline = max(outlines, key=cv2.contourArea)
    if len(outline) < 4:
        return []
    bays = cv2.convexityDefects(outline, np.sort(cv2.convexHull(outline, returnPoints=False), axis=0))
    found = [] if bays is None else bays.reshape(-1, 4).tolist()
    points, least = outline.reshape(-1, 2).tolist(), NOTCH_DEPTH * math.sqrt(blob.area)
    return [
        (int(x), int(y)) for x, y in (points[int(at)] for _, _, at, depth in found if depth / 256 >= least)
    ]

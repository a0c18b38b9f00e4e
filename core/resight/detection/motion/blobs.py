"""From a foreground mask to solid regions, one for each vehicle where they can be told apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import cv2
import numpy as np

from resight.common.arrays import Flags, Floats, Image, Integers

MIN_AREA = 30  # working pixels
THREAD = 0.1  # of the root of a blob's area
CONVEX = 0.93  # a blob that fills this much of its hull has no waist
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

    @cached_property
    def box(self) -> Floats:
        """Left, top, right, bottom."""
        return np.array([self.xs.min(), self.ys.min(), self.xs.max() + 1, self.ys.max() + 1], float)

    @cached_property
    def outline(self) -> Integers:
        """Of its largest piece."""
        return max(self._outlines, key=len).reshape(-1, 2)

    @cached_property
    def hull(self) -> Integers:
        return np.asarray(cv2.convexHull(np.vstack(self._outlines)), np.int32).reshape(-1, 2)

    @cached_property
    def solidity(self) -> float:
        """The share of its convex hull that it fills."""
        return self.area / (cv2.contourArea(self.hull) + cv2.arcLength(self.hull, True) / 2 + 1)

    def touches(self, rim: Flags) -> bool:
        return bool(rim[self.hull[:, 1], self.hull[:, 0]].any())

    @cached_property
    def _outlines(self) -> list[Integers]:
        left, top, right, bottom = self.box.astype(int).tolist()
        mask = np.zeros((bottom - top, right - left), np.uint8)
        mask[self.ys - top, self.xs - left] = 1
        outlines, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=(left, top))
        return [np.asarray(outline, np.int32) for outline in outlines]


def find_blobs(foreground: Image) -> list[Blob]:
    closed = cv2.morphologyEx(foreground, cv2.MORPH_CLOSE, _SMALL)
    solid = cv2.drawContours(closed, _outlines(closed), -1, 1, cv2.FILLED)
    blobs = []
    for outline in _outlines(cv2.morphologyEx(solid, cv2.MORPH_OPEN, _SMALL)):
        left, top, width, height = cv2.boundingRect(outline)
        if width * height >= MIN_AREA:
            own = np.zeros((height, width), np.uint8)
            for part in _trimmed(cv2.drawContours(own, [outline], 0, 1, cv2.FILLED, offset=(-left, -top))):
                ys, xs = np.nonzero(part)
                blobs += _split_at_waist(Blob(xs + left, ys + top)) if len(xs) >= MIN_AREA else []
    return blobs


def _trimmed(region: Image) -> list[Image]:
    """What is left without its threads, which are road markings, or ties to another vehicle."""
    area = cv2.countNonZero(region)
    if (radius := round(THREAD * math.sqrt(area) / 2)) < 2:
        return [region]
    square = np.ones((2 * radius + 1,) * 2, np.uint8)
    stout = cv2.morphologyEx(region, cv2.MORPH_OPEN, square, borderValue=0)
    if cv2.countNonZero(stout) < 0.7 * area:
        return [region]
    return [cv2.drawContours(np.zeros_like(stout), [one], 0, 1, cv2.FILLED) for one in _outlines(stout)]


def _outlines(mask: Image) -> Sequence[Image]:
    return cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def unite(blobs: list[Blob]) -> Blob:
    xs, ys = np.concatenate([blob.xs for blob in blobs]), np.concatenate([blob.ys for blob in blobs])
    return Blob(xs, ys, any(blob.joined for blob in blobs))


def share_out(blob: Blob, boxes: list[Floats], reach: float = math.inf) -> list[Blob]:
    """Give each pixel to the box that it lies deepest in, if that box enlarged by `reach` holds it."""
    depths = [
        np.maximum(
            np.abs(2 * blob.xs - left - right) / (right - left),
            np.abs(2 * blob.ys - top - bottom) / (bottom - top),
        )
        for left, top, right, bottom in boxes
    ]
    owner = np.where(np.min(depths, axis=0) <= reach, np.argmin(depths, axis=0), -1)
    return [
        Blob(blob.xs[owner == index], blob.ys[owner == index], joined=True) for index in range(len(boxes))
    ]


def _split_at_waist(blob: Blob) -> list[Blob]:
    """One vehicle is nearly convex. Two that touch leave a notch on each side, and are cut between them."""
    if blob.solidity > CONVEX:
        return [blob]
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
    outline = blob.outline
    if len(outline) < 4:
        return []
    bays = cv2.convexityDefects(outline, np.sort(cv2.convexHull(outline, returnPoints=False), axis=0))
    found = [] if bays is None else bays.reshape(-1, 4).tolist()
    points, least = outline.reshape(-1, 2).tolist(), NOTCH_DEPTH * math.sqrt(blob.area)
    return [
        (int(x), int(y)) for x, y in (points[int(at)] for _, _, at, depth in found if depth / 256 >= least)
    ]

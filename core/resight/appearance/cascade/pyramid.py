"""A crop's Gaussian pyramid, and the boxes on it that can become patches (section 3.2.1)."""

import math

import cv2
import numpy as np

from resight.appearance.cascade.compiling import compiled, inner
from resight.appearance.cascade.kernels import sample_field
from resight.common.arrays import Floats, Image, Integers

SIDES = (64, 45, 32)
SMOOTHING = 0.7  # in pixels of each level
SHAPES = ((12, 12), (9, 16), (16, 9))
STRIDES = (6, 4, 4)  # between boxes, at each level
NO_WARP = np.eye(2, 3)

Pyramid = tuple[Floats, ...]


def square(crop: Image) -> Image:
    """Squaring every crop aligns vehicles roughly, whatever their distance."""
    if min(crop.shape[:2]) < SIDES[0] or crop.shape[2:] != (3,) or crop.dtype != np.uint8:
        shrinking = min(crop.shape[:2]) >= SIDES[0]
        return cv2.resize(
            crop, (SIDES[0],) * 2, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
        )
    return _shrink(np.require(crop, requirements=["C", "W"]), SIDES[0])


@inner
def _shares(length: int, side: int) -> tuple[Integers, Floats]:
    """For each of `side` cells along `length` pixels: a first pixel, and the shares of those from it on."""
    cell = length / side
    taps = min(math.ceil(cell) + 1, length)
    firsts, shares = np.empty(side, np.intp), np.empty((side, taps), np.float32)
    for index in range(side):
        firsts[index] = min(int(index * cell), length - taps)
        for tap in range(taps):
            pixel = firsts[index] + tap
            shares[index, tap] = (
                max(min(pixel + 1.0, (index + 1) * cell) - max(pixel, index * cell), 0.0) / cell
            )
    return firsts, shares


@compiled
def _shrink(crop: Image, side: int) -> Image:
    """OpenCV's INTER_AREA, several times faster by merging whole rows first."""
    height, width = crop.shape[:2]
    (tops, row_shares), (lefts, column_shares) = _shares(height, side), _shares(width, side)
    rows, merged = crop.reshape(height, 3 * width), np.empty(3 * width, np.float32)
    out = np.empty((side, side, 3), np.uint8)
    for y in range(side):
        for at in range(len(merged)):
            merged[at] = 0
        for tap in range(row_shares.shape[1]):
            row, share = rows[tops[y] + tap], row_shares[y, tap]
            for at in range(len(merged)):
                merged[at] += share * np.float32(row[at])
        for x in range(side):
            blue = green = red = np.float32(0)
            for tap in range(column_shares.shape[1]):
                first, share = 3 * (lefts[x] + tap), column_shares[x, tap]
                blue += share * merged[np.uintp(first)]  # unsigned, to spare the test for a negative index
                green += share * merged[np.uintp(first + 1)]
                red += share * merged[np.uintp(first + 2)]
            out[y, x, 0], out[y, x, 1], out[y, x, 2] = np.rint(blue), np.rint(green), np.rint(red)
    return out


def build_pyramid(squared: Image) -> Pyramid:
    grey = cv2.cvtColor(squared, cv2.COLOR_BGR2GRAY).astype(np.float32)
    levels = grey, *(cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA) for side in SIDES[1:])
    return tuple(np.asarray(cv2.GaussianBlur(level, (0, 0), SMOOTHING), np.float32) for level in levels)


def cut_patch(pyramid: Pyramid, box: Integers) -> Integers:
    level, top, left, height, width = box.tolist()
    return sample_field(pyramid[level], NO_WARP, top, left, height, width)


def _starts(side: int, length: int, stride: int) -> list[int]:
    """Evenly spread, and clear of the outermost pixels, which have no derivative."""
    room = side - length - 2
    return [1 + round(start) for start in np.linspace(0, room, round(room / stride) + 1)]


# One row for each candidate patch: level, top, left, height, width.
BOXES: Integers = np.array(
    [
        (level, top, left, height, width)
        for level, (side, stride) in enumerate(zip(SIDES, STRIDES, strict=True))
        for height, width in SHAPES
        for top in _starts(side, height, stride)
        for left in _starts(side, width, stride)
    ]
)
# The same boxes in fractions of the crop: top, left, height, width.
FRACTIONS: Floats = BOXES[:, 1:] / np.array(SIDES)[BOXES[:, :1]]

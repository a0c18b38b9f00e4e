"""A crop's Gaussian pyramid, and the boxes on it that can become patches (section 3.2.1)."""

import cv2
import numpy as np

from resight.arrays import Floats, Image, Integers
from resight.identification.kernels import sample_field

SIDES = (64, 45, 32)
SMOOTHING = 0.7  # in pixels of each level
SHAPES = ((12, 12), (9, 16), (16, 9))
STRIDES = (6, 4, 4)  # between boxes, at each level
NO_WARP = np.eye(2, 3)

Pyramid = tuple[Floats, ...]


def square(crop: Image) -> Image:
    """Squaring every crop aligns vehicles roughly, whatever their distance."""
    shrinking = min(crop.shape[:2]) >= SIDES[0]
    return cv2.resize(
        crop, (SIDES[0], SIDES[0]), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    )


def build_pyramid(squared: Image) -> Pyramid:
    grey = cv2.cvtColor(squared, cv2.COLOR_BGR2GRAY).astype(np.float32)
    levels = (cv2.resize(grey, (side, side), interpolation=cv2.INTER_AREA) for side in SIDES)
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

"""Aligning two crops in scale, aspect and position, by one search for the middle of the earlier one."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from resight.arrays import Floats, Integers
from resight.identification.kernels import sample_field, search_fields, window_statistics
from resight.identification.pyramid import SIDES, Pyramid

LEVEL, MARGIN, REACH = 2, 5, 7  # in pixels of that level
LENGTH = SIDES[LEVEL] - 2 * MARGIN
MIDDLE: Integers = np.array([LEVEL, MARGIN, MARGIN, LENGTH, LENGTH])


def _about_centre(scale: float, aspect: float) -> Floats:
    linear = np.diag([scale * aspect, scale / aspect])
    return np.column_stack([linear, 0.5 - linear.sum(axis=1) / 2])


_WARPS = np.array(
    [_about_centre(1.15**scale, 1.1**aspect) for scale, aspect in product(range(-2, 3), range(-1, 2))]
)


@dataclass(frozen=True)
class Views:
    """A later crop at every scale and aspect. Made once, and searched by all its candidates."""

    fields: Integers
    windows: Floats


def build_views(pyramid: Pyramid) -> Views:
    start, side = MARGIN - REACH, LENGTH + 2 * REACH
    fields = np.array([sample_field(pyramid[LEVEL], warp, start, start, side, side) for warp in _WARPS])
    return Views(fields, np.array([window_statistics(field, LENGTH, LENGTH) for field in fields]))


def align(middle: Integers, views: Views) -> tuple[float, Floats]:
    """The best correlation, and the warp from the earlier crop to the later one that gave it."""
    found = search_fields(views.fields, views.windows, middle)
    best = found[:, 0].argmax()
    correlation, top, left = found[best].tolist()
    warp = _WARPS[best].copy()
    warp[:, 2] += warp[:, :2] @ (left - REACH, top - REACH) / SIDES[LEVEL]
    return correlation, warp

"""Aligning two crops in scale, aspect, shear and position, by one search for the earlier one's middle."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from resight.arrays import Floats, Integers
from resight.identification.kernels import sample_field, search_fields, shear_to_fit, window_statistics
from resight.identification.pyramid import SIDES, Pyramid

LEVEL, MARGIN, REACH = 2, 6, 9  # in pixels of that level
LENGTH = SIDES[LEVEL] - 2 * MARGIN
MIDDLE: Integers = np.array([LEVEL, MARGIN, MARGIN, LENGTH, LENGTH])
NO_DISTORTION = np.eye(2)

_STRETCHES = np.array(
    [
        np.diag(1.15**scale * 1.1 ** np.array([aspect, -aspect]))
        for scale, aspect in product(range(-3, 4), (-1, 0, 1))
    ]
)


@dataclass(frozen=True)
class Views:
    """A later crop at each scale and aspect near its link's distortion. Made once for all candidates."""

    level: Floats
    warps: Floats
    fields: Integers
    windows: Floats


def build_views(pyramid: Pyramid, distortion: Floats) -> Views:
    linear = distortion @ _STRETCHES
    warps = np.dstack([linear, 0.5 - linear.sum(axis=2) / 2])  # each keeps the centre where it is
    start, side = MARGIN - REACH, LENGTH + 2 * REACH
    fields = np.array([sample_field(pyramid[LEVEL], warp, start, start, side, side) for warp in warps])
    windows = np.array([window_statistics(field, LENGTH, LENGTH) for field in fields])
    return Views(pyramid[LEVEL], warps, fields, windows)


def align(middle: Integers, views: Views) -> tuple[float, Floats]:
    """The best correlation, and the warp from the earlier crop to the later one that gave it."""
    found = search_fields(views.fields, views.windows, middle)
    best = found[:, 0].argmax()
    correlation, top, left = found[best].tolist()
    warp = views.warps[best].copy()
    warp[:, 2] += warp[:, :2] @ (left - REACH, top - REACH) / SIDES[LEVEL]
    return shear_to_fit(views.level, warp, middle, MARGIN, correlation)

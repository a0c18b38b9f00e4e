"""Aligning two crops in scale, aspect, shear and position, by one search for the earlier one's middle."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from resight.appearance.cascade.kernels import align_centre_patches, sample_views
from resight.appearance.cascade.pyramid import SIDES, Pyramid
from resight.common.arrays import Floats, Integers

LEVEL, MARGIN, REACH = 2, 6, 9  # in pixels of that level
LENGTH = SIDES[LEVEL] - 2 * MARGIN
CENTRE_PATCH: Integers = np.array([LEVEL, MARGIN, MARGIN, LENGTH, LENGTH])
NO_DISTORTION = np.eye(2)

_STRETCHES = np.array(
    [
        np.diag(1.15**scale * 1.1 ** np.array([aspect, -aspect]))
        for scale, aspect in product(range(-3, 4), (-1, 0, 1))
    ]
)


@dataclass(frozen=True)
class WarpStack:
    """A later crop at each scale and aspect near its link's distortion. Made once for all candidates."""

    level: Floats
    warps: Floats
    fields: Integers
    fine_windows: Floats
    stack: Integers
    windows: Floats


@lru_cache(64)
def _warps(distortion: tuple[float, ...]) -> Floats:
    linear = np.reshape(distortion, (2, 2)) @ _STRETCHES
    return np.dstack([linear, 0.5 - linear.sum(axis=2) / 2])  # each keeps the centre where it is


def build_warp_stack(pyramid: Pyramid, distortion: Floats) -> WarpStack:
    warps = _warps(tuple(distortion.ravel().tolist()))
    return WarpStack(pyramid[LEVEL], warps, *sample_views(pyramid[LEVEL], warps, MARGIN, REACH))


def align_all(centre_patches: Integers, views: WarpStack) -> tuple[Floats, Floats]:
    """For each middle: the best correlation, and the warp from its crop to the later one that gave it."""
    if centre_patches.shape[1:] != (LENGTH, LENGTH, 2):
        raise ValueError(f"middles cannot have the shape {centre_patches.shape}")
    centre_patches = np.ascontiguousarray(centre_patches, np.int16)
    return align_centre_patches(
        centre_patches, views.level, views.warps, views.fields, views.fine_windows, views.stack, views.windows
    )


def align(centre_patch: Integers, views: WarpStack) -> tuple[float, Floats]:
    correlations, warps = align_all(centre_patch[None], views)
    return float(correlations[0]), warps[0]

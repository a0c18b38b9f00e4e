"""Aligns two crops in scale, aspect, shear and position, by searching for the earlier one's centre patch."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from resight.appearance.cascade.kernels import align_centre_patches, sample_warp_stack
from resight.appearance.cascade.pyramid import SIDES, Pyramid
from resight.common.arrays import Floats, Integers

LEVEL = 2  # the pyramid level on which crops are aligned
MARGIN = 6  # the pixels of that level that the centre patch leaves out on every side
REACH = 9  # how far from the centre the centre patch is sought, in pixels of that level
CENTRE_PATCH_SIDE = SIDES[LEVEL] - 2 * MARGIN
CENTRE_PATCH_BOX: Integers = np.array([LEVEL, MARGIN, MARGIN, CENTRE_PATCH_SIDE, CENTRE_PATCH_SIDE])
NO_DISTORTION = np.eye(2)

_SCALE_STEP = 1.15
_ASPECT_STEP = 1.1
# The scales and aspects that are tried, as 2x2 matrices.
_SCALINGS = np.array(
    [
        np.diag(_SCALE_STEP**scale_steps * _ASPECT_STEP ** np.array([aspect_steps, -aspect_steps]))
        for scale_steps in range(-3, 4)
        for aspect_steps in range(-1, 2)
    ]
)


@dataclass(frozen=True)
class WarpStack:
    """A later crop, sampled at each scale and aspect near its link's distortion.

    It is made once for all of a report's candidates. `kernels.sample_warp_stack` describes its arrays.
    """

    level: Floats
    warps: Floats
    fine_fields: Integers
    fine_windows: Floats
    coarse_stack: Integers
    coarse_windows: Floats


def build_warp_stack(pyramid: Pyramid, distortion: Floats) -> WarpStack:
    level = pyramid[LEVEL]
    warps = _warps_near(tuple(distortion.ravel().tolist()))
    fine_fields, fine_windows, coarse_stack, coarse_windows = sample_warp_stack(level, warps, MARGIN, REACH)
    return WarpStack(
        level=level,
        warps=warps,
        fine_fields=fine_fields,
        fine_windows=fine_windows,
        coarse_stack=coarse_stack,
        coarse_windows=coarse_windows,
    )


def align_all(centre_patches: Integers, later: WarpStack) -> tuple[Floats, Floats]:
    """Return each centre patch's highest correlation, and the warp from its crop to the later one."""
    if centre_patches.shape[1:] != (CENTRE_PATCH_SIDE, CENTRE_PATCH_SIDE, 2):
        raise ValueError(f"centre patches cannot have the shape {centre_patches.shape}")
    return align_centre_patches(
        np.ascontiguousarray(centre_patches, np.int16),
        later.level,
        later.warps,
        later.fine_fields,
        later.fine_windows,
        later.coarse_stack,
        later.coarse_windows,
    )


def align(centre_patch: Integers, later: WarpStack) -> tuple[float, Floats]:
    """Return what `align_all` does, for one centre patch."""
    correlations, warps = align_all(centre_patch[None], later)
    return float(correlations[0]), warps[0]


@lru_cache(64)
def _warps_near(distortion: tuple[float, ...]) -> Floats:
    """Return a warp for each of the scalings of a distortion. Each keeps the crop's centre where it is."""
    linear_parts = np.reshape(distortion, (2, 2)) @ _SCALINGS
    translations = 0.5 - linear_parts.sum(axis=2) / 2
    return np.dstack([linear_parts, translations])

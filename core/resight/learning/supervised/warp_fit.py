"""Fitting a link's warp to where the patches of same pairs are found."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from resight.appearance.cascade.alignment import NO_DISTORTION, align
from resight.appearance.cascade.camera_transfer import TERMS, CameraTransfer, aspect_of
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.kernels import search_near
from resight.appearance.cascade.pyramid import SIDES, cut_patch
from resight.common.arrays import Floats, Image

LEVEL, LENGTH = 1, 12
SCATTER = 0.04  # of a side: how far a patch that was rightly found lies from the fit
REWEIGHTINGS = 6
# In units of one well-found patch. The affine terms are all but free, and the others must be earned.
_RIDGE = np.diag([1e-6 if term in ("1", "x", "y") else 0.3 if " " in term else 0.02 for term in TERMS])
_MIDDLE_HALF = np.linspace(0.25, 0.75, 21)  # the median would jump between the alignment's few scales
_BOXES = np.array([(LEVEL, top, left, LENGTH, LENGTH) for top, left in product(range(2, 32, 7), repeat=2)])
_CENTRES = (_BOXES[:, [2, 1]] + LENGTH / 2) / SIDES[LEVEL]


def fit_warp(pairs: Sequence[tuple[Encoding, Image]], change: CameraTransfer) -> CameraTransfer:
    """One step nearer, from a change that is near enough for the alignment to work."""
    found = [_find_patches(earlier, Encoding(change.correct(later))) for earlier, later in pairs]
    warps, shifts, trust = (np.array(column) for column in zip(*found, strict=True))
    if not trust.any():
        return change
    aspects = [aspect_of(later) for _, later in pairs]
    corrected = _framed_alike(warps, shifts, trust.sum(axis=1))
    places = np.vstack([change.uncorrected(*both) for both in zip(corrected, aspects, strict=True)]) - 0.5
    design = np.vstack([change.terms(_CENTRES, aspect) for aspect in aspects])
    weights = trust.ravel()
    for _ in range(REWEIGHTINGS):
        weighted = design.T * weights
        warp = np.linalg.solve(weighted @ design + _RIDGE, weighted @ places)
        weights = trust.ravel() / (1 + ((places - design @ warp) ** 2).sum(axis=1) / SCATTER**2)
    return replace(change, warp=warp)


def _find_patches(earlier: Encoding, later: Encoding) -> tuple[Floats, Floats, Floats]:
    """The alignment; and for each box, how far from its aligned place it lies, and how far to trust that."""
    overall, warp = align(earlier.centre_patch, later.views(NO_DISTORTION))
    found = np.array(
        [
            search_near(later.pyramid[LEVEL], warp, cut_patch(earlier.pyramid, box), box[1], box[2])
            for box in _BOXES
        ]
    )
    # A patch that the crop's edge cuts off is found too far inwards, which would shrink the warp.
    whole = (np.abs(_CENTRES @ warp[:, :2].T + warp[:, 2] - 0.5) < 0.5 - LENGTH / 2 / SIDES[LEVEL]).all(
        axis=1
    )
    return warp, found[:, [2, 1]] / SIDES[LEVEL], whole * max(overall, 0) * np.maximum(found[:, 0], 0) ** 3


def _framed_alike(warps: Floats, shifts: Floats, trust: Floats) -> Floats:
    """The patches' places, had each vehicle the usual size and position, as its own are chance."""
    linear = warps[:, :, :2]
    framings = np.column_stack([np.sqrt(np.abs(np.linalg.det(linear))), warps @ (0.5, 0.5, 1)])
    middling = np.quantile(framings, _MIDDLE_HALF, axis=0, weights=trust, method="inverted_cdf")
    size, *centre = middling.mean(axis=0)
    offsets = (_CENTRES - 0.5 + shifts) @ linear.transpose(0, 2, 1)
    return np.asarray(offsets * (size / framings[:, 0, None, None]) + centre)

"""Fitting a link's warp to where the patches of same pairs are found."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from resight.arrays import Floats, Image
from resight.identification.alignment import NO_DISTORTION, align
from resight.identification.camera_change import TERMS, CameraChange, aspect_of
from resight.identification.encoding import Encoding
from resight.identification.kernels import search_near
from resight.identification.pyramid import SIDES, cut_patch

LEVEL, LENGTH = 1, 12
SCATTER = 0.03  # of a side: how far a patch that was rightly found lies from the fit
REWEIGHTINGS = 6
# In units of one well-found patch. The affine terms are all but free, and the others must be earned.
_RIDGE = np.diag([1e-6 if term in ("1", "x", "y") else 0.3 if " " in term else 0.02 for term in TERMS])
_BOXES = np.array([(LEVEL, top, left, LENGTH, LENGTH) for top, left in product(range(2, 32, 7), repeat=2)])
_CENTRES = (_BOXES[:, [2, 1]] + LENGTH / 2) / SIDES[LEVEL]


def fit_warp(pairs: Sequence[tuple[Encoding, Image]], change: CameraChange) -> CameraChange:
    """One step nearer, from a change that is near enough for the alignment to work."""
    found = [_find_patches(earlier, later, change) for earlier, later in pairs]
    places, trust = (np.array(column) for column in zip(*found, strict=True))
    if not trust.any():
        return change
    design = np.array([change.terms(_CENTRES, aspect_of(later)) for _, later in pairs])
    rows, weights = design.reshape(-1, len(TERMS)), trust
    for _ in range(REWEIGHTINGS):
        weighted = rows.T * weights.ravel()
        warp = np.linalg.solve(weighted @ rows + _RIDGE, weighted @ (places.reshape(-1, 2) - 0.5))
        misses = places - 0.5 - design @ warp
        # Each crop has its own framing, so a patch is an outlier only by the others of its crop.
        misses -= np.average(misses, axis=1, weights=np.dstack([weights] * 2) + 1e-9)[:, None]
        weights = trust / (1 + (misses**2).sum(axis=2) / SCATTER**2)
    return replace(change, warp=warp)


def _find_patches(earlier: Encoding, later: Image, change: CameraChange) -> tuple[Floats, Floats]:
    """Where each box lies in the stored later crop, and how far to trust that."""
    corrected = Encoding(change.correct(later))
    overall, warp = align(earlier.middle, corrected.views(NO_DISTORTION))
    found = np.array(
        [
            search_near(corrected.pyramid[LEVEL], warp, cut_patch(earlier.pyramid, box), box[1], box[2])
            for box in _BOXES
        ]
    )
    shifted = _CENTRES + found[:, [2, 1]] / SIDES[LEVEL]
    places = change.uncorrected(shifted @ warp[:, :2].T + warp[:, 2], aspect_of(later))
    inside = (np.abs(places - 0.5) < 0.5).all(axis=1)
    return places, inside * max(overall, 0) * np.maximum(found[:, 0], 0) ** 3

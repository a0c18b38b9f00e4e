"""Fits the warp of a link's camera transfer to where the patches of same pairs are found."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from resight.appearance.cascade.alignment import NO_DISTORTION, align
from resight.appearance.cascade.camera_transfer import (
    AFFINE_TERMS,
    ASPECT_TERMS,
    CURVED_TERMS,
    CameraTransfer,
    aspect_of,
)
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.pyramid import SIDES, find_patch
from resight.common.arrays import Floats, Image

LEVEL = 1  # of the pyramid
PATCH_SIDE = 12  # in pixels of that level
INLIER_SCATTER = 0.04  # how far from the fit a rightly found patch lies, as a fraction of the crop's side
REWEIGHTINGS = 6

# In units of one well-found patch. The affine terms are all but free, and the others need evidence.
_RIDGE = np.diag([1e-6] * len(AFFINE_TERMS) + [0.3] * len(ASPECT_TERMS) + [0.02] * len(CURVED_TERMS))
# Their mean stands in for the median, which would jump between the alignment's few scales.
_INTERQUARTILE_LEVELS = np.linspace(0.25, 0.75, 21)

# The patches form a grid. `_CENTRES` has a row of x and y for each, in fractions of the crop.
_CORNERS = list(product(range(2, 32, 7), repeat=2))
_BOXES = np.array([(LEVEL, top, left, PATCH_SIDE, PATCH_SIDE) for top, left in _CORNERS])
_CENTRES = (np.array([(left, top) for top, left in _CORNERS]) + PATCH_SIDE / 2) / SIDES[LEVEL]


class _PatchMatches(NamedTuple):
    """Where the grid's patches were found in one pair."""

    alignment: Floats  # the warp from the earlier crop to the corrected later one
    shifts: Floats  # each patch's x and y from its aligned place, in fractions of the crop
    confidences: Floats  # from 0 to 1, for each patch


def fit_warp(pairs: Sequence[tuple[Encoding, Image]], transfer: CameraTransfer) -> CameraTransfer:
    """Improve a transfer's warp by one step. It must already be near enough for the pairs to align."""
    matches = [_match_patches(earlier, Encoding(transfer.correct(later))) for earlier, later in pairs]
    confidences = np.concatenate([match.confidences for match in matches])
    if not confidences.any():
        return transfer

    terms = []
    stored_points = []
    for (_, later), corrected_points in zip(pairs, _points_in_usual_framing(matches), strict=True):
        aspect = aspect_of(later)
        terms.append(transfer.warp_terms(_CENTRES, aspect))
        stored_points.append(transfer.uncorrected_points(corrected_points, aspect))
    from_centre = np.vstack(stored_points) - 0.5
    return replace(transfer, warp=_robust_regression(np.vstack(terms), from_centre, confidences))


def _match_patches(earlier: Encoding, later: Encoding) -> _PatchMatches:
    alignment_correlation, warp = align(earlier.centre_patch, later.warp_stack(NO_DISTORTION))
    results = np.array([find_patch(earlier.pyramid, later.pyramid, warp, box) for box in _BOXES])
    correlations, shifts_y, shifts_x = results.T
    shifts = np.column_stack([shifts_x, shifts_y]) / SIDES[LEVEL]

    # A patch that the crop's edge cuts off is found too far inwards, which would shrink the warp.
    aligned_centres = _CENTRES @ warp[:, :2].T + warp[:, 2]
    half_patch = PATCH_SIDE / 2 / SIDES[LEVEL]
    is_whole = (np.abs(aligned_centres - 0.5) < 0.5 - half_patch).all(axis=1)
    confidences = max(alignment_correlation, 0) * np.maximum(correlations, 0) ** 3
    return _PatchMatches(alignment=warp, shifts=shifts, confidences=np.where(is_whole, confidences, 0))


def _points_in_usual_framing(matches: Sequence[_PatchMatches]) -> Floats:
    """Return where each pair's patches would lie if its vehicle had the usual size and position.

    A vehicle's own size and position in its crop are chance, and say nothing about the camera.
    """
    alignments = np.array([match.alignment for match in matches])
    shifts = np.array([match.shifts for match in matches])
    pair_confidences = np.array([match.confidences.sum() for match in matches])

    linear_parts = alignments[:, :, :2]
    sizes = np.sqrt(np.abs(np.linalg.det(linear_parts)))
    centres = alignments @ (0.5, 0.5, 1)
    framings = np.column_stack([sizes, centres])
    quantiles = np.quantile(
        framings, _INTERQUARTILE_LEVELS, axis=0, weights=pair_confidences, method="inverted_cdf"
    )
    usual_size, *usual_centre = quantiles.mean(axis=0)

    from_centre = (_CENTRES - 0.5 + shifts) @ linear_parts.transpose(0, 2, 1)
    return np.asarray(from_centre * (usual_size / sizes[:, None, None]) + usual_centre)


def _robust_regression(design: Floats, targets: Floats, confidences: Floats) -> Floats:
    """Fit by iteratively reweighted ridge regression, so that wrongly found patches count for little."""
    weights = confidences
    for _ in range(REWEIGHTINGS):
        weighted_design = design.T * weights
        coefficients = np.linalg.solve(weighted_design @ design + _RIDGE, weighted_design @ targets)
        squared_errors = ((targets - design @ coefficients) ** 2).sum(axis=1)
        weights = confidences / (1 + squared_errors / INLIER_SCATTER**2)
    return coefficients

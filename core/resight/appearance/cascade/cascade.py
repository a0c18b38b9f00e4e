"""Applies identifiers to a later crop, patch by patch, until the answer is clear (sections 3.2 and 6)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from resight.appearance.cascade import colour
from resight.appearance.cascade.alignment import align_all
from resight.appearance.cascade.compiling import compiled
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.identifier import Identifier, Records, as_records
from resight.appearance.cascade.kernels import STEP_LOG_RATIO, run_cascades
from resight.appearance.cascade.model import COMMON_DEPTH, WHOLE_CROP_FEATURES, Model
from resight.appearance.cascade.pyramid import BOXES
from resight.common.arrays import Floats, Integers

BLANK_SCORE = -20.0  # the score of a pair in which either crop is blank
BATCH = 32  # identifiers that are unpacked at once, so that they stay in the processor's cache

_NEVER_STOP = (-np.inf, np.inf)  # thresholds that no score crosses
_CORRELATION_CEILING = 1.02  # above 1, so that a perfect alignment's distance has a finite logarithm


class _BatchDetails(NamedTuple):
    """What the kernels found for a batch of identifiers. All but the weights have a row for each."""

    model_weights: Floats
    boxes: Integers
    whole_crop_features: Floats
    warps: Floats
    steps: Floats


class Comparison(NamedTuple):
    """The result of applying one identifier to one later crop.

    Few pairs are ever explained, so the details stay in the batch's arrays until they are asked for.
    """

    score: float  # the log likelihood ratio of same to different
    cohort_score: float  # the score at COMMON_DEPTH
    depth: int  # how many patches were searched for, or 0 if a crop is blank
    batch: _BatchDetails
    row: int  # this comparison's row in the batch

    @property
    def searches(self) -> int:
        """The number of patch searches, of which the alignment counts as one."""
        return 1 + self.depth

    @property
    def warp(self) -> Floats:
        """The alignment's warp from the earlier crop to the later one."""
        return np.asarray(self.batch.warps[self.row])

    @property
    def searched(self) -> tuple[Integers, Floats]:
        """The patches that were searched for: their rows of BOXES, and a row of results for each.

        A row of results holds the shift along y, the shift along x, the distance and the log ratio.
        """
        return self.batch.boxes[self.row, : self.depth], self.batch.steps[self.row, : self.depth]

    @property
    def parts(self) -> list[float]:
        """The terms whose sum is the score: the constant, each whole-crop feature, and the patches."""
        if self.depth == 0:
            return [BLANK_SCORE, 0, 0, 0, 0]
        log_ratio_sum = self.batch.steps[self.row, : self.depth, STEP_LOG_RATIO].sum()
        inputs = (1, *self.batch.whole_crop_features[self.row], log_ratio_sum)
        return list((self.batch.model_weights[self.depth] * inputs).tolist())

    @property
    def patch_weight(self) -> float:
        """The factor by which each patch's log ratio counts in the score."""
        if self.depth == 0:
            return 0
        return float(self.batch.model_weights[self.depth, -1])


def compare_all(identifiers: Sequence[Identifier], later: Encoding, model: Model) -> list[Comparison]:
    """Apply each identifier to a later crop. No result depends on the other identifiers."""
    comparisons = []
    for start in range(0, len(identifiers), BATCH):
        records = as_records(identifiers[start : start + BATCH])
        comparisons += _compare_batch(records, later, model)
    return comparisons


def trace_all(identifiers: Sequence[Identifier], later: Encoding, distortion: Floats) -> Floats:
    """Run each identifier's cascade to its end, for training, and return a trace for each.

    A trace is a row of the whole-crop features, and then the sum of the patches' log ratios at every depth
    from 0.
    """
    records = as_records(identifiers)
    correlations, warps = align_all(records["centre_patch"], later.warp_stack(distortion))
    columns = identifiers[0].depth + 1
    sums = np.zeros((len(records), columns))
    thresholds = np.full((columns, 2), _NEVER_STOP)
    _search_patches(records, later, warps, scores=sums, patch_weights=np.ones(columns), thresholds=thresholds)
    return np.hstack([_whole_crop_features(records, later, correlations, warps), sums])


def _compare_batch(records: Records, later: Encoding, model: Model) -> list[Comparison]:
    correlations, warps = align_all(records["centre_patch"], later.warp_stack(model.distortion))
    features = _whole_crop_features(records, later, correlations, warps)
    scores = _whole_crop_scores(features, np.array(model.weights, float, order="C"))

    patch_weights = np.array(model.weights[:, -1], float)
    thresholds = np.array(model.thresholds, float, order="C")
    thresholds[:COMMON_DEPTH] = _NEVER_STOP
    depths, steps = _search_patches(records, later, warps, scores, patch_weights, thresholds)

    batch = _BatchDetails(
        model_weights=model.weights,
        boxes=records["boxes"].copy(),
        whole_crop_features=features,
        warps=warps,
        steps=steps,
    )
    comparisons = []
    for row, depth in enumerate(depths.tolist()):
        if correlations.item(row) == 0:
            # A blank crop agrees with any other in colour, which is no evidence.
            comparison = Comparison(
                score=BLANK_SCORE, cohort_score=BLANK_SCORE, depth=0, batch=batch, row=row
            )
        else:
            comparison = Comparison(
                score=scores.item(row, depth),
                cohort_score=scores.item(row, COMMON_DEPTH),
                depth=depth,
                batch=batch,
                row=row,
            )
        comparisons.append(comparison)
    return comparisons


def _whole_crop_features(records: Records, later: Encoding, correlations: Floats, warps: Floats) -> Floats:
    """Return a row of WHOLE_CROP_FEATURES for each identifier, given its alignment."""
    layouts = records["layout"].copy()
    histograms = records["histogram"].copy()
    features = np.empty((len(records), len(WHOLE_CROP_FEATURES)))
    features[:, 0] = np.log(_CORRELATION_CEILING - correlations)
    features[:, 1:] = colour.log_distances(layouts, histograms, warps, later.thumbnail, later.histogram)
    return features


@compiled
def _whole_crop_scores(features: Floats, weights: Floats) -> Floats:
    """Return the part of the score that needs no patches, by identifier and depth."""
    # A matrix product would do, but its rounding could depend on the number of rows.
    scores = np.empty((len(features), len(weights)))
    for row in range(len(features)):
        for depth in range(len(weights)):
            score = weights[depth, 0]
            for feature in range(features.shape[1]):
                score += features[row, feature] * weights[depth, 1 + feature]
            scores[row, depth] = score
    return scores


def _search_patches(
    records: Records,
    later: Encoding,
    warps: Floats,
    scores: Floats,
    patch_weights: Floats,
    thresholds: Floats,
) -> tuple[Integers, Floats]:
    """Unpack the identifiers for `run_cascades`, which adds to `scores`, and return its depths and steps."""
    boxes = BOXES.take(records["boxes"], axis=0)
    depth = boxes.shape[1]
    if depth >= len(patch_weights):
        raise ValueError(f"the model has no weights for an identifier of {depth} patches")
    patch_pixels = records["patches"].astype(np.int16).view(np.int32)
    curves = records["curves"].copy()
    return run_cascades(later.pyramid, warps, boxes, patch_pixels, curves, scores, patch_weights, thresholds)

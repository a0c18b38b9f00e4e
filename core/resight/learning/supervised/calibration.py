"""Learns what the evidence is worth at each depth, when to stop, and the cohort's weights.

Stopping is section 6 of the hyper-feature paper. Everything is learned from *traces*. A group's trace is an
array by earlier crop and later crop, so the pairs that show one vehicle lie on its diagonal. For each pair it
holds the whole-crop features, and then the sum of the patches' log ratios at every depth from 0.
"""

from collections.abc import Iterable

import numpy as np
from sklearn.linear_model import LogisticRegression

from resight.appearance import cohort
from resight.appearance.cascade.cascade import trace_all
from resight.appearance.cascade.dependency import Order
from resight.appearance.cascade.identifier import build_identifier
from resight.appearance.cascade.model import COMMON_DEPTH, DEPTH, WHOLE_CROP_FEATURES, Model, PatchModel
from resight.common.arrays import Flags, Floats
from resight.learning.supervised.groups import Group

WHOLE_CROP_COLUMNS = len(WHOLE_CROP_FEATURES)  # the columns of a trace that come before the patches' sums
LOST_SHARE = 0.002  # the share of same pairs that each reject threshold may cut off
ACCEPT_MARGIN = 2.0  # the log ratio by which a score must clear every training impostor to be accepted early
MAX_REJECT_THRESHOLD = -2.5  # with few training pairs, the lowest score seen is no sure floor

_MIN_SPREAD = 1e-3  # grey images have constant colour features, which must be standardized too


def trace_groups(
    groups: Iterable[Group], model: PatchModel, order: Order = "conditional", depth: int = DEPTH
) -> list[Floats]:
    """Run the whole cascade on every pair of each group, and return the groups' traces."""
    traces = []
    for group in groups:
        identifiers = [build_identifier(earlier, model, order, depth) for earlier in group.earlier]
        by_later_crop = [trace_all(identifiers, later, model.distortion) for later in group.later]
        traces.append(np.stack(by_later_crop, axis=1))
    return traces


def calibrate(patch_model: PatchModel, traces: list[Floats]) -> Model:
    """Complete a patch model with the weights and thresholds that its traces call for."""
    weights = fit_weights(traces)
    thresholds = fit_thresholds(traces, weights)
    cohort_prior, cohort_weights = fit_cohort(traces, weights, thresholds)
    return Model(
        **vars(patch_model),
        weights=weights,
        thresholds=thresholds,
        cohort_prior=cohort_prior,
        cohort_weights=cohort_weights,
    )


def fit_weights(traces: list[Floats]) -> Floats:
    """Return the model's weights, by a logistic regression at each depth.

    Patches overlap, so the plain sum of their log ratios would overstate the evidence.
    """
    pairs, is_same = _all_pairs(traces)
    weights = []
    for depth in range(DEPTH + 1):
        columns = [*range(WHOLE_CROP_COLUMNS), WHOLE_CROP_COLUMNS + depth]
        weights.append(_fit_log_ratio(pairs[:, columns], is_same))
    return np.array(weights)


def fit_thresholds(traces: list[Floats], weights: Floats) -> Floats:
    """Return the thresholds that stop soonest, while keeping the pairs that the whole cascade gets right."""
    pairs, is_same = _all_pairs(traces)
    scores = _scores_by_depth(pairs, weights)
    final_scores = scores[:, -1]
    # A same pair is recognized if it ends above 0. On a hard link the bar drops, so that half of them are.
    min_recognized_score = min(0, float(np.median(final_scores[is_same])))
    is_recognized = is_same & (final_scores >= min_recognized_score)

    lowest_recognized = np.quantile(scores[is_recognized], LOST_SHARE, axis=0)
    reject_below = np.minimum(lowest_recognized, MAX_REJECT_THRESHOLD)
    highest_impostor = scores[~is_same].max(axis=0)
    accept_above = np.maximum(highest_impostor, 0) + ACCEPT_MARGIN
    return np.column_stack([reject_below, accept_above])


def fit_cohort(traces: list[Floats], weights: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
    """Return the cohort's prior and weights, fitted over cohorts of every size from none to a typical one."""
    pairs, is_same = _all_pairs(traces)
    impostor_scores = _scores_by_depth(pairs[~is_same], weights)[:, COMMON_DEPTH]
    prior = [float(impostor_scores.mean()), float(impostor_scores.std())]

    random = np.random.default_rng(0)
    features = []
    for trace in traces:
        scores = _scores_by_depth(trace, weights)
        final_scores = _scores_at_stop(scores, thresholds)
        cohort_scores = scores[..., COMMON_DEPTH]
        for earlier, later in np.ndindex(final_scores.shape):
            # The pair itself and both crops' true partners are kept out of the cohorts. That another
            # vehicle fits better is for the assignment to weigh, and must not count twice.
            left_out = [earlier, later]
            later_cohort = _draw_cohort(np.delete(cohort_scores[:, later], left_out), random)
            earlier_cohort = _draw_cohort(np.delete(cohort_scores[earlier], left_out), random)
            score = float(final_scores[earlier, later])
            features.append(cohort.features(score, later_cohort, earlier_cohort, prior))
    return np.array(prior), _fit_log_ratio(np.array(features), is_same)


def _draw_cohort(scores: Floats, random: np.random.Generator) -> list[float]:
    shuffled = random.permutation(scores)
    size = random.integers(cohort.TYPICAL_SIZE + 1)
    return list(shuffled[:size].tolist())


def _all_pairs(traces: list[Floats]) -> tuple[Floats, Flags]:
    """Return a row for every pair of every trace, and whether each is a same pair."""
    pairs = np.vstack([trace.reshape(-1, trace.shape[2]) for trace in traces])
    is_same = np.concatenate([np.eye(len(trace), dtype=bool).ravel() for trace in traces])
    return pairs, is_same


def _scores_by_depth(pairs: Floats, weights: Floats) -> Floats:
    """Return the score at every depth, for a trace or for rows of one."""
    constants = weights[:, 0]
    whole_crop_parts = pairs[..., :WHOLE_CROP_COLUMNS] @ weights[:, 1:-1].T
    patch_parts = pairs[..., WHOLE_CROP_COLUMNS:] * weights[:, -1]
    scores: Floats = constants + whole_crop_parts + patch_parts
    return scores


def _scores_at_stop(scores: Floats, thresholds: Floats) -> Floats:
    """Return each pair's score at the depth where the cascade would stop."""
    reject_below, accept_above = thresholds.T
    stops = (scores < reject_below) | (scores > accept_above)
    stops[..., :COMMON_DEPTH] = False
    stops[..., -1] = True
    first_stops = stops.argmax(axis=-1, keepdims=True)
    return np.take_along_axis(scores, first_stops, axis=-1)[..., 0]


def _fit_log_ratio(features: Floats, is_same: Flags) -> Floats:
    """Return a constant and weights that give the log likelihood ratio, free of the training set's odds."""
    means = features.mean(axis=0)
    spreads = features.std(axis=0) + _MIN_SPREAD
    # Its default ridge keeps the weights finite where a few training pairs can all be told apart.
    regression = LogisticRegression(max_iter=1000).fit((features - means) / spreads, is_same)
    weights = regression.coef_[0] / spreads
    training_log_odds = np.log(is_same.sum() / (~is_same).sum())
    constant = regression.intercept_[0] - weights @ means - training_log_odds
    return np.array([constant, *weights])

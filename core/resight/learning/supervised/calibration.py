"""Learning what the evidence is worth at each depth, when to stop (section 6), and the cohort's weight."""

from collections.abc import Iterable

import numpy as np
from sklearn.linear_model import LogisticRegression

from resight.appearance import cohort
from resight.appearance.cascade.cascade import trace_all
from resight.appearance.cascade.dependency import Order
from resight.appearance.cascade.identifier import build_identifier
from resight.appearance.cascade.model import COMMON_DEPTH, DEPTH, Model, PatchModel
from resight.common.arrays import Flags, Floats
from resight.learning.supervised.groups import Group

CUES = 3  # whole-crop cues, ahead of the sums of patches in a trace
LOST_SHARE = 0.002  # of same pairs, that each reject threshold may cut off
MARGIN = 2.0  # log ratio by which a score must clear every training rival to be accepted early
LATEST_REJECT = -2.5  # with few training pairs, the lowest seen is no sure floor


def trace_groups(
    groups: Iterable[Group], model: PatchModel, order: Order = "conditional", depth: int = DEPTH
) -> list[Floats]:
    """For each group, by earlier and later crop: the cues, then the patches' sum at every depth."""
    traces: list[Floats] = []
    for group in groups:
        identifiers = [build_identifier(earlier, model, order, depth) for earlier in group.earlier]
        traces.append(np.stack([trace_all(identifiers, later, model.distortion) for later in group.later], 1))
    return traces


def calibrate(patch_model: PatchModel, traces: list[Floats]) -> Model:
    weights = fit_weights(traces)
    thresholds = fit_thresholds(traces, weights)
    prior, cohort_weights = fit_cohort(traces, weights, thresholds)
    return Model(
        **vars(patch_model),
        weights=weights,
        thresholds=thresholds,
        cohort_prior=prior,
        cohort_weights=cohort_weights,
    )


def fit_weights(traces: list[Floats]) -> Floats:
    """Patches overlap, so their sum overstates the evidence. A logistic fit at each depth mends that."""
    rows, same = _flatten(traces)
    return np.array(
        [_fit_log_ratio(rows[:, [*range(CUES), CUES + depth]], same) for depth in range(DEPTH + 1)]
    )


def fit_thresholds(traces: list[Floats], weights: Floats) -> Floats:
    """As early as possible, while keeping the pairs that the whole cascade gets right."""
    rows, same = _flatten(traces)
    scores = _scores(rows, weights)
    found = same & (scores[:, -1] >= min(0, float(np.median(scores[same, -1]))))
    reject = np.minimum(np.quantile(scores[found], LOST_SHARE, axis=0), LATEST_REJECT)
    return np.column_stack([reject, np.maximum(scores[~same].max(axis=0), 0) + MARGIN])


def fit_cohort(traces: list[Floats], weights: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
    """The cohort's prior and weights, over cohorts of every size from none to a typical one.

    True partners are kept out of the cohorts. That another vehicle fits better is for the assignment to
    weigh, and must not count twice.
    """
    rows, same = _flatten(traces)
    others = _scores(rows[~same], weights)[:, COMMON_DEPTH]
    prior = [float(others.mean()), float(others.std())]
    random, features = np.random.default_rng(0), []
    for trace in traces:
        scores = _scores(trace, weights)
        final, common = _stopped(scores, thresholds), scores[..., COMMON_DEPTH]
        for row, column in np.ndindex(final.shape):
            of_later, of_earlier = (
                random.permutation(np.delete(scored, [row, column]))[
                    : random.integers(cohort.TYPICAL_SIZE + 1)
                ].tolist()
                for scored in (common[:, column], common[row])
            )
            features.append(cohort.features(float(final[row, column]), of_later, of_earlier, prior))
    return np.array(prior), _fit_log_ratio(np.array(features), same)


def _flatten(traces: list[Floats]) -> tuple[Floats, Flags]:
    rows = np.vstack([trace.reshape(-1, trace.shape[2]) for trace in traces])
    return rows, np.concatenate([np.eye(len(trace), dtype=bool).ravel() for trace in traces])


def _scores(traces: Floats, weights: Floats) -> Floats:
    scores: Floats = (
        weights[:, 0] + traces[..., :CUES] @ weights[:, 1:-1].T + traces[..., CUES:] * weights[:, -1]
    )
    return scores


def _stopped(scores: Floats, thresholds: Floats) -> Floats:
    stops = (scores < thresholds[:, 0]) | (scores > thresholds[:, 1])
    stops[..., :COMMON_DEPTH], stops[..., -1] = False, True
    return np.take_along_axis(scores, stops.argmax(axis=-1)[..., None], axis=-1)[..., 0]


def _fit_log_ratio(features: Floats, same: Flags) -> Floats:
    """A constant and weights that give the log likelihood ratio, free of the training set's own odds."""
    mean, spread = features.mean(axis=0), features.std(axis=0) + 1e-3  # grey images have constant colour cues
    # Its default ridge keeps the weights finite where a few training pairs can all be told apart.
    fit = LogisticRegression(max_iter=1000).fit((features - mean) / spread, same)
    weights = fit.coef_[0] / spread
    return np.array([fit.intercept_[0] - weights @ mean - np.log(same.sum() / (~same).sum()), *weights])

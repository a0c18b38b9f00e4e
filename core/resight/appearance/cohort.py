"""Correcting a pair's score by its cohorts: the scores that its two reports got with other vehicles.

A plain white van scores well against many vehicles, so its good score means less than a rare car's does.
"""

import math
from collections.abc import Sequence

import numpy as np

from resight.appearance.cascade.model import Model
from resight.common.arrays import Flags, Floats, Integers

PRIOR_COUNT = 4  # the model's expectation counts as this many scores, for thin traffic and cold starts
TYPICAL_SIZE = 15  # the cohort that a live link usually has


def summarize(scores: Sequence[float], prior: Sequence[float]) -> tuple[float, float]:
    """A cohort's mean and spread, shrunk towards the expected ones. The order of scores does not matter."""
    expected_mean, expected_spread = prior
    count = len(scores)
    total = math.fsum(scores)
    squared_deviations = math.fsum((score - total / count) ** 2 for score in scores)
    mean = (total + PRIOR_COUNT * expected_mean) / (count + PRIOR_COUNT)
    variance = (squared_deviations + PRIOR_COUNT * expected_spread**2) / (max(count - 1, 0) + PRIOR_COUNT)
    return mean, math.sqrt(variance)


def features(
    score: float, later_cohort: Sequence[float], earlier_cohort: Sequence[float], prior: Sequence[float]
) -> list[float]:
    """The inputs of the linear correction: the score, then each cohort's mean and spread."""
    return [score, *summarize(later_cohort, prior), *summarize(earlier_cohort, prior)]


def score_weight(model: Model) -> float:
    """The correction is linear in the score, with this slope."""
    return float(model.cohort_weights[1])


def correct(
    score: float, later_cohort: Sequence[float], earlier_cohort: Sequence[float], model: Model
) -> float:
    """The log likelihood ratio of a pair, given the cohort scores of its two reports' other pairs."""
    inputs = features(score, later_cohort, earlier_cohort, model.cohort_prior.tolist())
    return float(model.cohort_weights @ (1, *inputs))


def correct_all(
    scores: Floats, cohort_scores: Floats, earlier: Integers, later: Integers, model: Model
) -> Floats:
    """`correct` for many pairs, which are in order of their later report. Reports are given by number.

    A pair's later cohort is the later report's pairs, and its earlier cohort is the earlier report's pairs
    before it. Each report's best pair is left out, as it may be true. It would otherwise mark the rest down,
    and make whichever pair is best look surer than it is.
    """
    powers = np.column_stack([np.ones(len(scores)), cohort_scores, cohort_scores**2])
    later_powers = powers * is_not_best(scores, later)[:, None]
    later_sums = np.column_stack([np.bincount(later, power)[later] for power in later_powers.T])

    order = np.argsort(earlier, kind="stable")
    earlier_powers = (powers * is_not_best(scores, earlier)[:, None])[order]
    running_sums = np.cumsum(earlier_powers, axis=0) - earlier_powers
    first_of_report = np.searchsorted(earlier[order], earlier[order])
    earlier_sums = np.empty_like(powers)
    earlier_sums[order] = running_sums - running_sums[first_of_report]

    prior = model.cohort_prior
    inputs = [
        np.ones(len(scores)),
        scores,
        *_summarize_all(later_sums.astype(float), prior),
        *_summarize_all(earlier_sums, prior),
    ]
    return np.asarray(model.cohort_weights @ np.array(inputs))


def is_not_best(scores: Floats, reports: Integers) -> Flags:
    """Whether some other pair of the same report scores higher."""
    best = np.full(reports.max() + 1, -np.inf)
    np.maximum.at(best, reports, scores)
    return np.asarray(scores < best[reports])


def _summarize_all(sums: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """`summarize` for many cohorts. Each row holds one's size, its sum and its sum of squares."""
    expected_mean, expected_spread = prior
    counts, totals, squares = sums.T
    squared_deviations = np.maximum(squares - totals**2 / np.maximum(counts, 1), 0)
    means = (totals + PRIOR_COUNT * expected_mean) / (counts + PRIOR_COUNT)
    degrees_of_freedom = np.maximum(counts - 1, 0) + PRIOR_COUNT
    return means, np.sqrt((squared_deviations + PRIOR_COUNT * expected_spread**2) / degrees_of_freedom)

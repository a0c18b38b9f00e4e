"""Correcting a pair's score by its cohorts: the scores that its two reports got with other vehicles.

A plain white van scores well against many vehicles, so its good score means less than a rare car's does.
"""

import math
from collections.abc import Sequence

from resight.appearance.cascade.model import Model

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

"""Judging a score against what the same two reports score with other vehicles."""

import math
from collections.abc import Sequence

from resight.appearance.cascade.model import Model

PRIOR_COUNT = 4  # the model's expectation counts as this many scores, for thin traffic and cold starts
TYPICAL_SIZE = 15  # the cohort that a live link usually has


def summarize(scores: Sequence[float], prior: Sequence[float]) -> tuple[float, float]:
    """A cohort's mean and spread, shrunk towards the expected ones. The order of scores does not matter."""
    expected_mean, expected_spread = prior
    total = math.fsum(scores)
    squares = math.fsum((score - total / len(scores)) ** 2 for score in scores)
    mean = (total + PRIOR_COUNT * expected_mean) / (len(scores) + PRIOR_COUNT)
    variance = (squares + PRIOR_COUNT * expected_spread**2) / (max(len(scores) - 1, 0) + PRIOR_COUNT)
    return mean, math.sqrt(variance)


def features(
    score: float, of_later: Sequence[float], of_earlier: Sequence[float], prior: Sequence[float]
) -> list[float]:
    return [score, *summarize(of_later, prior), *summarize(of_earlier, prior)]


def score_weight(model: Model) -> float:
    """The correction is linear in the score, with this slope."""
    return float(model.cohort_weights[1])


def correct(score: float, of_later: Sequence[float], of_earlier: Sequence[float], model: Model) -> float:
    """The log likelihood ratio of a pair, given the cohort scores of its two reports' other pairs."""
    return float(
        model.cohort_weights @ (1, *features(score, of_later, of_earlier, model.cohort_prior.tolist()))
    )

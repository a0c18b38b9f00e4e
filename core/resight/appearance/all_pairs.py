"""Scoring every pair of two sets of crops, with no times."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from resight.appearance.cohort import TYPICAL_SIZE
from resight.appearance.gallery import LoadedReport, report_of_images
from resight.appearance.scorer import LinkScorer
from resight.common.arrays import Floats, Image, Integers
from resight.common.progress import Progress, silent, with_progress


class Scores(NamedTuple):
    """Matrices with one row for each earlier crop, and one column for each later crop."""

    score: Floats
    raw: Floats  # before the cohort correction
    cohort_score: Floats
    searches: Integers


def score_pairs(
    earlier: Sequence[Image], later: Sequence[Image], scorer: LinkScorer, progress: Progress = silent
) -> Scores:
    gallery = [LoadedReport(report_of_images(crop)) for crop in earlier]
    shape = (len(earlier), len(later))
    raw = np.zeros(shape)
    cohort_scores = np.zeros(shape)
    searches = np.zeros(shape, int)
    for column, crop in enumerate(with_progress(later, "Scoring", progress)):
        pairs = scorer.score(report_of_images(crop), gallery)
        raw[:, column] = [pair.score for pair in pairs]
        cohort_scores[:, column] = [pair.cohort_score for pair in pairs]
        searches[:, column] = [pair.searches for pair in pairs]
    normalized = _normalize(raw, cohort_scores, scorer)
    return Scores(score=normalized, raw=raw, cohort_score=cohort_scores, searches=searches)


def _normalize(raw: Floats, cohort_scores: Floats, scorer: LinkScorer) -> Floats:
    other_rows = _draw_cohorts(raw.shape[0])
    other_columns = _draw_cohorts(raw.shape[1])
    normalized = np.empty_like(raw)
    for row, column in np.ndindex(raw.shape):
        later_cohort = cohort_scores[other_rows[row], column].tolist()
        earlier_cohort = cohort_scores[row, other_columns[column]].tolist()
        normalized[row, column] = scorer.normalize(float(raw[row, column]), later_cohort, earlier_cohort)
    return normalized


def _draw_cohorts(count: int) -> list[list[int]]:
    """For each crop, the others that stand in for its traffic: a fixed draw, no larger than a live link's."""
    drawn = np.random.default_rng(0).permutation(count)[: TYPICAL_SIZE + 1].tolist()
    return [[other for other in drawn if other != index][:TYPICAL_SIZE] for index in range(count)]

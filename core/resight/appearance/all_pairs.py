"""The matcher's appearance score for every pair of two sets of crops."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from resight.appearance import cohort
from resight.appearance.cascade.cascade import compare
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.identifier import build_identifier
from resight.appearance.cascade.model import Model
from resight.common.arrays import Floats, Image, Integers
from resight.common.progress import Progress, silent


class Scores(NamedTuple):
    """One row for each earlier crop, and one column for each later one."""

    score: Floats
    raw: Floats  # before the cohort correction
    cohort_score: Floats
    searches: Integers


def score_pairs(
    earlier: Sequence[Image], later: Sequence[Image], model: Model, progress: Progress = silent
) -> Scores:
    identifiers = [build_identifier(Encoding(crop), model) for crop in earlier]
    raw, common, searches = (np.zeros((len(earlier), len(later))) for _ in range(3))
    for column, crop in enumerate(later):
        encoding = Encoding(model.correct(crop))
        for row, identifier in enumerate(identifiers):
            result = compare(identifier, encoding, model)
            raw[row, column], common[row, column] = result.score, result.cohort_score
            searches[row, column] = result.searches
        progress("Scoring", (column + 1) / len(later))
    rows, columns = _cohorts(len(earlier)), _cohorts(len(later))
    corrected = np.empty_like(raw)
    for row, column in np.ndindex(raw.shape):
        of_later, of_earlier = common[rows[row], column].tolist(), common[row, columns[column]].tolist()
        corrected[row, column] = cohort.correct(float(raw[row, column]), of_later, of_earlier, model)
    return Scores(corrected, raw, common, searches.astype(int))


def _cohorts(count: int) -> list[list[int]]:
    """For each crop, the others that stand in for its traffic: a fixed draw, no larger than a live link's."""
    drawn = np.random.default_rng(0).permutation(count)[: cohort.TYPICAL_SIZE + 1].tolist()
    return [[other for other in drawn if other != index][: cohort.TYPICAL_SIZE] for index in range(count)]

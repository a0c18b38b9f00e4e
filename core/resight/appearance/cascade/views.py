"""One score for two reports that may have several views each."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from resight.appearance.cascade.cascade import Comparison, compare_all
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.identifier import Identifier
from resight.appearance.cascade.model import Model
from resight.appearance.keypoints.evidence import KeypointEvidence

UNDECIDED = (-6.0, 12.0)  # the scores of the two best views at which the others are tried too


class PairScore(NamedTuple):
    score: float
    cohort_score: float  # of the two best views, so that it means the same for every pair
    best: Comparison
    best_views: tuple[int, int]
    keypoints: KeypointEvidence | None = None  # part of the score, if the link's descriptors were used


def compare_views(earlier: Sequence[Identifier], later: Sequence[Encoding], model: Model) -> PairScore:
    return compare_candidates([earlier], later, model)[0]


def compare_candidates(
    candidates: Sequence[Sequence[Identifier]], later: Sequence[Encoding], model: Model
) -> list[PairScore]:
    """A verdict on each candidate, given as the identifiers of its views. None depends on the others."""
    firsts = compare_all([views[0] for views in candidates], later[0], model)
    tried = {
        index: {(0, 0): first}
        for index, first in enumerate(firsts)
        if UNDECIDED[0] < first.score < UNDECIDED[1]
    }
    for later_view, encoding in enumerate(later):
        wanted = [
            (index, view) for index in tried for view in range(len(candidates[index])) if view or later_view
        ]
        found = compare_all([candidates[index][view] for index, view in wanted], encoding, model)
        for (index, view), comparison in zip(wanted, found, strict=True):
            tried[index][view, later_view] = comparison
    verdicts = [PairScore(first.score, first.cohort_score, first, (0, 0)) for first in firsts]
    for index, comparisons in tried.items():
        if len(comparisons) > 1:
            verdicts[index] = _verdict(comparisons)
    return verdicts


def _verdict(tried: dict[tuple[int, int], Comparison]) -> PairScore:
    """The mean of likelihood ratios is one too: a clear view outweighs a hidden one, and luck is paid for."""
    best_views = max(sorted(tried), key=lambda views: tried[views].score)
    best = tried[best_views]
    mean = math.fsum(math.exp(other.score - best.score) for other in tried.values()) / len(tried)
    return PairScore(best.score + math.log(mean), tried[0, 0].cohort_score, best, best_views)

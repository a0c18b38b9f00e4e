"""One score for two reports that may have several views each."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from resight.descriptors.link.evidence import KeypointEvidence
from resight.identification.cascade import Comparison, compare
from resight.identification.encoding import Encoding
from resight.identification.identifier import Identifier
from resight.identification.model import Model

UNDECIDED = (-6.0, 12.0)  # the scores of the two best views at which the others are tried too


class Verdict(NamedTuple):
    score: float
    cohort_score: float  # of the two best views, so that it means the same for every pair
    best: Comparison
    best_views: tuple[int, int]
    keypoints: KeypointEvidence | None = None  # part of the score, if the link's descriptors were used


def compare_views(earlier: Sequence[Identifier], later: Sequence[Encoding], model: Model) -> Verdict:
    """The mean of likelihood ratios is one too: a clear view outweighs a hidden one, and luck is paid for."""
    first = compare(earlier[0], later[0], model)
    tried = {(0, 0): first}
    if UNDECIDED[0] < first.score < UNDECIDED[1]:
        for views in list(product(range(len(earlier)), range(len(later))))[1:]:
            tried[views] = compare(earlier[views[0]], later[views[1]], model)
    best_views = max(tried, key=lambda views: tried[views].score)
    best = tried[best_views]
    mean = math.fsum(math.exp(other.score - best.score) for other in tried.values()) / len(tried)
    return Verdict(best.score + math.log(mean), first.cohort_score, best, best_views)

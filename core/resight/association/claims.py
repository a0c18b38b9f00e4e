"""Which earlier reports a report has a fair claim on, and at what odds."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from resight.identification import cohort
from resight.identification.model import Model

SHORTLIST = 5  # the candidates of one report that are weighed
MIN_SCORE = -4.0  # a pair below this serves only as cohort
MIN_LOG_ODDS = -3.0
CONTINUING_ODDS = 6.0  # p / (1 - p)^2, where a share p of two in three passes both cameras

LinkKey = tuple[str, str]


class Pair(NamedTuple):
    """Two reports in one link's window, scored."""

    earlier: str
    later: str
    link: LinkKey
    earlier_time_us: int
    later_time_us: int
    score: float
    cohort_score: float
    late: bool = False  # one of the two arrived late


class Claim(NamedTuple):
    earlier: str
    later: str
    link: LinkKey
    travel_time_s: float
    log_odds: float  # against the later report continuing none
    late: bool = False


def shortlist(incoming: Sequence[Pair]) -> list[Pair]:
    """The pairs worth weighing. Late ones have places of their own, so they push no other out."""
    ranked = sorted(
        (pair for pair in incoming if pair.score > MIN_SCORE), key=lambda pair: (-pair.score, pair)
    )
    return [pair for late in (False, True) for pair in [p for p in ranked if p.late == late][:SHORTLIST]]


def precedes(first: Pair, second: Pair) -> bool:
    """Whether the first is in the second's cohort, of two pairs that share their earlier report.

    Only the past counts, so that reports arriving in order leave the claims before them as they are.
    """
    return _informs(first, second) and first.later_time_us < second.later_time_us


def weigh(
    incoming: Sequence[Pair], outgoing: Mapping[str, Sequence[Pair]], models: Mapping[LinkKey, Model]
) -> list[Claim]:
    """One report's claims, from its own pairs and the outgoing pairs of its shortlisted candidates."""
    claims = []
    for pair in shortlist(incoming):
        of_later = [other.cohort_score for other in incoming if other != pair and _informs(other, pair)]
        of_earlier = [other.cohort_score for other in outgoing[pair.earlier] if precedes(other, pair)]
        prior = math.log(CONTINUING_ODDS / (len(of_later) + 2))
        log_odds = round(cohort.correct(pair.score, of_later, of_earlier, models[pair.link]) + prior, 6)
        if log_odds > MIN_LOG_ODDS:
            travel_time_s = (pair.later_time_us - pair.earlier_time_us) / 1e6
            claims.append(Claim(pair.earlier, pair.later, pair.link, travel_time_s, log_odds, pair.late))
    return claims


def _informs(other: Pair, pair: Pair) -> bool:
    return other.link == pair.link and (pair.late or not other.late)

"""Which earlier reports a report has a fair claim on, and at what odds."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from resight.association.link_version import LinkTimelines, LinkVersion
from resight.site.link import MIN_PROBABILITY, LinkKey

SHORTLIST = 8  # the candidates of one report that are weighed
TAIL_WEIGHT = 8.0  # even among false candidates, the best has a few times the odds of all the rest
MIN_SCORE = -4.0  # a pair below this serves only as cohort
MIN_LOG_ODDS = -3.0
CERTAIN = 100.0  # the most log odds that count
CONTINUING_ODDS = 11.0  # p / (1 - p)^2, where a share p of about three in four passes both cameras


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
    model: str | None = None  # that scored it

    @property
    def travel_time_s(self) -> float:
        return (self.later_time_us - self.earlier_time_us) / 1e6


class Claim(NamedTuple):
    earlier: str
    later: str
    link: LinkKey
    travel_time_s: float
    log_odds: float  # against the later report continuing none
    late: bool = False
    left_out: int = 0  # look-alikes of the same report that the shortlist had no room for
    left_out_odds: float = 0
    confirmed: bool = False  # by a person
    model: str | None = None
    min_probability: float = MIN_PROBABILITY


def valid_pairs(pairs: Iterable[Pair], rules: LinkTimelines) -> list[Pair]:
    """Without those that an earlier version of their link scored, and the present one would not have."""
    kept = []
    for pair in pairs:
        link = rules[pair.link].at(pair.later_time_us)
        if link.allows(pair.later_time_us - pair.earlier_time_us) and pair.model in (None, link.scorer.id):
            kept.append(pair)
    return kept


def shortlist(incoming: Sequence[Pair]) -> list[Pair]:
    """The pairs worth weighing. Late ones have places of their own, so they push no other out."""
    ranked = sorted((pair for pair in incoming if pair.score > MIN_SCORE), key=_rank)
    return [pair for late in (False, True) for pair in [p for p in ranked if p.late == late][:SHORTLIST]]


def precedes(first: Pair, second: Pair) -> bool:
    """Whether the first is in the second's cohort, of two pairs that share their earlier report.

    Only the past counts, so that reports arriving in order leave the claims before them as they are.
    """
    return _informs(first, second) and first.later_time_us < second.later_time_us


def weigh(
    incoming: Sequence[Pair], outgoing: Mapping[str, Sequence[Pair]], rules: LinkTimelines
) -> list[Claim]:
    """One report's claims, from its own pairs and the outgoing pairs of its shortlisted candidates."""
    listed, claims = shortlist(incoming), []
    one_of_each = {(pair.link, pair.late): pair for pair in listed}
    links = {pair.link: rules[pair.link].at(pair.later_time_us) for pair in listed}
    crowds = {kind: _crowd(pair, incoming, listed, links[pair.link]) for kind, pair in one_of_each.items()}
    for pair in listed:
        crowd, link = crowds[pair.link, pair.late], links[pair.link]
        of_later = [other.cohort_score for other in crowd.members if other is not pair]
        of_earlier = [other.cohort_score for other in outgoing[pair.earlier] if precedes(other, pair)]
        ratio = link.scorer.normalize(pair.score, of_later, of_earlier)
        log_odds = round(ratio + crowd.log_prior + link.log_prior(pair.travel_time_s), 6)
        if log_odds > MIN_LOG_ODDS:
            trip = pair.earlier, pair.later, pair.link, pair.travel_time_s
            odds = log_odds, pair.late, crowd.left_out, crowd.left_out_odds
            claims.append(Claim(*trip, *odds, model=link.scorer.id, min_probability=link.min_probability))
    return claims


class _CandidateSet(NamedTuple):
    """All of a report's candidates on one link."""

    members: list[Pair]
    log_prior: float
    left_out: int
    left_out_odds: float


def _crowd(pair: Pair, incoming: Sequence[Pair], listed: list[Pair], link: LinkVersion) -> _CandidateSet:
    members = [other for other in incoming if _informs(other, pair)]
    # Rough ratios, corrected by the later report's cohort alone.
    offset = link.scorer.normalize(0, [other.cohort_score for other in members], [])
    weight = link.scorer.normalize_slope
    ratios = {other: offset + weight * other.score for other in members}
    # Over different vehicles, true likelihood ratios average 1. Where the runners-up average more, this
    # vehicle has more look-alikes than the model expects, and its best candidate may well be just another.
    runners_up = sorted(ratios.values(), reverse=True)[1:]
    inflation = max(1, TAIL_WEIGHT * math.fsum(map(to_odds, runners_up)) / len(members))
    log_prior = math.log(CONTINUING_ODDS / (len(members) + 1) / inflation)
    rest = [other for other in ratios.keys() - listed if ratios[other] > 0]
    odds = (to_odds(ratios[other] + log_prior + link.log_prior(other.travel_time_s)) for other in rest)
    return _CandidateSet(members, log_prior, len(rest), math.fsum(odds))


def to_odds(log_odds: float) -> float:
    return math.exp(min(log_odds, CERTAIN))


def _rank(pair: Pair) -> tuple[float, str]:
    return -pair.score, pair.earlier


def _informs(other: Pair, pair: Pair) -> bool:
    return other.link == pair.link and other.model == pair.model and (pair.late or not other.late)

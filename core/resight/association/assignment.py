"""Settling rival claims, so that a report has at most one predecessor and one successor."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from resight.association.claims import Claim, to_odds

AMBIGUOUS_PROBABILITY = 0.4  # a report is unmatched if it is less likely than this to continue any candidate
LISTED_PROBABILITY = 0.05  # a decision lists the candidates that are at least this likely
PROBABILITY_DECIMALS = 4
PAIRING_ROUNDS = 2  # of pairing off the claims that are best for both their reports

# Two reports are neighbours if they claim the same candidate. Each stage below looks only a fixed number of
# neighbours away, so a change to one report's claims can alter no decision more than REACH steps from it.
_REVIEW_STEPS = 1  # a confirmed claim removes its neighbours' claims on the same candidate
_BRIDGE_STEPS = 1
_PROBABILITY_STEPS = 2  # to a rival, and on to the holders of that rival's other candidates
_PASSES = 2  # one for the claims that came on time, and one that adds the late ones
REACH = _REVIEW_STEPS + _PASSES * (_BRIDGE_STEPS + PAIRING_ROUNDS + _PROBABILITY_STEPS)

Status = Literal["pending", "matched", "ambiguous", "unmatched"]


class Candidate(BaseModel):
    """An earlier report that may show the same vehicle, with the probability that it does."""

    model_config = ConfigDict(frozen=True)

    report: str
    camera: str
    probability: float
    travel_time_s: float


class Decision(BaseModel):
    """The conclusion about which earlier report, if any, shows the same vehicle as a report."""

    model_config = ConfigDict(frozen=True)

    status: Status
    matched_report: str | None = Field(None, description="The earlier report, if matched")
    matched_camera: str | None = None
    probability: float | None = Field(None, description="Of the match; if ambiguous, of the best candidate")
    travel_time_s: float | None = None
    candidates: tuple[Candidate, ...] = Field((), description="Those with a fair chance, likeliest first")
    candidates_left_out: int = Field(
        0, description="Look-alikes beyond the limit of those weighed in full. They lower the probability."
    )
    model: str | None = Field(
        None, description="The id of the model that scored its best candidate. Null if it had none."
    )
    review: Literal["confirmed", "rejected", "narrowed"] | None = Field(
        None,
        description="If a person has ruled on it. `narrowed`: they rejected a candidate, and others remain.",
    )


PENDING = Decision(status="pending")
UNMATCHED = Decision(status="unmatched")


def assign(claims: Iterable[Claim]) -> dict[str, Decision]:
    """Return the decisions by later report. A report that is missing from them is unmatched.

    The claims that came on time are settled first. Late claims then compete for what is left, so a late
    report never displaces a match between reports that came on time.
    """
    ranked = sorted(claims, key=lambda claim: (-claim.log_odds, claim.earlier, claim.later))
    confirmed_earlier = {claim.earlier for claim in ranked if claim.confirmed}
    ranked = [claim for claim in ranked if claim.confirmed or claim.earlier not in confirmed_earlier]
    decisions = _Assignment([claim for claim in ranked if not claim.late]).decisions()

    matched_later = {later for later, decision in decisions.items() if decision.matched_report}
    matched_earlier = {decisions[later].matched_report for later in matched_later}
    open_claims = [
        claim for claim in ranked if claim.later not in matched_later and claim.earlier not in matched_earlier
    ]
    reports_with_late_claim = {claim.later for claim in open_claims if claim.late}
    if reports_with_late_claim:
        for later, decision in _Assignment(open_claims).decisions().items():
            if later in reports_with_late_claim:
                decisions[later] = decision
    return decisions


class _Assignment:
    """One pass over claims that are ranked best first.

    The claims are paired off, which gives an earlier report at most one *holder*: the only later report that
    may match it. A holder does match it if the claim's probability is also high enough.
    """

    def __init__(self, ranked: list[Claim]) -> None:
        claims = _without_needless_bridges(ranked)
        self._holder_by_earlier = _pair_off(claims)
        self._claims_by_later: dict[str, list[Claim]] = defaultdict(list)
        self._claims_by_earlier: dict[str, list[Claim]] = defaultdict(list)
        for claim in claims:
            self._claims_by_later[claim.later].append(claim)
            self._claims_by_earlier[claim.earlier].append(claim)

    def decisions(self) -> dict[str, Decision]:
        return {later: self._decide(later, claims) for later, claims in self._claims_by_later.items()}

    def _decide(self, later: str, claims: list[Claim]) -> Decision:
        """Decide one report. Each explanation of it is as probable as its share of the total odds.

        The explanations are that the report continues no candidate, which has odds of 1; that it is the
        twin of one; that one of its claims is true; and that it continues a look-alike that the shortlist
        had no room for.
        """
        odds = {claim: to_odds(claim.log_odds) / (1 + self._rivalry(claim)) for claim in claims}
        left_out, left_out_odds = max((claim.left_out, claim.left_out_odds) for claim in claims)
        new_vehicle_odds = 1 + sum(odds[claim] * claim.twin_odds for claim in claims if not claim.confirmed)
        total_odds = new_vehicle_odds + sum(odds.values()) + left_out_odds
        likeliest_first = sorted(claims, key=odds.__getitem__, reverse=True)
        candidates = tuple(
            _as_candidate(claim, odds[claim] / total_odds)
            for claim in likeliest_first
            if odds[claim] / total_odds >= LISTED_PROBABILITY
        )
        best = likeliest_first[0]
        decision = partial(Decision, candidates=candidates, candidates_left_out=left_out, model=best.model)

        probability_of_any = 1 - new_vehicle_odds / total_odds
        if probability_of_any < AMBIGUOUS_PROBABILITY:
            return decision(status="unmatched")
        probability = round(odds[best] / total_odds, PROBABILITY_DECIMALS)
        holds_best = self._holder_by_earlier.get(best.earlier) == later
        if probability <= best.min_probability or not holds_best:
            return decision(status="ambiguous", probability=probability)
        return decision(
            status="matched",
            matched_report=best.earlier,
            matched_camera=best.link[0],
            probability=probability,
            travel_time_s=best.travel_time_s,
        )

    def _rivalry(self, claim: Claim) -> float:
        """Return the odds that the claim's candidate belongs to some other report.

        A rival is another report's claim on the same candidate. It counts for its own odds, divided by the
        odds of that report's alternatives, so a report with a good second choice is a weak rival. A candidate
        that a third report holds is no alternative. One that this claim's report holds is, as the two reports
        could swap.
        """
        rivalry = 0.0
        for rival in self._claims_by_earlier[claim.earlier]:
            if rival.later == claim.later:
                continue
            yielding_holders = (None, claim.later, rival.later)
            alternative_odds = sum(
                to_odds(alternative.log_odds)
                for alternative in self._claims_by_later[rival.later]
                if alternative != rival
                and self._holder_by_earlier.get(alternative.earlier) in yielding_holders
            )
            rivalry += to_odds(rival.log_odds) / (1 + alternative_odds)
        return rivalry


def _as_candidate(claim: Claim, probability: float) -> Candidate:
    return Candidate(
        report=claim.earlier,
        camera=claim.link[0],
        probability=round(probability, PROBABILITY_DECIMALS),
        travel_time_s=claim.travel_time_s,
    )


def _without_needless_bridges(claims: list[Claim]) -> list[Claim]:
    """Drop a claim from report A to report C if there are likely claims from A to some B and from B to C.

    A link that skips a camera is there to bridge a miss at that camera. If the camera did see the vehicle,
    the bridging claim would only compete with the two claims that tell the whole journey.
    """
    likely_predecessors: dict[str, set[str]] = defaultdict(set)
    for claim in claims:
        if claim.log_odds > 0:
            likely_predecessors[claim.later].add(claim.earlier)

    def is_needless(claim: Claim) -> bool:
        return any(claim.earlier in likely_predecessors[via] for via in likely_predecessors[claim.later])

    return [claim for claim in claims if not is_needless(claim)]


def _pair_off(ranked: list[Claim]) -> dict[str, str]:
    """Return the later report that holds each earlier one.

    Each round pairs off the claims that are best for both their reports, and sets those reports aside. The
    number of rounds is fixed, so that a long chain of look-alikes cannot carry a change beyond `REACH`.
    """
    holder_by_earlier: dict[str, str] = {}
    for _ in range(PAIRING_ROUNDS):
        best_by_later: dict[str, Claim] = {}
        best_by_earlier: dict[str, Claim] = {}
        for claim in ranked:
            best_by_later.setdefault(claim.later, claim)
            best_by_earlier.setdefault(claim.earlier, claim)
        for claim in best_by_later.values():
            if best_by_earlier[claim.earlier] == claim:
                holder_by_earlier[claim.earlier] = claim.later
        holders = set(holder_by_earlier.values())
        ranked = [
            claim for claim in ranked if claim.earlier not in holder_by_earlier and claim.later not in holders
        ]
    return holder_by_earlier

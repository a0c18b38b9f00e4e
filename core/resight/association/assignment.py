"""Settling rival claims, so that a report has at most one predecessor and one successor."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from resight.association.claims import Claim, to_odds

AMBIGUOUS_PROBABILITY = 0.4  # that the report continues some candidate
LISTED_PROBABILITY = 0.05
ROUNDS = 2
# Two reports are neighbours if they claim the same candidate. A decision depends on no report more steps
# away than this: a review takes one; then bridging one, each round one and the probabilities two, on time and
# again late.
REACH = 1 + 2 * (1 + ROUNDS + 2)

Status = Literal["pending", "matched", "ambiguous", "unmatched"]


class Candidate(BaseModel):
    model_config = ConfigDict(frozen=True)

    report: str
    camera: str
    probability: float
    travel_time_s: float


class Decision(BaseModel):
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


PENDING, UNMATCHED = Decision(status="pending"), Decision(status="unmatched")


def assign(claims: Iterable[Claim]) -> dict[str, Decision]:
    """Decisions by later report. One that is missing is unmatched."""
    ranked = sorted(claims, key=lambda claim: (-claim.log_odds, claim.earlier, claim.later))
    spoken_for = {claim.earlier for claim in ranked if claim.confirmed}
    ranked = [claim for claim in ranked if claim.confirmed or claim.earlier not in spoken_for]
    decisions = _Assignment([claim for claim in ranked if not claim.late]).decisions()
    matches = {
        later: decision.matched_report for later, decision in decisions.items() if decision.matched_report
    }
    taken = set(matches.values())
    leftovers = [claim for claim in ranked if claim.later not in matches and claim.earlier not in taken]
    if reopened := {claim.later for claim in leftovers if claim.late}:
        decisions |= {
            later: new for later, new in _Assignment(leftovers).decisions().items() if later in reopened
        }
    return decisions


class _Assignment:
    def __init__(self, ranked: list[Claim]) -> None:
        claims = _without_needless_bridges(ranked)
        self._holder = _mutual_best(claims)
        self._by_later: dict[str, list[Claim]] = defaultdict(list)
        self._on_earlier: dict[str, list[Claim]] = defaultdict(list)
        for claim in claims:
            self._by_later[claim.later].append(claim)
            self._on_earlier[claim.earlier].append(claim)

    def decisions(self) -> dict[str, Decision]:
        return {later: self._decide(later, claims) for later, claims in self._by_later.items()}

    def _decide(self, later: str, claims: list[Claim]) -> Decision:
        odds = {claim: _odds(claim) / (1 + self._rivalry(claim)) for claim in claims}
        left_out, left_out_odds = max((claim.left_out, claim.left_out_odds) for claim in claims)
        total = 1 + sum(odds.values()) + left_out_odds
        candidates = tuple(
            Candidate(
                report=claim.earlier,
                camera=claim.link[0],
                probability=round(odds[claim] / total, 4),
                travel_time_s=claim.travel_time_s,
            )
            for claim in sorted(claims, key=lambda claim: -odds[claim])
            if odds[claim] / total >= LISTED_PROBABILITY
        )
        best = max(claims, key=odds.__getitem__)
        shown = partial(Decision, candidates=candidates, candidates_left_out=left_out, model=best.model)
        if 1 - 1 / total < AMBIGUOUS_PROBABILITY:
            return shown(status="unmatched")
        probability = round(odds[best] / total, 4)
        if probability <= best.min_probability or self._holder.get(best.earlier) != later:
            return shown(status="ambiguous", probability=probability)
        return shown(
            status="matched",
            matched_report=best.earlier,
            matched_camera=best.link[0],
            probability=probability,
            travel_time_s=best.travel_time_s,
        )

    def _rivalry(self, claim: Claim) -> float:
        """How much other reports need this candidate: their odds on it, over what else is open to them."""
        rivalry = 0.0
        for rival in self._on_earlier[claim.earlier]:
            if rival.later != claim.later:
                open_to_rival = (
                    other
                    for other in self._by_later[rival.later]
                    if other != rival and self._holder.get(other.earlier) in (None, claim.later, rival.later)
                )
                rivalry += _odds(rival) / (1 + sum(map(_odds, open_to_rival)))
        return rivalry


def _odds(claim: Claim) -> float:
    return to_odds(claim.log_odds)


def _without_needless_bridges(claims: list[Claim]) -> list[Claim]:
    """A claim from A to C yields to likely claims from A to B and from that B to C."""
    likely: dict[str, set[str]] = defaultdict(set)
    for claim in claims:
        if claim.log_odds > 0:
            likely[claim.later].add(claim.earlier)
    return [claim for claim in claims if not any(claim.earlier in likely[via] for via in likely[claim.later])]


def _mutual_best(ranked: list[Claim]) -> dict[str, str]:
    """The later report that holds each earlier one. A fixed number of rounds keeps the result local."""
    holder: dict[str, str] = {}
    for _ in range(ROUNDS):
        best_by = {claim.later: claim for claim in reversed(ranked)}
        best_on = {claim.earlier: claim for claim in reversed(ranked)}
        holder |= {
            claim.earlier: claim.later for claim in best_by.values() if best_on[claim.earlier] == claim
        }
        served = set(holder.values())
        ranked = [claim for claim in ranked if claim.earlier not in holder and claim.later not in served]
    return holder

"""Deciding from pair scores: all at once, or as new ones join those that are stored. Both agree."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, TypeVar

from resight.association.assignment import REACH, UNMATCHED, Decision, assign
from resight.association.claims import Claim, Pair, precedes, shortlist, valid_pairs, weigh
from resight.association.link_version import LinkTimelines
from resight.association.reviews import Review
from resight.site.link import LinkKey

Linked = TypeVar("Linked", Pair, Claim)


class Ledger(Protocol):
    """Stored pairs and claims. Each method but `reviews` answers for every id that it is given."""

    def scored_until_us(self, links: Collection[LinkKey]) -> dict[LinkKey, int]: ...
    def incoming(self, later: Collection[str]) -> dict[str, list[Pair]]: ...
    def outgoing(self, earlier: Collection[str]) -> dict[str, list[Pair]]: ...
    def claims(self, later: Collection[str]) -> dict[str, list[Claim]]: ...
    def claimants(self, earlier: Collection[str]) -> dict[str, set[str]]: ...
    def reviews(self, later: Collection[str]) -> dict[str, Review]: ...


class Revision(NamedTuple):
    """What to store beside the new pairs, by later report."""

    old_claims: dict[str, list[Claim]]
    claims: dict[str, list[Claim]]  # only those that changed
    decisions: dict[str, Decision]  # all that may have changed
    reviews: Mapping[str, Review]  # the new ones


def decide(pairs: Iterable[Pair], rules: LinkTimelines) -> dict[str, Decision]:
    """Decisions by later report. One that is missing had no candidate."""
    incoming, outgoing = defaultdict(list), defaultdict(list)
    for pair in valid_pairs(pairs, rules):
        incoming[pair.later].append(pair)
        outgoing[pair.earlier].append(pair)
    claims = {later: weigh(own, outgoing, rules) for later, own in incoming.items()}
    decisions = assign(claim for own in claims.values() for claim in own)
    return {later: decisions.get(later) or _unmatched(claims[later], own) for later, own in incoming.items()}


def revise(
    ledger: Ledger,
    reports: Collection[str],
    pairs: Sequence[Pair],
    rules: LinkTimelines,
    new_reviews: Mapping[str, Review] | None = None,
    deleted: Collection[str] = (),
) -> Revision:
    """Decide new or newly reviewed reports, and revise the decisions within reach of their pairs."""
    reports = {*reports, *(pair.later for pair in pairs)}
    scored = _joined(
        ledger.incoming(reports | _in_whose_cohort(ledger, pairs)), ((pair.later, pair) for pair in pairs)
    )
    incoming = {later: _without(deleted, valid_pairs(own, rules)) for later, own in scored.items()}
    listed = {pair.earlier for own in incoming.values() for pair in shortlist(own)}
    outgoing = _joined(ledger.outgoing(listed), ((p.earlier, p) for p in pairs if p.earlier in listed))
    outgoing = {earlier: _without(deleted, valid_pairs(own, rules)) for earlier, own in outgoing.items()}

    old, reviews = ledger.claims(set(incoming)), ledger.reviews(set(incoming))
    weighed = {later: weigh(own, outgoing, rules) for later, own in incoming.items()}
    for later in (later for later, own in scored.items() if not own):  # its scores may have expired
        weighed[later] = _without(deleted, reviews[later].overruled if later in reviews else old[later])
    new_reviews = {
        later: review.model_copy(update={"overruled": tuple(weighed[later])})
        for later, review in (new_reviews or {}).items()
    }
    reviews |= new_reviews
    weighed |= {
        later: _without(deleted, review.overrule(weighed[later])) for later, review in reviews.items()
    }

    changed = {later: claims for later, claims in weighed.items() if claims != old[later]}
    dropped = {claim.earlier for later in changed for claim in old[later]}
    claims, within_reach = _walk(ledger, {later: weighed[later] for later in {*reports, *changed}}, dropped)
    assigned = assign(claim for own in claims.values() for claim in own)
    decisions = {
        later: assigned.get(later) or _unmatched(claims[later], incoming.get(later, []))
        for later in within_reach
    }
    reviews |= ledger.reviews(within_reach - set(incoming))
    decisions |= {
        later: review.mark(decisions[later]) for later, review in reviews.items() if later in decisions
    }
    return Revision(old, changed, decisions, new_reviews)


def _in_whose_cohort(ledger: Ledger, pairs: Sequence[Pair]) -> set[str]:
    """The stored reports that come after a new pair. There are none while reports arrive in order."""
    scored_us = ledger.scored_until_us({pair.link for pair in pairs})
    overtaken = [pair for pair in pairs if pair.later_time_us < scored_us[pair.link]]
    outgoing = ledger.outgoing({pair.earlier for pair in overtaken})
    return {other.later for pair in overtaken for other in outgoing[pair.earlier] if precedes(pair, other)}


def _unmatched(claims: Sequence[Claim], pairs: Sequence[Pair]) -> Decision:
    ranked = [(claim.log_odds, claim.model or "") for claim in claims]
    best = max(ranked or ((pair.score, pair.model or "") for pair in pairs), default=(0, ""))
    return Decision(status="unmatched", model=best[1]) if best[1] else UNMATCHED


def _without(deleted: Collection[str], items: Iterable[Linked]) -> list[Linked]:
    if not deleted:
        return list(items)
    return [item for item in items if item.earlier not in deleted and item.later not in deleted]


def _joined(stored: dict[str, list[Pair]], new: Iterable[tuple[str, Pair]]) -> dict[str, list[Pair]]:
    """A pair that is scored twice stands once."""
    unique = {report: {(pair.earlier, pair.later): pair for pair in own} for report, own in stored.items()}
    for report, pair in new:
        unique[report][pair.earlier, pair.later] = pair
    return {report: list(own.values()) for report, own in unique.items()}


def _walk(
    ledger: Ledger, start: dict[str, list[Claim]], dropped: set[str]
) -> tuple[dict[str, list[Claim]], set[str]]:
    """The reports that a change can reach, and the claims of all those that can reach them."""
    claims, within_reach, frontier, visited = dict(start), set(start), start, set[str]()
    for step in range(2 * REACH):
        candidates = ({claim.earlier for own in frontier.values() for claim in own} | dropped) - visited
        if not candidates:
            break
        visited |= candidates
        frontier = ledger.claims(set().union(*ledger.claimants(candidates).values()) - set(claims))
        claims |= frontier
        if step < REACH:
            within_reach |= set(frontier)
    return claims, within_reach

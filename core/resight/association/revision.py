"""Deciding from pair scores: all at once, or as new ones join those that are stored. Both agree."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from resight.association.assignment import REACH, UNMATCHED, Decision, assign
from resight.association.claims import Claim, Pair, precedes, shortlist, weigh
from resight.association.reviews import Review
from resight.association.rules import LinkKey, Rules


class Ledger(Protocol):
    """Stored pairs and claims. Each method but `reviews` answers for every id that it is given."""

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


def decide(pairs: Iterable[Pair], rules: Mapping[LinkKey, Rules]) -> dict[str, Decision]:
    """Decisions by later report. One that is missing is unmatched."""
    incoming, outgoing = defaultdict(list), defaultdict(list)
    for pair in pairs:
        incoming[pair.later].append(pair)
        outgoing[pair.earlier].append(pair)
    return assign((claim for own in incoming.values() for claim in weigh(own, outgoing, rules)), rules)


def revise(
    ledger: Ledger,
    reports: Collection[str],
    pairs: Sequence[Pair],
    rules: Mapping[LinkKey, Rules],
    new_reviews: Mapping[str, Review] | None = None,
) -> Revision:
    """Decide new or newly reviewed reports, and revise the decisions within reach of their pairs."""
    outgoing = _joined(
        ledger.outgoing({pair.earlier for pair in pairs}), ((pair.earlier, pair) for pair in pairs)
    )
    touched = {other.later for pair in pairs for other in outgoing[pair.earlier] if precedes(pair, other)}
    incoming = ledger.incoming({*reports, *touched, *(pair.later for pair in pairs)})
    incoming = _joined(incoming, ((pair.later, pair) for pair in pairs))
    outgoing |= ledger.outgoing(
        {pair.earlier for own in incoming.values() for pair in shortlist(own)} - set(outgoing)
    )

    old = ledger.claims(set(incoming))
    reviews = ledger.reviews(set(incoming)) | dict(new_reviews or {})
    weighed = {later: weigh(own, outgoing, rules) for later, own in incoming.items()}
    weighed |= {later: review.overrule(weighed[later]) for later, review in reviews.items()}
    changed = {later: claims for later, claims in weighed.items() if claims != old[later]}
    start = {later: weighed[later] for later in {*reports, *changed}}
    dropped = {claim.earlier for later in changed for claim in old[later]}
    claims, within_reach = _walk(ledger, start, dropped)
    decisions = assign((claim for own in claims.values() for claim in own), rules)
    decisions = {later: decisions.get(later, UNMATCHED) for later in within_reach}
    reviews |= ledger.reviews(within_reach - set(incoming))
    decisions |= {
        later: review.mark(decisions[later]) for later, review in reviews.items() if later in decisions
    }
    return Revision(old, changed, decisions, new_reviews or {})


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

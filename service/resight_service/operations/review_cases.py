"""Gathering what a person needs in order to review one report."""

from typing import NamedTuple

from resight.association.assignment import Decision
from resight.association.reviews import Review
from resight.association.revision import revise
from resight_service.storage import Store
from resight_service.storage.records import Record

MAX_LOOK_ALIKES = 9  # that are offered when the decision does not list them


class Choice(NamedTuple):
    """An earlier report that a person may confirm or reject."""

    earlier: Record
    matched_to: Record | None  # another later report, which has it as its match
    has_evidence: bool


class Case(NamedTuple):
    """A report under review, with the earlier reports to choose from."""

    later: Record
    review: Review
    choices: list[Choice]
    matchers_decision: Decision  # as it would be without the review
    displaced: Record | None  # the report that would have the confirmed one as its match


def gather_case(store: Store, later_id: str, also: str | None = None) -> Case:
    """Return a report's case. The earlier report `also` is among the choices, however unlikely it is."""
    # The record is read first. So if anything changes meanwhile, a verdict on its revision is refused.
    later = store.reports.require(later_id)
    review = store.ledger.reviews([later_id]).get(later_id, Review())
    confirmed_id = review.confirmed.earlier if review.confirmed else None
    decisions = _decisions_without_review(store, later) if later.decision.review else {}
    matchers_decision = decisions.pop(later_id, later.decision)

    # The matcher's own candidates come first, so that a verdict does not change their order.
    ids = [candidate.report for candidate in matchers_decision.candidates]
    if _has_unlisted_look_alikes(matchers_decision):
        claims = review.overruled if later.decision.review else store.ledger.claims([later_id])[later_id]
        likeliest_first = sorted(claims, key=lambda claim: -claim.log_odds)
        ids += [claim.earlier for claim in likeliest_first[:MAX_LOOK_ALIKES]]
    ids += [candidate.report for candidate in later.decision.candidates]
    ids += filter(None, (confirmed_id, also))

    displaced_ids = [
        other_id
        for other_id, decision in decisions.items()
        if confirmed_id and decision.matched_report == confirmed_id
    ]
    return Case(
        later=later,
        review=review,
        choices=_choices(store, later_id, list(dict.fromkeys(ids)), also),
        matchers_decision=matchers_decision,
        displaced=next(iter(store.reports.get(displaced_ids).values()), None),
    )


def _decisions_without_review(store: Store, later: Record) -> dict[str, Decision]:
    """Work out what withdrawing the review would do to the report and its rivals. Nothing is stored."""
    timelines = store.links.link_versions().timelines
    withdrawn = {later.id: Review()}
    return revise(store.ledger, [later.id], pairs=[], timelines=timelines, new_reviews=withdrawn).decisions


def _has_unlisted_look_alikes(decision: Decision) -> bool:
    """Whether it is in doubt between so many earlier reports that those it lists are unlikely to be right."""
    listed_probability = sum(candidate.probability for candidate in decision.candidates)
    return decision.status == "ambiguous" and listed_probability < 0.5


def _choices(store: Store, later_id: str, earlier_ids: list[str], also: str | None) -> list[Choice]:
    """Leave out those that have expired, or that a person has given to another report."""
    records = store.reports.get(earlier_ids)
    scored = {pair.earlier for pair in store.ledger.incoming([later_id])[later_id] if pair.model}
    choices = []
    for earlier_id in filter(records.__contains__, earlier_ids):
        successor_id = store.reports.successor(earlier_id)
        matched_to = None
        if successor_id and successor_id != later_id:
            matched_to = store.reports.get([successor_id]).get(successor_id)
        is_taken = matched_to is not None and matched_to.decision.review == "confirmed"
        if not is_taken or earlier_id == also:
            choices.append(Choice(records[earlier_id], matched_to, has_evidence=earlier_id in scored))
    return choices

"""Recording a person's word on a report, and all that follows from it."""

from typing import Literal

from resight.association.claims import CERTAIN, Claim
from resight.association.reviews import Review
from resight.association.revision import Revision, revise
from resight.common.errors import InputError
from resight_service.storage import Store
from resight_service.storage.records import Record

Verdict = Literal["confirm", "reject", "withdraw"]


def review(store: Store, later: str, verdict: Verdict, candidate: str | None) -> None:
    def revised() -> Revision:
        """It runs again if anything is committed meanwhile, so what it checks still holds."""
        record, before = store.reports.require(later), store.ledger.reviews([later]).get(later, Review())
        if verdict == "confirm":
            claim = _confirmation(store, record, candidate)
            given = Review(confirmed=claim, rejected=tuple(sorted(set(before.rejected) - {claim.earlier})))
        elif verdict == "reject" and candidate:
            _candidate(store, record, candidate)
            confirmed = (
                None if before.confirmed and before.confirmed.earlier == candidate else before.confirmed
            )
            given = before.model_copy(
                update={"confirmed": confirmed, "rejected": tuple(sorted({*before.rejected, candidate}))}
            )
        else:
            given = Review(continues_none=True, rejected=before.rejected) if verdict == "reject" else Review()
        return revise(store.ledger, [later], [], store.links.link_versions().timelines, {later: given})

    store.ledger.transact(lambda transaction: store.ledger.put_revision(transaction, revised()))


def _candidate(store: Store, later: Record, candidate: str) -> Record:
    earlier = store.reports.require(candidate)
    if (earlier.camera, later.camera) not in store.site.links_by_key:
        raise InputError(f"there is no link from {earlier.camera!r} to {later.camera!r}")
    if earlier.time_us >= later.time_us:
        raise InputError(f"report {candidate!r} is not earlier than {later.id!r}")
    return earlier


def _confirmation(store: Store, later: Record, candidate: str | None) -> Claim:
    if not (candidate := candidate or later.decision.matched_report):
        raise InputError(f"report {later.id!r} has no match to confirm: name a 'candidate'")
    earlier = _candidate(store, later, candidate)
    for rival, word in store.ledger.reviews(
        store.ledger.claimants([candidate])[candidate] - {later.id}
    ).items():
        if word.confirmed:
            raise InputError(
                f"{candidate!r} is confirmed as going on to {rival!r}: withdraw that first", "conflict"
            )
    store.retention.spare([earlier, later])
    return Claim(
        candidate,
        later.id,
        (earlier.camera, later.camera),
        (later.time_us - earlier.time_us) / 1e6,
        CERTAIN,
        confirmed=True,
    )

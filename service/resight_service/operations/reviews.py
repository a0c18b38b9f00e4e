"""Recording a person's review of a report, and revising the decisions that follow from it."""

from dataclasses import dataclass
from typing import Literal

from resight.association.claims import CERTAIN, Claim
from resight.association.reviews import Review
from resight.association.revision import revise
from resight.common.errors import InputError
from resight.site import Site
from resight_service.operations.retention import Retention
from resight_service.storage import Transaction
from resight_service.storage.ledger import RedisLedger
from resight_service.storage.links import Links
from resight_service.storage.records import Record
from resight_service.storage.reports import Reports

Verdict = Literal["confirm", "reject", "withdraw"]


@dataclass(frozen=True, kw_only=True)
class Reviews:
    """The recorder of people's verdicts on matches."""

    site: Site
    ledger: RedisLedger
    links: Links
    reports: Reports
    retention: Retention

    def record(self, later_id: str, verdict: Verdict, candidate: str | None) -> None:
        def commit(transaction: Transaction) -> None:
            # This runs again if anything is committed meanwhile, so what it checks still holds.
            review = self._review_after(later_id, verdict, candidate)
            timelines = self.links.link_versions().timelines
            revision = revise(self.ledger, [later_id], [], timelines, {later_id: review})
            self.ledger.put_revision(transaction, revision)

        self.ledger.transact(commit)

    def _review_after(self, later_id: str, verdict: Verdict, candidate: str | None) -> Review:
        """Return the report's review as it is once the verdict is added."""
        later = self.reports.require(later_id)
        before = self.ledger.reviews([later_id]).get(later_id, Review())
        if verdict == "withdraw":
            return Review()
        if verdict == "confirm":
            claim = self._confirm(later, candidate)
            return Review(confirmed=claim, rejected=tuple(sorted(set(before.rejected) - {claim.earlier})))
        if not candidate:
            return Review(continues_none=True, rejected=before.rejected)

        self._require_candidate(later, candidate)
        confirmed = before.confirmed
        if confirmed and confirmed.earlier == candidate:
            confirmed = None
        rejected = tuple(sorted({*before.rejected, candidate}))
        return before.model_copy(update={"confirmed": confirmed, "rejected": rejected})

    def _require_candidate(self, later: Record, candidate: str) -> Record:
        earlier = self.reports.require(candidate)
        if (earlier.camera, later.camera) not in self.site.links_by_key:
            raise InputError(f"there is no link from {earlier.camera!r} to {later.camera!r}")
        if earlier.time_us >= later.time_us:
            raise InputError(f"report {candidate!r} is not earlier than {later.id!r}")
        return earlier

    def _confirm(self, later: Record, candidate: str | None) -> Claim:
        """Return a certain claim on the candidate, or else on the present match, and spare both reports."""
        candidate = candidate or later.decision.matched_report
        if not candidate:
            raise InputError(f"report {later.id!r} has no match to confirm: name a 'candidate'")
        earlier = self._require_candidate(later, candidate)
        rivals = self.ledger.claimants([candidate])[candidate] - {later.id}
        for rival, review in self.ledger.reviews(rivals).items():
            if review.confirmed:
                raise InputError(
                    f"{candidate!r} is confirmed as going on to {rival!r}: withdraw that first", "conflict"
                )
        self.retention.spare([earlier, later])
        return Claim(
            earlier=candidate,
            later=later.id,
            link=(earlier.camera, later.camera),
            travel_time_s=(later.time_us - earlier.time_us) / 1e6,
            log_odds=CERTAIN,
            confirmed=True,
        )

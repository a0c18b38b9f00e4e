"""Recording a person's review of a report, and revising the decisions that follow from it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal

from resight.association.claims import MAX_LOG_ODDS, Claim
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

    def record(
        self, later_id: str, verdict: Verdict, candidate: str | None, revision: int | None = None
    ) -> None:
        """Add a verdict to a report's review, and revise every decision that it affects.

        Without a `candidate`, "confirm" means the present match, and "reject" means every earlier report.
        With a `revision`, the verdict is refused unless the report's decision is still at that revision.
        """

        def add_verdict(later: Record, before: Review) -> Review:
            if verdict == "confirm":
                return self._confirm(later, before, candidate)
            if verdict == "reject":
                return self._reject(later, before, candidate)
            return Review()  # withdrawn

        self._change(later_id, add_verdict, revision)

    def replace(
        self,
        later_id: str,
        *,
        confirmed: str | None,
        rejected: Collection[str],
        rejected_all: bool,
        revision: int,
    ) -> None:
        """Put these verdicts in place of all that the report has, as an undo does."""

        def with_verdicts(later: Record, before: Review) -> Review:
            # The id of a report that has been deleted must not be stored again.
            still_stored = tuple(sorted(self.reports.get(rejected)))
            for newly_rejected in set(still_stored) - set(before.rejected):
                self.require_candidate(later, newly_rejected)
            review = Review(continues_none=rejected_all, rejected=still_stored)
            return self._confirm(later, review, confirmed) if confirmed else review

        self._change(later_id, with_verdicts, revision)

    def _change(
        self, later_id: str, change: Callable[[Record, Review], Review], revision: int | None
    ) -> None:
        def commit(transaction: Transaction) -> None:
            # This runs again if anything is committed meanwhile, so what it checks still holds.
            later = self.reports.require(later_id)
            if revision not in (None, later.revision):
                raise InputError(
                    f"the decision on {later_id!r} is at revision {later.revision}, not {revision}: "
                    "read it again",
                    "conflict",
                )
            before = self.ledger.reviews([later_id]).get(later_id, Review())
            after = change(later, before)
            timelines = self.links.link_versions().timelines
            revised = revise(
                self.ledger, [later_id], pairs=[], timelines=timelines, new_reviews={later_id: after}
            )
            ruled_on = None if after.says_same_as(before) else later_id
            self.ledger.put_revision(transaction, revised, ruled_on=ruled_on)

        self.ledger.transact(commit)

    def _confirm(self, later: Record, before: Review, candidate: str | None) -> Review:
        """Return the review with the candidate confirmed, and spare both reports from expiry."""
        candidate = candidate or later.decision.matched_report
        if not candidate:
            raise InputError(f"report {later.id!r} has no match to confirm: name a 'candidate'")
        earlier = self.require_candidate(later, candidate)
        self._require_no_other_confirmation(earlier, later)
        self.retention.spare([earlier, later])
        still_rejected = set(before.rejected) - {earlier.id}
        return Review(confirmed=_certain_claim(earlier, later), rejected=tuple(sorted(still_rejected)))

    def _reject(self, later: Record, before: Review, candidate: str | None) -> Review:
        """Return the review with the candidate rejected, or with no predecessor at all if none is named."""
        if not candidate:
            return Review(continues_none=True, rejected=before.rejected)
        self.require_candidate(later, candidate)
        confirmed = before.confirmed
        if confirmed and confirmed.earlier == candidate:
            confirmed = None
        rejected = tuple(sorted({*before.rejected, candidate}))
        return before.model_copy(update={"confirmed": confirmed, "rejected": rejected})

    def require_candidate(self, later: Record, candidate: str) -> Record:
        """Return the candidate's record, if it is earlier than the report and on a link to it."""
        earlier = self.reports.require(candidate)
        if (earlier.camera, later.camera) not in self.site.links_by_key:
            raise InputError(f"there is no link from {earlier.camera!r} to {later.camera!r}")
        for record in (earlier, later):
            if record.wrong_clock:
                raise InputError(f"report {record.id!r} was timed by a wrong clock, so it can have no match")
        if earlier.time_us >= later.time_us:
            raise InputError(f"report {candidate!r} is not earlier than {later.id!r}")
        return earlier

    def _require_no_other_confirmation(self, earlier: Record, later: Record) -> None:
        """Raise an InputError if the earlier report is already confirmed as the match of another."""
        rivals = self.ledger.claimants([earlier.id])[earlier.id] - {later.id}
        for rival, review in self.ledger.reviews(rivals).items():
            if review.confirmed:
                raise InputError(
                    f"{earlier.id!r} is confirmed as going on to {rival!r}: withdraw that first", "conflict"
                )


def _certain_claim(earlier: Record, later: Record) -> Claim:
    return Claim(
        earlier=earlier.id,
        later=later.id,
        link=(earlier.camera, later.camera),
        travel_time_s=(later.time_us - earlier.time_us) / 1e6,
        log_odds=MAX_LOG_ODDS,
        confirmed=True,
    )

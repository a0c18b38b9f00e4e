"""Drawing a sample of a link's decisions, recording a person's verdicts on it, and finishing it."""

import secrets
from collections.abc import Collection, Iterable, Sequence
from random import SystemRandom

from resight.analytics.validation import Item, SampleSize, Strata, Verdict, count_verdicts, draw_items
from resight.association.claims import Pair
from resight.common.errors import InputError
from resight.common.reports import Report
from resight.common.spans import Span
from resight.links.candidates import MAX_CANDIDATES
from resight.site import Link
from resight_service.operations.retention import Retention
from resight_service.storage import Store, Transaction
from resight_service.storage.records import Record
from resight_service.storage.validations import Validation

MAX_POPULATION = 50_000  # the newest reports of the period, from which a sample is drawn
CHUNK = 1000  # reports that are read at a time


class _StoredCandidates:
    """A `CandidateSource` of the reports that still have their crops and pair scores."""

    def __init__(self, store: Store, link: Link) -> None:
        self._store = store
        self._link = link
        self._reports: dict[str, Report] = {}

    def earlier_reports(self, since_us: int, until_us: int) -> Sequence[Report]:
        ids = self._store.reports.fresh_ids(self._link.from_camera, (since_us, until_us + 1), MAX_CANDIDATES)
        unread = self._store.reports.get(report_id for report_id in ids if report_id not in self._reports)
        self._reports |= {report_id: record.to_report() for report_id, record in unread.items()}
        return [self._reports[report_id] for report_id in ids if report_id in self._reports]

    def pairs(self, later: Report, earlier: Sequence[Report]) -> Sequence[Pair]:
        return self._store.link_data.pairs(self._link, [later.id])


class Validating:
    """The steps of a validation. Each commits in the ledger's transaction, so none can undo an erasure."""

    def __init__(self, store: Store, retention: Retention) -> None:
        self._store = store
        self._retention = retention

    def draw(self, link: Link, period: Span, size: SampleSize) -> Validation:
        store = self._store
        later = self._later_records(link, period)
        decisions = {record.id: record.decision for record in later}
        strata = Strata.of(link, (record.to_report() for record in later), decisions)
        population = strata.population(link)
        if not population:
            raise InputError(
                f"there is nothing to sample: in this period, {link.to_camera!r} has no report "
                "that is decided for this link and still has its crops"
            )
        items = draw_items(
            link=link,
            timeline=store.links.link_versions().timelines[link.key],
            strata=strata,
            decisions=decisions,
            source=_StoredCandidates(store, link),
            size=size,
            random=SystemRandom(),
        )
        validation = Validation(
            id=secrets.token_hex(6),
            population=population,
            created_ms=store.arrivals.now_ms(),
            item_count=len(items),
        )
        shown = {report_id for item in items for report_id in item.reports}

        def commit(transaction: Transaction) -> None:
            store.validations.put(transaction, validation, dict(enumerate(items, start=1)))

        store.ledger.transact(commit)
        # An erasure during the draw did not know of these items.
        if gone := shown - {record.id for record in self._records(shown)}:
            store.ledger.transact(
                lambda transaction: store.validations.delete_items_naming(transaction, gone)
            )
        return validation

    def judge(
        self,
        validation_id: str,
        number: int,
        verdict: Verdict,
        candidate: int | None,
        revision: int | None = None,
    ) -> None:
        """Store a verdict. With a `revision`, it is refused if the item has been judged since that one."""
        store = self._store

        def commit(transaction: Transaction) -> None:
            validation = self._require_unfinished(validation_id)
            if not 1 <= number <= validation.item_count:
                raise InputError(f"there is no item {number}: there are {validation.item_count}", "not_found")
            item = store.validations.items(validation_id).get(number)
            if item is None or not self.viewable([item]):
                if verdict == "unsure":  # which is how it counts anyway
                    return
                raise InputError(f"item {number} has lost its pictures, so it cannot be judged", "conflict")
            if revision not in (None, item.revision):
                raise InputError(
                    f"item {number} is at revision {item.revision}, not {revision}: read it again", "conflict"
                )
            if item.verdict is None:
                validation.judged_count += 1
            judged = item.judged(verdict, candidate)
            if judged.confirmed_pair:  # It is kept to train on, as a pair that a review confirms is.
                self._retention.spare(self._records(judged.confirmed_pair))
            store.validations.put(transaction, validation, {number: judged})

        store.ledger.transact(commit)

    def finish(self, validation_id: str) -> None:
        """Count the verdicts, which can then no longer change."""
        store = self._store

        def commit(transaction: Transaction) -> None:
            validation = self._require_unfinished(validation_id)
            stored = store.validations.items(validation_id)
            items = [stored.get(number) for number in range(1, validation.item_count + 1)]
            validation.accuracy = count_verdicts(validation.population, items)
            if validation.accuracy.unsure == validation.item_count:
                raise InputError("no item has been decided, so there is nothing to count", "conflict")
            store.validations.put(transaction, validation, {})

        store.ledger.transact(commit)

    def delete(self, validation_id: str) -> None:
        store = self._store
        store.validations.require(validation_id)
        store.ledger.transact(lambda transaction: store.validations.delete(transaction, validation_id))

    def viewable(self, items: Collection[Item]) -> dict[str, Record]:
        """Return the records of the items that can be judged: those whose reports all still have crops."""
        shown = {report_id for item in items for report_id in item.reports}
        kept = self._records(shown)
        crops = self._store.crops.existing(digest for record in kept for digest in record.crop_digests)
        records = {record.id: record for record in kept if crops.issuperset(record.crop_digests)}
        whole = [item for item in items if records.keys() >= set(item.reports)]
        return {report_id: records[report_id] for item in whole for report_id in item.reports}

    def _require_unfinished(self, validation_id: str) -> Validation:
        validation = self._store.validations.require(validation_id)
        if validation.accuracy:
            raise InputError("this validation is finished, so it cannot change: draw another", "conflict")
        return validation

    def _later_records(self, link: Link, period: Span) -> list[Record]:
        """Return the period's reports at the last camera, without any whose candidates have lost crops."""
        store = self._store
        since_us, until_us = period
        oldest_us = store.reports.oldest_us(link.from_camera)
        oldest_with_crops_us = store.ledger.oldest_candidate_us(link.from_camera)
        if oldest_with_crops_us is None:
            raise InputError(f"there is nothing to sample: {link.from_camera!r} has no report with crops")
        if oldest_us is not None and oldest_us < oldest_with_crops_us:
            _, longest_us = link.bound_us
            since_us = max(since_us, oldest_with_crops_us + longest_us)
        return self._records(store.reports.fresh_ids(link.to_camera, (since_us, until_us), MAX_POPULATION))

    def _records(self, ids: Iterable[str]) -> list[Record]:
        listed = list(ids)
        chunks = (listed[start : start + CHUNK] for start in range(0, len(listed), CHUNK))
        return [record for chunk in chunks for record in self._store.reports.get(chunk).values()]

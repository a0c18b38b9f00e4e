"""Deleting a report, or all of a camera's data, on request. A request that is stored is carried out."""

from collections.abc import Collection, Sequence
from threading import Event

from resight.association.assignment import Decision
from resight_service.operations.removal import Removal
from resight_service.operations.watches import Watches
from resight_service.operations.withdrawal import reviews_naming, revise_without, rewind_times
from resight_service.storage import Store, Transaction
from resight_service.storage.records import DecisionChanged, Deletion, WatchAlert
from resight_service.telemetry.clock import wall_time_us

CHUNK = 200  # reports at a time


class Erasure:
    """The eraser of data on request. It takes the whole `Store`, as a report leaves traces in most of it."""

    def __init__(self, store: Store, removal: Removal, watches: Watches) -> None:
        self._store = store
        self._requests = store.erasure_requests
        self._removal = removal
        self._watches = watches

    def delete_report(self, report_id: str) -> None:
        self._requests.request_report(report_id)
        self._erase([report_id], announce=True)
        self._purge_logs()

    def request_camera(self, camera: str) -> None:
        """Ask to delete all that has arrived from the camera so far. `finish_requests` does the work."""
        self._requests.request_camera(camera)

    def finish_requests(self, stop: Event) -> None:
        """Finish all that was asked for, whoever began it."""
        for report_id in self._requests.requested_reports():
            self._erase([report_id], announce=True)
        for camera, requested_ms in self._requests.requested_cameras().items():
            self._erase_camera(camera, requested_ms, stop)
        self._purge_logs()
        self._store.disk.rewrite_if_due()

    def _erase_camera(self, camera: str, requested_ms: float, stop: Event) -> None:
        store = self._store
        for ids in store.reports.ids_in_chunks(camera, CHUNK):
            if stop.is_set():
                return
            due = self._arrived_by(ids, requested_ms)
            if due:
                self._erase(due, announce=False)

        watched = self._watched_reports(camera, requested_ms)
        if watched:
            self._erase(watched, announce=False)

        store.history.delete_camera(camera)
        store.snapshots.delete(camera)
        store.picture_warnings.delete(camera)
        store.clocks.delete(camera)
        if not store.reports.counts([camera])[camera]:
            store.reports.forget_newest(camera)
        recordings = {recording.id for recording in store.site.cameras_of_kind("recording")}
        if camera not in recordings:  # a recording would play again
            store.cameras.delete_watched(camera)
        with self._requests.finishing_camera(requested_ms) as transaction:
            for validation in store.validations.newest_first():
                if camera in validation.population.link and validation.created_ms <= requested_ms:
                    store.validations.delete(transaction, validation.id)
            store.events.publish(transaction, Deletion(camera=camera, wall_time_us=wall_time_us()))
            store.disk.ask_for_rewrite(transaction)

    def _watched_reports(self, camera: str, requested_ms: float) -> list[str]:
        """Return the camera's reports that had been put on the watchlist. A watch can outlive its report."""
        store = self._store
        changes = (event.change for event in store.events.since(0, naming=[camera]))
        watches = [change.watch for change in changes if isinstance(change, WatchAlert)]
        due = {
            watch.report
            for watch in watches + store.watchlist.all()
            if watch.report and watch.camera == camera and watch.created_us <= 1000 * requested_ms
        }
        return sorted(due - store.reports.get(due).keys())  # one that exists has arrived since

    def _arrived_by(self, ids: Sequence[str], requested_ms: float) -> list[str]:
        """Return those of the reports that had arrived when the erasure was asked for."""
        arrived_ms = self._store.arrivals.times_ms(ids)
        spared = self._store.arrivals.spared(ids)  # their arrival may have been postponed, so they all count
        return [
            report_id
            for report_id in ids
            if report_id in spared or (arrived_ms[report_id] or 0) <= requested_ms
        ]

    def _erase(self, ids: Sequence[str], announce: bool) -> None:
        """Delete the reports, and revise the decisions and reviews that rested on them."""
        store = self._store
        ledger = store.ledger
        gone = set(ids)
        reviewed = reviews_naming(store, gone)

        def erase(transaction: Transaction) -> None:
            records = store.reports.get(ids).values()
            self._removal.drop_appearance(records)
            rewind_times(store, transaction, records)
            revision = revise_without(store, transaction, gone, reviewed)
            partners = ledger.drop_from_partners(transaction, records)
            store.catalogue.taint(transaction, gone | partners)
            store.history.delete_reports(transaction, store.reports.get([*ids, *revision.decisions]).values())
            self._requests.add_tombstones(transaction, ids)
            self._removal.drop_reports(transaction, ids, records)
            store.validations.delete_items_naming(transaction, gone)
            self._requests.mark_erased(transaction, ids)
            if announce:
                cameras = {watch.report: watch.camera or "" for watch in self._watches.made_from(gone)}
                cameras.update((record.id, record.camera) for record in records)
                for report_id, camera in cameras.items():
                    deletion = Deletion(camera=camera, report=report_id, wall_time_us=wall_time_us())
                    store.events.publish(transaction, deletion)

        ledger.transact(erase)

    def _purge_logs(self) -> None:
        """Delete the watches, alerts, events and dead letters that name an erased report.

        Another report whose event named it gets a new event, which does not.
        """
        store = self._store
        gone = self._requests.erased_reports()
        if not gone:
            return
        self._watches.erase(gone)  # first, so that none of them can raise another event
        event_numbers = []
        previous_decisions = {}
        for number, change in store.events.since(0, naming=gone):
            if isinstance(change, DecisionChanged) and not gone.isdisjoint(_reports_named(change)):
                event_numbers.append(number)
                previous_decisions[change.record.id] = _decision_without(gone, change.previous)
            elif isinstance(change, WatchAlert) and (change.record.id in gone or change.watch.report in gone):
                event_numbers.append(number)
        store.dead_letters.delete(gone)

        def replace_events(transaction: Transaction) -> None:
            if self._requests.is_any_erased(gone):  # otherwise another process has done it
                for record in store.reports.get(previous_decisions).values():
                    change = DecisionChanged(
                        record=record, previous=previous_decisions[record.id], wall_time_us=wall_time_us()
                    )
                    store.events.publish(transaction, change)
            if event_numbers:
                store.events.delete(transaction, event_numbers)
            self._requests.forget_erased(transaction, gone)
            store.disk.ask_for_rewrite(transaction)

        store.ledger.transact(replace_events)


def _decision_without(gone: Collection[str], decision: Decision) -> Decision:
    candidates = tuple(candidate for candidate in decision.candidates if candidate.report not in gone)
    changes: dict[str, object] = {"candidates": candidates}
    if decision.matched_report in gone:
        changes |= {"matched_report": None, "travel_time_s": None}
    return decision.model_copy(update=changes)


def _reports_named(change: DecisionChanged) -> set[str]:
    candidates = *change.record.decision.candidates, *change.previous.candidates
    return {change.record.id, *(candidate.report for candidate in candidates)}

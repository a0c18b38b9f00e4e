"""Expiry: first a report's crops and pair scores, then the report, and last its row in the archive."""

from collections.abc import Collection
from functools import partial

from resight_service.operations.eviction import Eviction
from resight_service.operations.removal import Removal
from resight_service.operations.watches import Watches
from resight_service.storage import Store, Transaction
from resight_service.storage.records import Record

CHUNK = 200  # reports at a time
MIN_REWRITE_S = 60
MIN_TOMBSTONE_LIFETIME_S = 30 * 86_400
END_OF_TIME_US = 2**62


class Retention:
    """The site's retention periods at work. It takes the whole `Store`, as nearly all data expires."""

    def __init__(self, store: Store, removal: Removal, eviction: Eviction, watches: Watches) -> None:
        self._store = store
        self._removal = removal
        self._eviction = eviction
        self._watches = watches
        self._periods = store.site.retention

    def sweep(self) -> bool:
        """Remove some of what is due, and return whether there may be more."""
        store = self._store
        periods = self._periods
        self._eviction.evict_if_tight()

        now_ms = store.arrivals.now_ms()
        stale = store.arrivals.fresh_until(now_ms - 1000 * periods.crops_s, CHUNK)
        self._removal.retire(stale)
        expired_count = self._expire_reports(now_ms - 1000 * periods.reports_s)
        store.history.expire(now_ms - 1000 * periods.statistics_s)
        store.events.expire(round(1000 * now_ms - 1e6 * periods.reports_s))
        self._trim_events()
        store.dead_letters.expire(now_ms - 1000 * periods.reports_s)
        store.audit.expire(now_ms - 1000 * periods.audit_s)
        store.watch_alerts.expire(round(1000 * now_ms - 1e6 * periods.reports_s))
        self._watches.expire(1000 * now_ms)
        return len(stale) == CHUNK or expired_count == CHUNK

    def tidy(self) -> None:
        """Remove what grows too slowly to need a look in every sweep."""
        store = self._store
        now_ms = store.arrivals.now_ms()
        store.to_build.forget_gone_workers()
        store.to_match.forget_gone_workers()
        self._forget_link_versions()
        self._expire_validations(now_ms)
        tombstone_lifetime_s = max(self._periods.reports_s, MIN_TOMBSTONE_LIFETIME_S)
        store.erasure_requests.expire_tombstones(now_ms - 1000 * tombstone_lifetime_s)
        store.disk.ask_every(max(self._periods.crops_s, MIN_REWRITE_S))
        self._forget_watched_spans(round(1000 * now_ms - 1e6 * self._periods.statistics_s))

    def _trim_events(self) -> None:
        """Limit the number of events. Those that an output still needs stay, unless memory is tight."""
        store = self._store
        if not store.events.has_excess():
            return
        places = store.outputs.places(output.name for output in store.site.outputs)
        needed_after = min((place.after for place in places.values()), default=None)
        store.events.trim(None if store.memory.is_tight() else needed_after)

    def spare(self, records: Collection[Record]) -> None:
        """Keep confirmed reports for the site's `confirmed` period, and their crops as long, to train on."""
        store = self._store
        periods = self._periods
        ids = [record.id for record in records]
        lifetime_s = max(periods.confirmed_s or 0, periods.reports_s)
        store.crops.keep((digest for record in records for digest in record.crop_digests), lifetime_s)
        store.arrivals.spare(ids)
        if lifetime_s > periods.reports_s:
            store.arrivals.postpone(ids, store.arrivals.now_ms() + 1000 * (lifetime_s - periods.reports_s))

    def _expire_reports(self, until_ms: float) -> int:
        """Move some of the reports that had arrived by then to the archive, and return how many were due."""
        store = self._store

        def move_to_archive(transaction: Transaction) -> None:
            arrived_ms = store.arrivals.until(until_ms, CHUNK)
            if not arrived_ms:  # another builder has done it
                return
            records = store.reports.get(arrived_ms).values()
            self._removal.drop_appearance(records)
            counted = [record for record in records if not record.wrong_clock]
            store.history.archive(transaction, counted, arrived_ms)
            self._removal.drop_reports(transaction, list(arrived_ms), records)

        due = store.arrivals.until(until_ms, CHUNK)
        if due:
            store.ledger.transact(move_to_archive)
        return len(due)

    def _expire_validations(self, now_ms: int) -> None:
        """Drop a validation's items when their reports have gone, and its figures with the statistics."""
        store = self._store
        periods = self._periods
        items_s = max(periods.confirmed_s or 0, periods.reports_s)
        for validation in store.validations.newest_first():
            age_s = (now_ms - validation.created_ms) / 1000
            lifetime_s = max(periods.statistics_s, items_s) if validation.accuracy else periods.reports_s
            if age_s > lifetime_s:
                store.ledger.transact(partial(store.validations.delete, validation_id=validation.id))
            elif age_s > items_s:
                store.validations.delete_items(validation.id)

    def _forget_link_versions(self) -> None:
        """Drop the versions and models that apply to no report that is kept."""
        store = self._store
        for link in store.site.links:
            oldest_us = store.reports.oldest_us(link.to_camera)
            _, longest_us = link.bound_us
            scored_us = store.ledger.oldest_candidate_us(link.to_camera)
            store.links.forget_before(
                link,
                END_OF_TIME_US if oldest_us is None else oldest_us - longest_us,
                END_OF_TIME_US if scored_us is None else scored_us - longest_us,
            )
        store.links.drop_unused_models()

    def _forget_watched_spans(self, before_us: int) -> None:
        """Drop the spans that ended before this time, and before all of their camera's statistics."""
        store = self._store
        for camera in store.site.cameras:
            if camera.kind == "recording":  # its spans say what has been played, and do not grow
                continue
            extent = store.history.extent([camera.id], watched_too=False)
            first_report_us = extent[0] if extent else END_OF_TIME_US
            store.cameras.expire_watched(camera.id, min(first_report_us, before_us))

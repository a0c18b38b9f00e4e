"""Deciding when reports move to the blob store, and when their segments are merged or dropped."""

import time
from collections.abc import Mapping

from resight_service.storage import Store
from resight_service.storage.records import Record
from resight_service.storage.segment_writer import MAX_REPORTS, SegmentWriter

MOVED_AT_ONCE = 10_000  # reports; the more, the fewer segments each camera is spread over
MIN_GATHERING_S = 1
MAX_GATHERING_S = 45  # for which a report that is due waits for others to share its segment
MAX_MERGED_SPAN_S = 3600  # of arrivals in one merged segment
SEGMENTS_AT_ONCE = 200
STRAYS_INTERVAL_S = 60  # a server may still store a segment whose mover has died, or has given up on it


class Moving:
    """The mover's work on segments. Each step does a little, and returns whether there may be more."""

    def __init__(self, store: Store, segments: SegmentWriter) -> None:
        self._store = store
        self._segments = segments
        self._strays_sought_s = -float("inf")
        self.steps = [
            self.drop_expired,
            segments.delete_unused,
            self.repack_stale,
            self.move_due,
            self.merge_small,
            self.find_strays,
            self.resume_deferred,
        ]

    def move_due(self) -> bool:
        """Move the reports that are decided, and that no report which is on time can still need."""
        store = self._store
        now_ms = store.arrivals.now_ms()
        stays_ms = self._stays_ms()
        shortest_ms = min(stays_ms.values())
        gathering_ms = min(max(shortest_ms, 1000 * MIN_GATHERING_S), 1000 * MAX_GATHERING_S)
        if not store.arrivals.to_move(now_ms - shortest_ms - gathering_ms, limit=1):
            return False

        listed = store.arrivals.to_move(now_ms - shortest_ms, MOVED_AT_ONCE)
        records = store.reports.get(listed)
        store.arrivals.cancel_moves(listed.keys() - records.keys())
        due_ms = self._due_times_ms(records, stays_ms, now_ms)
        store.arrivals.postpone_moves({id: ms - shortest_ms for id, ms in due_ms.items() if ms > now_ms})

        due = [record for record in records.values() if due_ms[record.id] <= now_ms]
        due.sort(key=lambda record: record.camera)
        for start in range(0, len(due), MAX_REPORTS):
            batch = due[start : start + MAX_REPORTS]
            self._segments.pack(ids=[record.id for record in batch])
            store.templates.delete(digest for record in batch for digest in record.crop_digests)
        return len(listed) == MOVED_AT_ONCE

    def repack_stale(self) -> bool:
        segment = self._store.catalogue.any_stale()
        if segment:
            self._segments.pack(segments=[segment])
        return bool(segment)

    def merge_small(self) -> bool:
        """Merge the oldest small segments, so that a quiet site does not keep thousands."""
        catalogue = self._store.catalogue
        span_ms = 1000 * min(MAX_MERGED_SPAN_S, self._store.site.retention.crops_s / 4)
        oldest = catalogue.oldest_small(self._store.arrivals.now_ms() - 2 * span_ms, limit=1)
        if not oldest:
            return False
        neighbours = catalogue.oldest_small(min(oldest.values()) + span_ms, SEGMENTS_AT_ONCE)
        group = []
        report_count = 0
        for segment, reports in catalogue.reports_of(neighbours).items():
            report_count += len(reports)
            if report_count <= MAX_REPORTS:
                group.append(segment)
        if len(group) == 1:
            catalogue.leave_unmerged(group[0])
        else:
            self._segments.pack(segments=group, is_merge=True)
        return True

    def drop_expired(self) -> bool:
        """Drop the segments whose reports have all expired. Confirmed crops go on in a new one."""
        store = self._store
        until_ms = store.arrivals.now_ms() - 1000 * store.site.retention.crops_s
        oldest_fresh_ms = min(store.arrivals.oldest_fresh(skip=0, limit=1).values(), default=until_ms + 1)
        expired = store.catalogue.oldest(min(until_ms, oldest_fresh_ms - 1), SEGMENTS_AT_ONCE)
        reports = store.catalogue.reports_of(expired)
        with_spared = [segment for segment in reports if store.arrivals.with_crops(reports[segment])]
        if expired:
            store.catalogue.unlist(reports.keys() - with_spared)  # first, as this needs no room
        for segment in with_spared:
            self._segments.pack(segments=[segment])
        return len(expired) == SEGMENTS_AT_ONCE

    def find_strays(self) -> bool:
        if time.monotonic() - self._strays_sought_s > STRAYS_INTERVAL_S:
            self._segments.find_strays()
            self._strays_sought_s = time.monotonic()
        return False

    def resume_deferred(self) -> bool:
        self._store.deferred.resume()
        return False

    def _stays_ms(self) -> dict[str, float]:
        """Return how long each camera's reports stay in Redis: its longest window, and the lateness."""
        site = self._store.site
        timelines = self._store.links.link_versions().timelines
        stays_ms = {}
        for camera in site.cameras_by_id:
            links = (*site.links_from(camera), *site.links_to(camera))
            longest_us = max((timelines[link.key].versions[-1].window_us[1] for link in links), default=0)
            stays_ms[camera] = longest_us / 1000 + 1000 * site.lateness_s
        return stays_ms

    def _due_times_ms(
        self, records: Mapping[str, Record], stays_ms: Mapping[str, float], now_ms: float
    ) -> dict[str, float]:
        """Return when each report may move. One that waits for its decision is looked at again later."""
        arrived_ms = self._store.arrivals.fresh_times_ms(records)
        due_ms = {}
        for record in records.values():
            if record.decision.status == "pending":
                due_ms[record.id] = now_ms + 1
            else:
                due_ms[record.id] = arrived_ms.get(record.id, 0) + stays_ms.get(record.camera, 0)
        return due_ms

"""Packing reports into a segment, in steps of which any may be the last before a crash."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from resight_service.storage.arrivals import Arrivals
from resight_service.storage.blobs import BlobStoreError
from resight_service.storage.connection import Connections
from resight_service.storage.owned_blobs import OwnedBlobs
from resight_service.storage.records import Record
from resight_service.storage.reports import Reports
from resight_service.storage.segments.catalogue import Catalogue
from resight_service.storage.segments.packing import FOLDER, blob_key, new_segment_id, pack
from resight_service.storage.segments.parts import Part, replace_with_pointers

MAX_REPORTS = 500  # in a segment
DELETED_AT_ONCE = 100
DELETE_AFTER_S = 3  # once unlisted, so that the reads under way can end


class Movable(Protocol):
    """A store whose values can move to a segment."""

    def parts(self, records: Sequence[Record]) -> list[Part]:
        """Return all that it has of the reports, whether that is in Redis or in another segment."""


@dataclass(frozen=True, kw_only=True)
class SegmentWriter:
    """The writer and deleter of segments. Its caller decides which, and when."""

    arrivals: Arrivals
    blobs: OwnedBlobs
    catalogue: Catalogue
    connections: Connections
    reports: Reports
    stores: Sequence[Movable]

    def pack(self, ids: Collection[str] = (), segments: Collection[str] = (), is_merge: bool = False) -> None:
        """Put these reports, and what is still kept of these segments, in one new segment.

        If a part changes meanwhile, the new segment and the old ones stay stale, to be packed again.
        """
        all_ids, replaced = self._with_their_segments(ids, segments)
        kept_ids = self.arrivals.with_crops(all_ids)
        self.arrivals.cancel_moves(all_ids - kept_ids)
        if not kept_ids:
            self.catalogue.unlist(replaced)
            return

        segment = new_segment_id()
        arrived_ms = max(self.arrivals.fresh_times_ms(kept_ids).values(), default=self.arrivals.now_ms())
        is_small = not is_merge and len(kept_ids) < MAX_REPORTS / 2
        self.catalogue.begin(segment, sorted(kept_ids), arrived_ms, is_small)

        # In this order, what a link or a search reads together lies together.
        records = sorted(self.reports.get(kept_ids).values(), key=lambda one: (one.camera, one.time_us))
        try:
            parts = [part for store in self.stores for part in store.parts(records)]
            content, pointers = pack(segment, (part.content for part in parts))
            self.blobs.put(blob_key(segment), content)
        except BlobStoreError:
            self.catalogue.unlist([segment])
            raise
        if replace_with_pointers(self.connections, parts, pointers):
            self.catalogue.finish(segment, replaced)

    def delete_unused(self) -> bool:
        """Delete some blobs of unlisted segments, and return whether there may be more."""
        unused = self.catalogue.unused(DELETE_AFTER_S, DELETED_AT_ONCE)
        if not unused or self.blobs.is_being_backed_up():
            return False
        self.catalogue.announce_deletion(unused)
        self.blobs.delete(map(blob_key, unused))
        self.catalogue.forget(unused)
        return len(unused) == DELETED_AT_ONCE

    def find_strays(self) -> None:
        """Hand over for deletion the blobs that no segment is listed for, as a crash or a restore leaves."""
        self.blobs.delete_drafts()
        stored = {key.removeprefix(f"{FOLDER}/") for key in self.blobs.sizes(FOLDER)}
        self.catalogue.unlist(stored - self.catalogue.listed())  # read last, as a segment is listed first

    def _with_their_segments(
        self, ids: Collection[str], segments: Collection[str]
    ) -> tuple[set[str], set[str]]:
        """Add every segment that has one of the reports, and all of its reports, so that none is split."""
        all_ids = set(ids)
        all_segments: set[str] = set()
        added = set(segments) | self.catalogue.segments_of(all_ids)
        while added:
            all_segments |= added
            all_ids.update(*self.catalogue.reports_of(added).values())
            added = self.catalogue.segments_of(all_ids) - all_segments
        return all_ids, all_segments

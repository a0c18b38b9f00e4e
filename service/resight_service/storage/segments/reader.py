"""Following pointers to the values that have moved."""

import logging
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from resight_service.storage.blobs import BlobStore, BlobStoreError, ByteRange
from resight_service.storage.segments.catalogue import Catalogue
from resight_service.storage.segments.packing import blob_key, is_pointer, parse_pointers, segment_of

log = logging.getLogger(__name__)

REQUESTS_AT_ONCE = 16  # to a server
MAX_GAP_BYTES = 16_384  # between two values that are read as one range

Name = TypeVar("Name")


class SegmentReader:
    """The reader of values that may be in Redis or in a segment."""

    def __init__(self, blobs: BlobStore | None, catalogue: Catalogue) -> None:
        self._blobs = blobs
        self._catalogue = catalogue

    def resolve(self, stored: Mapping[Name, bytes | None]) -> dict[Name, bytes | None]:
        """Return the values, with each pointer replaced by what it points to, or by None if that is lost."""
        return dict(zip(stored, self.resolve_list(list(stored.values())), strict=True))

    def resolve_list(self, stored: Sequence[bytes | None]) -> list[bytes | None]:
        values = list(stored)
        moved = {place: value for place, value in enumerate(stored) if value and is_pointer(value)}
        if not moved:
            return values

        # Arrays keep this quick for a search, which follows a pointer for every report.
        pointers = parse_pointers(list(moved.values()))
        order = np.lexsort([pointers["start"], pointers["segment"]])
        _, first_of_each = np.unique(pointers["segment"][order], return_index=True)
        contents = self._read_segments(np.split(pointers[order], first_of_each[1:]))
        places = np.array(list(moved))[order].tolist()
        for place, content in zip(places, chain.from_iterable(contents), strict=True):
            values[place] = content or None
        return values

    def _read_segments(self, groups: Sequence[NDArray[np.void]]) -> list[list[bytes | None]]:
        if len(groups) > 1 and self._blobs and not self._blobs.folder:
            with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
                return list(pool.map(self._read_segment, groups))
        return [self._read_segment(pointers) for pointers in groups]

    def _read_segment(self, pointers: NDArray[np.void]) -> list[bytes | None]:
        """Return what some pointers into one segment point to. They are in the order of their starts."""
        if not self._blobs:
            raise BlobStoreError("part of this site's data is in storage, but its file has no [storage]")
        segment = segment_of(pointers[0])
        parts = _read_parts(self._blobs, blob_key(segment), pointers)
        if parts is None and self._catalogue.was_just_deleted(segment):
            raise BlobStoreError("the data has just moved within the storage; try again")

        contents: list[bytes | None] = [None] * len(pointers)
        if parts is not None:
            checked = zip(parts, pointers["checksum"].tolist(), strict=True)
            contents = [part if zlib.crc32(part) == checksum else None for part, checksum in checked]
        if None in contents and self._catalogue.mark_damaged(segment):
            log.error("%s is missing or damaged in %s", blob_key(segment), self._blobs.location)
        return contents


def _read_parts(blobs: BlobStore, key: str, pointers: NDArray[np.void]) -> list[bytes] | None:
    """Read values that lie near each other as one range, and cut them out of it."""
    starts = pointers["start"].astype(np.int64)
    ends = starts + pointers["length"]
    breaks = np.flatnonzero(starts[1:] - ends[:-1] > MAX_GAP_BYTES) + 1
    runs = list(zip(np.split(starts, breaks), np.split(ends, breaks), strict=True))
    # Each range begins a byte early, as S3 refuses an empty one. A segment's header leaves room for that.
    ranges = [ByteRange(int(run[0]) - 1, int(run_ends.max() - run[0]) + 1) for run, run_ends in runs]
    blocks = blobs.get_ranges(key, ranges)
    if blocks is None:
        return None
    parts = []
    for block, (offset, _), (run_starts, run_ends) in zip(blocks, ranges, runs, strict=True):
        bounds = zip((run_starts - offset).tolist(), (run_ends - offset).tolist(), strict=True)
        parts += [block[start:end] for start, end in bounds]
    return parts

"""Following pointers to the values that have moved."""

import logging
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from resight_service.storage.blobs import BlobStore, BlobStoreError, ByteRange
from resight_service.storage.segments.catalogue import Catalogue
from resight_service.storage.segments.packing import Pointer, blob_key, parse_pointer

log = logging.getLogger(__name__)

REQUESTS_AT_ONCE = 16  # to a server

Name = TypeVar("Name")


class SegmentReader:
    """The reader of values that may be in Redis or in a segment."""

    def __init__(self, blobs: BlobStore | None, catalogue: Catalogue) -> None:
        self._blobs = blobs
        self._catalogue = catalogue

    def resolve(self, stored: Mapping[Name, bytes | None]) -> dict[Name, bytes | None]:
        """Return the values, with each pointer replaced by what it points to, or by None if that is lost."""
        values = dict(stored)
        wanted: dict[str, dict[Name, Pointer]] = defaultdict(dict)
        for name, value in stored.items():
            if pointer := parse_pointer(value):
                values[name] = None
                if pointer.length:
                    wanted[pointer.segment][name] = pointer

        pointer_lists = [list(pointers.values()) for pointers in wanted.values()]
        for pointers, contents in zip(wanted.values(), self._read_segments(pointer_lists), strict=True):
            values.update(zip(pointers, contents, strict=True))
        return values

    def _read_segments(self, pointer_lists: Sequence[Sequence[Pointer]]) -> list[list[bytes | None]]:
        if len(pointer_lists) > 1 and self._blobs and not self._blobs.folder:
            with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
                return list(pool.map(self._read_segment, pointer_lists))
        return [self._read_segment(pointers) for pointers in pointer_lists]

    def _read_segment(self, pointers: Sequence[Pointer]) -> list[bytes | None]:
        if not self._blobs:
            raise BlobStoreError("part of this site's data is in storage, but its file has no [storage]")
        segment = pointers[0].segment
        ranges = [ByteRange(pointer.start, pointer.length) for pointer in pointers]
        parts = self._blobs.get_ranges(blob_key(segment), ranges)
        if parts is None and self._catalogue.was_just_deleted(segment):
            raise BlobStoreError("the data has just moved within the storage; try again")

        contents: list[bytes | None] = [None] * len(pointers)
        for index, part in enumerate(parts or []):
            if zlib.crc32(part) == pointers[index].checksum:
                contents[index] = part
        if None in contents and self._catalogue.mark_damaged(segment):
            log.error("%s is missing or damaged in %s", blob_key(segment), self._blobs.location)
        return contents

"""Putting together the rows of a span, from the files and from Redis."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np

from resight.analytics.passes import Passes
from resight.common.spans import Span, merge_spans
from resight.common.times import HOUR_US
from resight.site import Site
from resight_service.storage.blobs import BlobStore, BlobStoreError
from resight_service.storage.client import Client
from resight_service.storage.history import parquet
from resight_service.storage.history.catalogue import Catalogue, Day, day_bounds, day_span
from resight_service.storage.history.in_redis import Piece, RedisRows
from resight_service.storage.history.marks import hour_span
from resight_service.storage.history.rows import KEPT, Names, Rows, to_passes
from resight_service.storage.keys import Keys

ATTEMPTS = 5  # at a day whose files are being replaced
LISTED = "listed"  # the field of the history's state that is 1 once all of Redis's hours have been marked

RowsByCamera = list[tuple[str, Rows]]


def read_file(
    blobs: BlobStore | None, day: Day, cameras: Collection[str], span: Span, names: Names
) -> dict[str, Rows]:
    """Return the rows of some cameras that share a file, less those that have been deleted on request."""
    (file,) = {day.parts[camera].file for camera in cameras}
    if blobs is None:
        raise BlobStoreError("that history has moved to a storage, which the site file no longer names")
    content = blobs.get(file)
    if content is None:
        raise BlobStoreError(f"the storage {blobs.location} has lost {file}: copy it back from a backup")
    rows_by_camera = parquet.decode(file, content, cameras, span, names)
    return {
        camera: day.parts[camera].without_erased(camera, rows, names)
        for camera, rows in rows_by_camera.items()
    }


def outside_marks(rows: Rows, marked_hours: Collection[int]) -> Rows:
    """Return a file's rows without its copies of the marked hours, for which Redis has the truth."""
    if not marked_hours:
        return rows
    is_marked = np.isin(rows["time_us"] // HOUR_US, list(marked_hours))
    return rows.compress((rows["retained_from_s"] != KEPT) | ~is_marked)


def marked_pieces(day: Day, cameras: Iterable[str], span: Span) -> list[Piece]:
    return [
        Piece(camera, (max(start_us, span[0]), min(end_us, span[1])))
        for camera in cameras
        for start_us, end_us in merge_spans(map(hour_span, day.marks.get(camera, ())))
        if start_us < span[1] and span[0] < end_us
    ]


class Reader:
    """The reader of one query's rows. With `prefers_redis` it opens no file that it can do without."""

    def __init__(
        self, client: Client, keys: Keys, site: Site, blobs: BlobStore | None, prefers_redis: bool
    ) -> None:
        self._client = client
        self._keys = keys
        self._blobs = blobs
        self._prefers_redis = prefers_redis
        self._names = Names()
        self._catalogue = Catalogue(client, keys)
        self._redis = RedisRows(client, keys, site, self._names)

    def read(self, cameras: Collection[str], span: Span) -> Passes:
        pieces_by_camera: dict[str, list[Rows]] = {camera: [] for camera in cameras}
        for camera, rows in self._read_all(cameras, span) if cameras and span[0] < span[1] else ():
            pieces_by_camera[camera].append(rows)
        return to_passes(pieces_by_camera, self._names)

    def _read_all(self, cameras: Collection[str], span: Span) -> RowsByCamera:
        if not self._has_files():
            found = list(self._redis.read([Piece(camera, span) for camera in cameras]))
            if not self._has_files():
                return found

        transaction = self._client.pipeline()
        transaction.zrangebyscore(self._keys.history_days, *day_bounds(span))
        transaction.zrangebyscore(self._keys.history_marked_days, *day_bounds(span))
        found = []
        for day in sorted({int(day) for days in transaction.execute() for day in days}):
            start_us, end_us = day_span(day)
            found += self._read_day(day, cameras, (max(start_us, span[0]), min(end_us, span[1])))
        return found

    def _has_files(self) -> bool:
        return bool(self._client.hget(self._keys.history_state, LISTED) == b"1")

    def _read_day(self, number: int, cameras: Collection[str], span: Span) -> RowsByCamera:
        """Read file by file. If one is replaced meanwhile, rows may have left Redis, so read those again."""
        found = []
        for _ in range(ATTEMPTS):
            day = self._catalogue.read(number, cameras)
            cameras_by_file = defaultdict(list)
            for camera in cameras:
                cameras_by_file[day.parts[camera].file if camera in day.parts else None].append(camera)
            replaced = []
            for file, file_cameras in cameras_by_file.items():
                try:
                    rows = self._read_cameras(day, file_cameras, span)
                except BlobStoreError:
                    if self._are_still_in(file, number, file_cameras):
                        raise
                    rows = None
                if rows is not None and self._are_still_in(file, number, file_cameras):
                    found += rows
                else:
                    replaced += file_cameras
            if not replaced:
                return found
            cameras = replaced
        raise BlobStoreError("the history's files are being rewritten; try again")

    def _are_still_in(self, file: str | None, day: int, cameras: list[str]) -> bool:
        files = [part.file for part in self._catalogue.parts(day, cameras).values()]
        return files == ([file] * len(cameras) if file else [])

    def _read_cameras(self, day: Day, cameras: list[str], span: Span) -> RowsByCamera:
        """Read cameras that share a file, or that have none."""
        if cameras[0] not in day.parts:
            return list(self._redis.read(marked_pieces(day, cameras, span)))

        needs_file = any(day.parts[camera].count_expired(span) for camera in cameras)
        if needs_file or not self._prefers_redis:
            try:
                in_file = read_file(self._blobs, day, cameras, span, self._names)
            except BlobStoreError:
                if needs_file:
                    raise
                self._prefers_redis = True  # so as not to wait for the storage again
            else:
                found = [
                    (camera, outside_marks(rows, day.marks.get(camera, ())))
                    for camera, rows in in_file.items()
                ]
                return [*found, *self._redis.read(marked_pieces(day, cameras, span))]
        return list(self._redis.read([Piece(camera, span) for camera in cameras]))

"""Writing the history's files.

A job puts new files, lists them in the catalogue in one step with the removal of their rows from Redis's
archive, and then deletes the files that they replace. So a kill at any point leaves at most a stray file.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from resight.common.times import HOUR_US
from resight.site import Site
from resight_service.storage.archive import Archive
from resight_service.storage.blobs import BlobStoreError
from resight_service.storage.client import Client
from resight_service.storage.history import parquet
from resight_service.storage.history.catalogue import (
    Catalogue,
    Command,
    Day,
    Entry,
    Part,
    day_span,
    new_file,
)
from resight_service.storage.history.in_redis import RedisRows
from resight_service.storage.history.listing import forget_day_if_unmarked, mark_all_once
from resight_service.storage.history.marks import new_stamp, numbered
from resight_service.storage.history.reader import marked_pieces, outside_marks, read_file
from resight_service.storage.history.rows import KEPT, Names, Rows, in_order
from resight_service.storage.history.schedule import SETTLED_MS, Job, Schedule, quiet_ms
from resight_service.storage.history.strays import Strays
from resight_service.storage.keys import CameraHour, Keys
from resight_service.storage.owned_blobs import OwnedBlobs

FILE_ROWS = 250_000  # about the most in a file; one with under half as many is merged with the next
JOB_FILES = 2  # a job holds about this many files' worth of rows in memory
WAIT_PER_ROW_MS = 0.1  # after a failed put, so that reading the same rows again does not slow matching


class Writer:
    """The keeper of the history's files. Several may run at once, but only one at a time gets anywhere."""

    def __init__(self, client: Client, keys: Keys, site: Site, blobs: OwnedBlobs) -> None:
        self._client = client
        self._keys = keys
        self._site = site
        self._blobs = blobs
        self._archive = Archive(client, keys)
        self._catalogue = Catalogue(client, keys)
        self._schedule = Schedule(client, keys, self._catalogue, site.retention.statistics_s)
        self._strays = Strays(client, keys, self._catalogue, blobs)
        self._failure = ""
        self._retry_ms = -math.inf

    def step(self, now_ms: float) -> bool:
        """Do one job, and return whether there may be more."""
        if self._blobs.is_being_backed_up():
            return False
        mark_all_once(self._client, self._keys, self._site)
        self._strays.delete_due(now_ms)
        if now_ms < self._retry_ms:
            raise BlobStoreError(self._failure)
        job = self._schedule.next_job(now_ms)
        if job is None:
            return False

        written = self._write(job, now_ms)
        forget_day_if_unmarked(self._client, self._keys, job.day)
        if self._strays.delete_in(job.day):  # only now has a deletion left the storage
            key = self._keys.history_deletions
            done = [
                Entry(key, numbered(job.day, camera), job.deletions[camera])
                for camera in written & job.deletions.keys()
            ]
            self._catalogue.commit([], [], [(entry, ("HDEL", key, entry.field)) for entry in done])
        return bool(written)

    def _write(self, job: Job, now_ms: float) -> set[str]:
        """Bring some of the job's cameras up to date, and return them. There are none if it was shut out."""
        claim, day = self._catalogue.claim(job.day)
        names = Names()
        redis_rows = RedisRows(self._client, self._keys, self._site, names)
        cameras, files = _choose(day, job.cameras, redis_rows)
        pieces_by_camera = self._read_files(day, files, cameras, names, now_ms)

        changes = _HourChanges(self._keys, self._archive, day, now_ms)
        for camera, rows in redis_rows.read(marked_pieces(day, cameras, day_span(day.number))):
            changes.take(camera, rows)
            pieces_by_camera[camera].append(rows)

        new_parts: dict[str, Part | None] = dict.fromkeys(pieces_by_camera)
        for rows_by_camera in into_files(pieces_by_camera):
            file = new_file(day.number)
            try:
                self._blobs.put(file, parquet.encode(rows_by_camera, names))
            except BlobStoreError as error:
                rows_read = sum(len(piece) for pieces in pieces_by_camera.values() for piece in pieces)
                self._failure = str(error)
                self._retry_ms = now_ms + rows_read * WAIT_PER_ROW_MS
                raise
            new_parts.update((camera, Part.of(file, rows, names)) for camera, rows in rows_by_camera.items())

        commands = [*self._catalogue.changing(day, new_parts), *changes.emptying_archive()]
        is_done = self._catalogue.commit([claim, *changes.required()], commands, changes.unmarking(cameras))
        return cameras if is_done else set()

    def _read_files(
        self, day: Day, files: Collection[str], refreshed: Collection[str], names: Names, now_ms: float
    ) -> dict[str, list[Rows]]:
        """Return the rows that stay: those within their period, less the copies that Redis will replace."""
        pieces_by_camera: dict[str, list[Rows]] = defaultdict(list)
        for file in files:
            cameras = [camera for camera, part in day.parts.items() if part.file == file]
            pieces_by_camera.update((camera, []) for camera in cameras)
            for camera, rows in read_file(self._blobs, day, cameras, day_span(day.number), names).items():
                rows = outside_marks(rows, day.marks.get(camera, ()) if camera in refreshed else ())
                retained_from_s = rows["retained_from_s"]
                stays = (retained_from_s == KEPT) | (retained_from_s > self._schedule.expiry_s(now_ms))
                pieces_by_camera[camera].append(rows[stays])
        return pieces_by_camera


class _HourChanges:
    """What a job does to the marked hours that it has read from Redis.

    An hour that is still changing is only copied. A settled one loses its mark, and its archive moves.
    """

    def __init__(self, keys: Keys, archive: Archive, day: Day, now_ms: float) -> None:
        self._key = keys.history_marks(day.number)
        self._archive = archive
        self._marks = day.marks
        self._now_ms = now_ms
        self._moved: set[CameraHour] = set()
        self._undecided: set[CameraHour] = set()

    def take(self, camera: str, rows: Rows) -> None:
        """Note some rows of Redis's, and turn into copies the archived ones that will stay there."""
        hours = rows["time_us"] // HOUR_US
        self._undecided.update(
            CameraHour(camera, hour) for hour in np.unique(hours[rows["is_waiting"]]).tolist()
        )
        for hour in np.unique(hours[rows["retained_from_s"] != KEPT]).tolist():
            if self._is_settled(CameraHour(camera, hour)):
                self._moved.add(CameraHour(camera, hour))
            else:
                rows["retained_from_s"][hours == hour] = KEPT

    def required(self) -> list[Entry]:
        """Return the marks that must not have changed, or their archives may hold more than was read."""
        return [self._mark(hour) for hour in self._moved]

    def emptying_archive(self) -> list[Command]:
        return [command for hour in self._moved for command in self._archive.deleting(hour)]

    def unmarking(self, cameras: Collection[str]) -> list[tuple[Entry, Command]]:
        """Return a command for each settled hour, for if it is still unchanged."""
        commands: list[tuple[Entry, Command]] = []
        hours = [CameraHour(camera, hour) for camera in cameras for hour in self._marks.get(camera, ())]
        for hour in filter(self._is_settled, hours):
            mark = self._mark(hour)
            if hour in self._undecided:  # a file does not say which reports wait, so look again later
                commands.append((mark, ("HSET", mark.key, mark.field, new_stamp(self._now_ms))))
            else:
                commands.append((mark, ("HDEL", mark.key, mark.field)))
        return commands

    def _is_settled(self, hour: CameraHour) -> bool:
        return quiet_ms(hour.hour, self._mark(hour).value, self._now_ms) >= SETTLED_MS

    def _mark(self, hour: CameraHour) -> Entry:
        return Entry(self._key, numbered(hour.hour, hour.camera), self._marks[hour.camera][hour.hour])


def _choose(day: Day, due: Collection[str], redis_rows: RedisRows) -> tuple[set[str], set[str]]:
    """Return as many of the cameras as one job can hold, and the files to replace: theirs, and small ones."""
    file_rows = Counter[str]()
    for part in day.parts.values():
        file_rows[part.file] += part.rows
    file_of = {camera: part.file for camera, part in day.parts.items()}

    cameras: set[str] = set()
    files: set[str] = set()
    total_rows = 0
    for camera in sorted(due, key=lambda camera: (file_of.get(camera, ""), camera)):
        if total_rows >= JOB_FILES * FILE_ROWS:
            break
        cameras.add(camera)
        total_rows += sum(redis_rows.count(marked_pieces(day, [camera], day_span(day.number))).values())
        if camera in file_of and file_of[camera] not in files:
            files.add(file_of[camera])
            total_rows += file_rows[file_of[camera]]
    for file, rows in file_rows.items():
        if file not in files and rows < FILE_ROWS / 2 and total_rows < (JOB_FILES + 1) * FILE_ROWS:
            files.add(file)
            total_rows += rows
    return cameras, files


def into_files(pieces_by_camera: Mapping[str, list[Rows]]) -> Iterator[dict[str, Rows]]:
    """Share the cameras that have rows, in order, among files of about equal size."""
    total_rows = sum(len(piece) for pieces in pieces_by_camera.values() for piece in pieces)
    file_count = math.ceil(total_rows / FILE_ROWS)
    rows_by_camera = {}
    files_done = 0
    rows_done = 0
    for camera in sorted(pieces_by_camera):
        rows = in_order(pieces_by_camera[camera])
        if not len(rows):
            continue
        rows_by_camera[camera] = rows
        rows_done += len(rows)
        if rows_done * file_count >= (files_done + 1) * total_rows:
            yield rows_by_camera
            rows_by_camera = {}
            files_done = rows_done * file_count // total_rows

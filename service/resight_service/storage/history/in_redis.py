"""Reading the rows that Redis has: those of the kept reports, and those in its archive."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from resight.analytics.passes import NO_LABELS, Passes, report_tag
from resight.common.reports import Pass
from resight.common.spans import Span
from resight.common.times import HOUR_US
from resight.site import Site
from resight.site.link import LinkKey
from resight_service.storage.archive import Archive, hour_member
from resight_service.storage.archive_labels import decode_labels
from resight_service.storage.archive_rows import MATCHED, decode_rows
from resight_service.storage.client import Client, Pipeline
from resight_service.storage.connection import ask_each
from resight_service.storage.history.rows import Names, Rows, new_rows
from resight_service.storage.keys import CameraHour, Keys, member_link, parse_members, short_code
from resight_service.storage.passes import parse_passes

ROWS_AT_ONCE = 20_000  # this bounds the memory for replies, and the time for which Redis serves no one else
PIECES_AT_ONCE = 500
MAX_WAITING = 250_000  # of each queue; any more reports pass for unmatched


class Piece(NamedTuple):
    """A span of one camera."""

    camera: str
    span: Span


def matched_links(client: Client, keys: Keys) -> list[LinkKey]:
    return [member_link(member) for member in client.smembers(keys.matched_links)]


def count_kept(client: Client, keys: Keys, pieces: Iterable[Piece]) -> dict[Piece, int]:
    return ask_each(
        client, pieces, lambda pipeline, piece: pipeline.zcount(keys.passes(piece.camera), *_bounds(piece))
    )


class RedisRows:
    """The reader of Redis's rows for one query, or for one write of the files."""

    def __init__(self, client: Client, keys: Keys, site: Site, names: Names) -> None:
        self._client = client
        self._keys = keys
        self._names = names
        self._archive = Archive(client, keys)
        self._waiting: set[str] | None = None

        # A link that has left the site keeps its past, as its reports' decisions do.
        links = sorted({*site.links_by_key, *matched_links(client, keys)})
        self._links_to: dict[str, list[LinkKey]] = defaultdict(list)
        for link in links:
            self._links_to[link[1]].append(link)
        reporting = (camera.decode() for camera in client.zrange(keys.newest, 0, -1))
        self.cameras = sorted(
            {*site.cameras_by_id, *reporting, *(camera for link in links for camera in link)}
        )
        self._cameras_by_code = {short_code(camera): camera for camera in self.cameras}

    def count(self, pieces: Collection[Piece]) -> dict[Piece, int]:
        """Count each piece's rows. An archived hour that a piece only touches counts whole."""
        counts = count_kept(self._client, self._keys, pieces)
        hours_by_piece = ask_each(self._client, pieces, self._ask_for_hours)
        hours = [
            (piece, CameraHour(piece.camera, int(hour))) for piece in pieces for hour in hours_by_piece[piece]
        ]
        sizes = self._archive.sizes(hour for _, hour in hours)
        for piece, hour in hours:
            counts[piece] += sizes[hour]
        return counts

    def read(self, pieces: Collection[Piece]) -> Iterator[tuple[str, Rows]]:
        """Yield some rows at a time, each with its camera. A report that expires meanwhile comes once."""
        for batch in self._batches(pieces):
            yield from self._read_batch(batch)

    def read_with_ids(self, cameras: Collection[str], span: Span) -> Passes:
        """Return the kept reports alone, with their ids."""
        passes: dict[str, list[Pass]] = {camera: [] for camera in cameras}
        # By the earlier id, so that none has two successors if a match changes meanwhile.
        later_ids: dict[str, str] = {}
        for batch in self._batches([Piece(camera, span) for camera in cameras]):
            transaction = self._client.pipeline()
            for piece in batch:
                self._ask_for_kept(transaction, piece)
            replies = iter(transaction.execute())
            for camera, _ in batch:
                passes[camera] += parse_passes(camera, next(replies))
                for _ in self._links_to[camera]:
                    later_ids.update((earlier, later) for later, earlier, _ in parse_members(next(replies)))
        return Passes.from_reports(passes, {later: earlier for earlier, later in later_ids.items()})

    def _batches(self, pieces: Collection[Piece]) -> Iterator[list[Piece]]:
        """Group the pieces that have rows, having halved those that have too many."""
        batch: list[Piece] = []
        batch_rows = 0
        while pieces:
            halves = []
            for piece, count in self.count(pieces).items():
                start_us, end_us = piece.span
                middle_us = (start_us + end_us) // 2
                # An archived hour is one string, so halving it does not make it smaller.
                if count > ROWS_AT_ONCE and end_us - start_us > HOUR_US:
                    halves += [
                        Piece(piece.camera, (start_us, middle_us)),
                        Piece(piece.camera, (middle_us, end_us)),
                    ]
                    continue
                # The two counts were not taken at one instant, so even a count of 0 proves nothing.
                batch.append(piece)
                batch_rows += count
                if batch_rows >= ROWS_AT_ONCE or len(batch) >= PIECES_AT_ONCE:
                    yield batch
                    batch = []
                    batch_rows = 0
            pieces = halves
        if batch:
            yield batch

    def _read_batch(self, pieces: Sequence[Piece]) -> Iterator[tuple[str, Rows]]:
        """Read the kept and the archived rows in one transaction, again if an hour has just been archived."""
        if self._waiting is None:
            self._waiting = self._read_waiting()
        hours_by_piece = ask_each(self._client, pieces, self._ask_for_hours)
        transaction = self._client.pipeline()
        for piece in pieces:
            self._ask_for_hours(transaction, piece)
        for piece in pieces:
            self._ask_for_kept(transaction, piece)
            for hour in map(int, hours_by_piece[piece]):
                transaction.get(self._keys.archive(piece.camera, hour))
                transaction.get(self._keys.archive_labels(piece.camera, hour))
                transaction.hgetall(self._keys.archive_codes(piece.camera, hour))
                transaction.zscore(self._keys.archived, hour_member(CameraHour(piece.camera, hour)))
        replies = iter(transaction.execute())
        if any(next(replies) != hours_by_piece[piece] for piece in pieces):
            yield from self._read_batch(pieces)
            return

        for piece in pieces:
            yield piece.camera, self._parse_kept(piece.camera, replies, self._waiting)
            for _ in hours_by_piece[piece]:
                yield piece.camera, self._parse_archived(piece.span, replies)

    def _read_waiting(self) -> set[str]:
        """Return the ids in the queues, which are read in the order that reports pass through them."""
        waiting: set[str] = set()
        for queue in (self._keys.to_build, self._keys.to_match, self._keys.deferred):
            start = b"-"
            for _ in range(0, MAX_WAITING, ROWS_AT_ONCE):
                entries = self._client.xrange(queue, start, count=ROWS_AT_ONCE)
                waiting.update(fields[b"report"].decode() for _, fields in entries)
                if len(entries) < ROWS_AT_ONCE:
                    break
                start = b"(" + entries[-1][0]
        return waiting

    def _ask_for_hours(self, pipeline: Pipeline, piece: Piece) -> None:
        start_us, end_us = piece.span
        pipeline.zrangebyscore(
            self._keys.archived_hours(piece.camera), start_us // HOUR_US, (end_us - 1) // HOUR_US
        )

    def _ask_for_kept(self, pipeline: Pipeline, piece: Piece) -> None:
        pipeline.zrangebyscore(self._keys.passes(piece.camera), *_bounds(piece))
        for link in self._links_to[piece.camera]:
            pipeline.zrangebyscore(self._keys.trips(link), *_bounds(piece))

    def _parse_kept(self, camera: str, replies: Iterator[Any], waiting: set[str]) -> Rows:
        members = parse_members(next(replies))  # see `pass_member`
        ids = [member[1] for member in members]
        rows = new_rows(len(members))
        rows["time_us"] = [member[0] for member in members]
        rows["tag"] = [report_tag(report_id) for report_id in ids]
        rows["heading_deg"] = np.array([member[2] for member in members], float)
        rows["label"] = [self._names.labels.code(tuple(member[3:]) or NO_LABELS) for member in members]
        rows["is_waiting"] = [report_id in waiting for report_id in ids]

        rows_by_id = {report_id: row for row, report_id in enumerate(ids)}
        for from_camera, _ in self._links_to[camera]:
            if trips := parse_members(next(replies)):
                later = np.array([rows_by_id[later_id] for later_id, _, _ in trips])
                travel_us = np.rint(1e6 * np.array([travel_s for _, _, travel_s in trips])).astype(np.int64)
                rows["from_camera"][later] = self._names.cameras.code(from_camera)
                rows["from_time_us"][later] = rows["time_us"][later] - travel_us
                rows["from_tag"][later] = [report_tag(earlier_id) for _, earlier_id, _ in trips]
                rows["is_waiting"][later] = False
        return rows

    def _parse_archived(self, span: Span, replies: Iterator[Any]) -> Rows:
        packed = decode_rows(next(replies))
        packed = packed[(span[0] <= packed["time_us"]) & (packed["time_us"] < span[1])]
        label_rows = next(replies)
        labels, which = decode_labels(packed, label_rows, next(replies))
        rows = new_rows(len(packed))
        for field in ("time_us", "tag", "heading_deg"):
            rows[field] = packed[field]
        rows["retained_from_s"] = max(1, math.ceil(next(replies) / 1000))
        rows["label"] = np.array([self._names.labels.code(one) for one in labels])[which]

        is_matched = packed["status"] == MATCHED
        for code in set(packed["from_camera"][is_matched].tolist()) & self._cameras_by_code.keys():
            later = is_matched & (packed["from_camera"] == np.void(code))
            rows["from_camera"][later] = self._names.cameras.code(self._cameras_by_code[code])
            rows["from_time_us"][later] = packed["time_us"][later] - packed["travel_us"][later]
            rows["from_tag"][later] = packed["from_tag"][later]
        return rows


def _bounds(piece: Piece) -> tuple[int, str]:
    start_us, end_us = piece.span
    return start_us, f"({end_us}"

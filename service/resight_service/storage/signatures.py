"""Each report's search signature. They are kept by camera and hour, and go with their crops."""

import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from resight.common.errors import InputError
from resight.common.spans import Span
from resight.common.times import HOUR_US
from resight_service.storage.client import Pipeline, Transaction, pipeline_of
from resight_service.storage.connection import Connections, ask_each
from resight_service.storage.keys import CameraHour, Keys, camera_hour
from resight_service.storage.records import Record
from resight_service.storage.segments.parts import Part
from resight_service.storage.segments.reader import SegmentReader

MAX_SEARCHED = 200_000  # reports
_ALL_TIME = (0, 2**62)
_TIME_FORMAT = struct.Struct("<q")  # the report's time, which is stored before its signature


class Signatures:
    """The store of search signatures, with an index of the hours that have any."""

    def __init__(self, connections: Connections, keys: Keys, segments: SegmentReader) -> None:
        self._connections = connections
        self._client = connections.home
        self._keys = keys
        self._segments = segments

    def put(self, transaction: Transaction, signatures: Iterable[tuple[Record, bytes]]) -> None:
        pipeline = pipeline_of(transaction)
        for record, signature in signatures:
            key = self._key(camera_hour(record.camera, record.time_us))
            pipeline.hset(key, record.id, _TIME_FORMAT.pack(record.time_us) + signature)

    def index(self, transaction: Transaction, records: Iterable[Record]) -> None:
        """Enter the reports' hours in the index. On a cluster it may be on another server than they are."""
        pipeline = pipeline_of(transaction)
        for camera, hour in {camera_hour(record.camera, record.time_us) for record in records}:
            pipeline.zadd(self._keys.signature_hours(camera), {hour: hour})

    def delete(self, records: Iterable[Record]) -> None:
        ids_by_hour: dict[CameraHour, list[str]] = defaultdict(list)
        for record in records:
            ids_by_hour[camera_hour(record.camera, record.time_us)].append(record.id)
        self._connections.spread(
            ids_by_hour, lambda pipeline, hour: pipeline.hdel(self._key(hour), *ids_by_hour[hour])
        )
        self._unindex(self._empty_hours(ids_by_hour))

    def find(self, cameras: Collection[str], span: Span) -> dict[str, bytes]:
        """Return the signatures of the cameras' reports in the span, by report id."""
        start_us, end_us = span
        sizes = self._sizes(cameras, span)
        count = sum(sizes.values())
        if count > MAX_SEARCHED:
            raise InputError(
                f"those hours hold {count:,} reports, over {MAX_SEARCHED:,}: choose cameras or times",
                "period_too_long",
            )

        signatures: dict[str, bytes] = {}
        for fields in self._connections.spread(sizes, lambda pipeline, key: pipeline.hgetall(key)).values():
            signatures |= {
                report_id.decode(): stored[_TIME_FORMAT.size :]
                for report_id, stored in fields.items()
                if start_us <= _TIME_FORMAT.unpack_from(stored)[0] < end_us
            }
        return self._resolve(signatures)

    def parts(self, records: Sequence[Record]) -> list[Part]:
        keys = {record.id: self._key(camera_hour(record.camera, record.time_us)) for record in records}
        replies = self._connections.spread(keys, lambda pipeline, id: pipeline.hget(keys[id], id))
        stored = {report_id: value for report_id, value in replies.items() if value}
        signatures = self._resolve({id: value[_TIME_FORMAT.size :] for id, value in stored.items()})
        return [
            Part(
                "field",
                keys[report_id],
                value,
                content=signatures.get(report_id, b""),
                field=report_id.encode(),
                prefix=value[: _TIME_FORMAT.size],
            )
            for report_id, value in stored.items()
        ]

    def count(self, cameras: Collection[str]) -> int:
        return sum(self._sizes(cameras, _ALL_TIME).values())

    def sample(self, cameras: Collection[str], most: int) -> dict[str, bytes]:
        """Return the signatures of a uniform random sample of the cameras' reports, by report id."""
        sizes = self._sizes(cameras, _ALL_TIME)
        drawn = list(sizes.values())
        if sum(drawn) > most:
            drawn = np.random.default_rng().multivariate_hypergeometric(drawn, most).tolist()
        counts = {key: count for key, count in zip(sizes, drawn, strict=True) if count}

        def draw(pipeline: Pipeline, key: str) -> None:
            pipeline.hrandfield(key, counts[key], withvalues=True)

        signatures = {}
        for reply in self._connections.spread(counts, draw).values():
            for report_id, stored in zip(reply[::2], reply[1::2], strict=True):
                signatures[report_id.decode()] = stored[_TIME_FORMAT.size :]
        return self._resolve(signatures)

    def _resolve(self, stored: Mapping[str, bytes]) -> dict[str, bytes]:
        signatures = zip(stored, self._segments.resolve_list(list(stored.values())), strict=True)
        return {report_id: signature for report_id, signature in signatures if signature}

    def _key(self, group: CameraHour) -> str:
        return self._keys.signatures(group.camera, group.hour)

    def _sizes(self, cameras: Collection[str], span: Span) -> dict[str, int]:
        """Return how many signatures each key in the span holds."""
        keys = self._keys_in_span(cameras, span)
        return self._connections.spread(keys, lambda pipeline, key: pipeline.hlen(key))

    def _keys_in_span(self, cameras: Collection[str], span: Span) -> list[str]:
        start_us, end_us = span
        first_hour = start_us // HOUR_US
        last_hour = (end_us - 1) // HOUR_US

        def read_hours(pipeline: Pipeline, camera: str) -> None:
            pipeline.zrangebyscore(self._keys.signature_hours(camera), first_hour, last_hour)

        keys = []
        for camera, hours in ask_each(self._client, cameras, read_hours).items():
            keys += [self._keys.signatures(camera, int(hour)) for hour in hours]
        return keys

    def _empty_hours(self, hours: Iterable[CameraHour]) -> list[CameraHour]:
        sizes = self._connections.spread(hours, lambda pipeline, hour: pipeline.hlen(self._key(hour)))
        return [hour for hour, size in sizes.items() if not size]

    def _unindex(self, empty_hours: list[CameraHour]) -> None:
        """Take hours out of the index, and put back any that a builder has added to meanwhile."""

        def remove(pipeline: Pipeline, group: CameraHour) -> None:
            pipeline.zrem(self._keys.signature_hours(group.camera), group.hour)

        ask_each(self._client, empty_hours, remove)
        refilled = set(empty_hours) - set(self._empty_hours(empty_hours))
        for camera, hour in refilled:
            self._client.zadd(self._keys.signature_hours(camera), {hour: hour})

"""Each report's search signature. They are kept by camera and hour, and go with their crops."""

import struct
from collections import defaultdict
from collections.abc import Collection, Iterable

from resight.common.errors import InputError
from resight.common.spans import Span
from resight_service.storage.client import Transaction, pipeline_of
from resight_service.storage.connection import Connections, ask_each
from resight_service.storage.keys import Keys
from resight_service.storage.records import Record

HOUR_US = 3_600_000_000
MAX_SEARCHED = 100_000
_TIME = struct.Struct("<q")


class Signatures:
    def __init__(self, connections: Connections, keys: Keys) -> None:
        self._client, self._ask, self._keys = connections.home, connections.spread, keys

    def put(self, transaction: Transaction, signed: Iterable[tuple[Record, bytes]]) -> None:
        pipeline = pipeline_of(transaction)
        for record, signature in signed:
            pipeline.hset(
                self._keys.signatures(*_hour(record)), record.id, _TIME.pack(record.time_us) + signature
            )

    def index(self, transaction: Transaction, records: Iterable[Record]) -> None:
        pipeline = pipeline_of(transaction)
        for camera, number in set(map(_hour, records)):
            pipeline.zadd(self._keys.signed_hours(camera), {number: number})

    def delete(self, records: Iterable[Record]) -> None:
        hours: dict[tuple[str, int], list[str]] = defaultdict(list)
        for record in records:
            hours[_hour(record)].append(record.id)
        self._ask(hours, lambda to, hour: to.hdel(self._keys.signatures(*hour), *hours[hour]))
        emptied = self._empty(hours)
        ask_each(self._client, emptied, lambda to, hour: to.zrem(self._keys.signed_hours(hour[0]), hour[1]))
        for camera, number in set(emptied) - set(self._empty(emptied)):  # a builder came in between
            self._client.zadd(self._keys.signed_hours(camera), {number: number})

    def find(self, cameras: Collection[str], span: Span) -> dict[str, bytes]:
        """By report."""
        bounds = span[0] // HOUR_US, (span[1] - 1) // HOUR_US
        listed = ask_each(
            self._client, cameras, lambda to, one: to.zrangebyscore(self._keys.signed_hours(one), *bounds)
        )
        keys = [
            self._keys.signatures(camera, int(hour)) for camera, hours in listed.items() for hour in hours
        ]
        if (count := sum(self._ask(keys, lambda to, key: to.hlen(key)).values())) > MAX_SEARCHED:
            raise InputError(
                f"those hours hold {count:,} reports, over {MAX_SEARCHED:,}: choose cameras or times",
                "period_too_long",
            )
        return {
            report_id.decode(): stored[_TIME.size :]
            for hour in self._ask(keys, lambda to, key: to.hgetall(key)).values()
            for report_id, stored in hour.items()
            if span[0] <= _TIME.unpack_from(stored)[0] < span[1]
        }

    def _empty(self, hours: Iterable[tuple[str, int]]) -> list[tuple[str, int]]:
        sizes = self._ask(hours, lambda to, hour: to.hlen(self._keys.signatures(*hour)))
        return [hour for hour, size in sizes.items() if not size]


def _hour(record: Record) -> tuple[str, int]:
    return record.camera, record.time_us // HOUR_US

"""Each report's search signature. They are kept by camera and hour, and expire with their crops."""

import struct
from collections.abc import Collection, Iterable

from resight.errors import InputError
from resight.spans import Span
from resight_service.storage.bulk import CROP_LIFETIME_S
from resight_service.storage.connection import Client, ask_each
from resight_service.storage.keys import Keys
from resight_service.storage.records import Record

HOUR_US = 3_600_000_000
MAX_SEARCHED = 100_000
_TIME = struct.Struct("<q")


class Signatures:
    def __init__(self, client: Client, keys: Keys) -> None:
        self._client, self._keys = client, keys

    def put(self, signed: Iterable[tuple[Record, bytes]]) -> None:
        pipeline, hours = self._client.pipeline(transaction=False), set()
        for record, signature in signed:
            hours.add(hour := (record.camera, record.time_us // HOUR_US))
            pipeline.hset(self._keys.signatures(*hour), record.id, _TIME.pack(record.time_us) + signature)
        for camera, number in hours:
            pipeline.expire(self._keys.signatures(camera, number), CROP_LIFETIME_S)
            pipeline.zadd(self._keys.signed_hours(camera), {number: number})
        pipeline.execute()

    def find(self, cameras: Collection[str], span: Span) -> dict[str, bytes]:
        """By report."""
        bounds = span[0] // HOUR_US, (span[1] - 1) // HOUR_US
        listed = ask_each(
            self._client, cameras, lambda to, one: to.zrangebyscore(self._keys.signed_hours(one), *bounds)
        )
        keys = [
            self._keys.signatures(camera, int(hour)) for camera, hours in listed.items() for hour in hours
        ]
        if (count := sum(ask_each(self._client, keys, lambda to, key: to.hlen(key)).values())) > MAX_SEARCHED:
            raise InputError(
                f"those hours hold {count:,} reports, over {MAX_SEARCHED:,}: choose cameras or times",
                "period_too_long",
            )
        return {
            report_id.decode(): stored[_TIME.size :]
            for hour in ask_each(self._client, keys, lambda to, key: to.hgetall(key)).values()
            for report_id, stored in hour.items()
            if span[0] <= _TIME.unpack_from(stored)[0] < span[1]
        }

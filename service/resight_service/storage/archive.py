"""What the statistics need of a report that has expired: its time, heading and predecessor, and no id."""

import json
import math
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from resight.analytics.observations import Pass
from resight.common.spans import Span
from resight.site.link import LinkKey
from resight_service.storage.client import Client, Pipeline, Transaction, pipeline_of
from resight_service.storage.connection import ask_each
from resight_service.storage.keys import Keys, short_code
from resight_service.storage.records import Record
from resight_service.storage.signatures import HOUR_US

UNMATCHED, MATCHED, AMBIGUOUS = range(3)
# A tag tells apart the reports of one camera and instant, as the vehicles of one frame are.
ROW = np.dtype(
    [
        ("time_us", "<i8"),
        ("tag", "<u2"),
        ("heading_deg", "<f2"),
        ("status", "u1"),
        ("from_camera", "V6"),
        ("travel_us", "<i8"),
        ("from_tag", "<u2"),
    ]
)
Rows = NDArray[np.void]


def tag(report_id: str) -> int:
    return zlib.crc32(report_id.encode()) & 0xFFFF


class Archive:
    def __init__(self, client: Client, keys: Keys) -> None:
        self._client, self._keys = client, keys

    def add(
        self, transaction: Transaction, records: Iterable[Record], arrived_ms: Mapping[str, float]
    ) -> None:
        pipeline = pipeline_of(transaction)
        hours: dict[tuple[str, int], list[Record]] = defaultdict(list)
        for record in records:
            hours[record.camera, record.time_us // HOUR_US].append(record)
        for (camera, hour), own in hours.items():
            pipeline.append(self._keys.archive(camera, hour), np.array(list(map(_row, own)), ROW).tobytes())
            pipeline.zadd(self._keys.archived_hours(camera), {hour: hour})
            last_ms = max(arrived_ms[record.id] for record in own)
            pipeline.zadd(self._keys.archived, {json.dumps([camera, hour]): last_ms}, gt=True)

    def hours(self, cameras: Iterable[str], span: Span | None = None) -> list[tuple[str, int]]:
        bounds = (span[0] // HOUR_US, span[1] // HOUR_US) if span else ("-inf", "+inf")
        listed = ask_each(
            self._client,
            cameras,
            lambda to, camera: to.zrangebyscore(self._keys.archived_hours(camera), *bounds),
        )
        return [(camera, int(hour)) for camera, own in listed.items() for hour in own]

    def count(self, cameras: Iterable[str], span: Span) -> int:
        sizes = ask_each(
            self._client, self.hours(cameras, span), lambda to, hour: to.strlen(self._keys.archive(*hour))
        )
        return int(sum(sizes.values())) // ROW.itemsize

    def ends_us(self, cameras: Collection[str]) -> list[int]:
        """Each camera's first and last time."""
        ends = [(camera, place) for camera in cameras for place in (0, -1)]
        hours = ask_each(
            self._client, ends, lambda to, end: to.zrange(self._keys.archived_hours(end[0]), end[1], end[1])
        )
        keys = (self._keys.archive(camera, int(hour)) for (camera, _), own in hours.items() for hour in own)
        times = (
            rows([one])["time_us"]
            for one in ask_each(self._client, keys, lambda to, key: to.get(key)).values()
            if one
        )
        return [int(end) for own in times for end in (own.min(), own.max())]

    def expire(self, before_ms: float) -> None:
        if old := self._client.zrangebyscore(self._keys.archived, 0, before_ms, 0, 1000):
            self._delete(map(json.loads, old))

    def delete_camera(self, camera: str) -> None:
        """Also from the other cameras' rows, which hold the times at which their vehicles passed it."""
        self._delete(self.hours([camera]))
        for member, _ in self._client.zscan_iter(self._keys.archived, count=1000):
            key = self._keys.archive(*json.loads(member))
            self._client.transaction(partial(_cut_loose, key=key, camera=camera), key)

    def _delete(self, hours: Iterable[tuple[str, int]]) -> None:
        transaction = self._client.pipeline()
        for camera, hour in hours:
            transaction.delete(self._keys.archive(camera, hour)).zrem(self._keys.archived_hours(camera), hour)
            transaction.zrem(self._keys.archived, json.dumps([camera, hour]))
        transaction.execute()


def rows(hours: Iterable[bytes | None]) -> Rows:
    return np.frombuffer(b"".join(filter(None, hours)), ROW)


def with_archived(
    passes: Mapping[str, list[Pass]],
    trips: Mapping[LinkKey, list[tuple[str, str, float]]],
    ambiguous: Mapping[LinkKey, list[int]],
    hours: Iterable[tuple[tuple[str, int], bytes | None]],
    span: Span,
) -> tuple[dict[str, list[Pass]], dict[str, str]]:
    """The passes and each one's predecessor, all under names that rows have too. It adds to `ambiguous`."""

    def name(camera: str, time_us: int, own_tag: int) -> str:
        return f"{time_us}:{own_tag}:{camera}"

    times_us = {one.id: one.time_us for own in passes.values() for one in own}
    renamed = {
        camera: [one._replace(id=name(camera, one.time_us, tag(one.id))) for one in own]
        for camera, own in passes.items()
    }
    earlier = {
        name(link[1], times_us[last], tag(last)): name(
            link[0], times_us[last] - round(travel_s * 1e6), tag(first)
        )
        for link, own in trips.items()
        for last, first, travel_s in own
    }
    origins = {(short_code(first), last): first for first, last in trips}
    for (camera, _), content in hours:
        for time_us, own_tag, heading_deg, status, code, travel_us, from_tag in rows([content]).tolist():
            if span[0] <= time_us < span[1]:
                id, origin = name(camera, time_us, own_tag), origins.get((code, camera))
                renamed[camera].append(
                    Pass(time_us, id, camera, None if math.isnan(heading_deg) else heading_deg)
                )
                if origin and status == MATCHED:
                    earlier[id] = name(origin, time_us - travel_us, from_tag)
                elif origin:
                    ambiguous[origin, camera].append(time_us)
    for times in ambiguous.values():
        times.sort()
    return {camera: sorted(own, key=lambda one: one.time_us) for camera, own in renamed.items()}, earlier


def _row(record: Record) -> tuple[int, int, float, int, bytes, int, int]:
    decision, heading_deg = record.decision, np.nan if record.heading_deg is None else record.heading_deg
    own = record.time_us, tag(record.id), heading_deg
    if decision.status not in ("matched", "ambiguous") or not decision.candidates:
        return *own, UNMATCHED, bytes(6), 0, 0
    best = decision.candidates[0]
    if decision.status == "ambiguous":
        return *own, AMBIGUOUS, short_code(best.camera), 0, 0
    return *own, MATCHED, short_code(best.camera), round(best.travel_time_s * 1e6), tag(best.report)


def _cut_loose(transaction: Pipeline, key: str, camera: str) -> None:
    stored = rows([transaction.get(key)]).copy()
    from_camera = stored["from_camera"] == np.void(short_code(camera))
    transaction.multi()
    if from_camera.any():
        for field in ("status", "from_camera", "travel_us", "from_tag"):
            stored[field][from_camera] = np.zeros(1, ROW)[field]
        transaction.set(key, stored.tobytes())

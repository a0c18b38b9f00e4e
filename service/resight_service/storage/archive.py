"""Keeping in Redis what the statistics need of expired reports, until it moves to a file, if it does."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from resight.common.spans import Span
from resight.common.times import HOUR_US
from resight_service.storage.archive_labels import encode_labels
from resight_service.storage.archive_rows import ROW_FORMAT, decode_rows, encode_rows, without_trips_from
from resight_service.storage.client import Client, Pipeline, Transaction, pipeline_of
from resight_service.storage.connection import ask_each
from resight_service.storage.keys import CameraHour, Keys, camera_hour
from resight_service.storage.records import Record

HOURS_AT_ONCE = 1000


class Archive:
    """The store of expired reports, as one string of packed rows for each camera and hour."""

    def __init__(self, client: Client, keys: Keys) -> None:
        self._client = client
        self._keys = keys

    def add(
        self, transaction: Transaction, records: Iterable[Record], arrived_ms: Mapping[str, float]
    ) -> None:
        pipeline = pipeline_of(transaction)
        records_by_hour: dict[CameraHour, list[Record]] = defaultdict(list)
        for record in records:
            records_by_hour[camera_hour(record.camera, record.time_us)].append(record)
        for (camera, hour), hour_records in records_by_hour.items():
            pipeline.append(self._keys.archive(camera, hour), encode_rows(hour_records))
            label_rows, texts_by_code = encode_labels(hour_records)
            if label_rows:
                pipeline.append(self._keys.archive_labels(camera, hour), label_rows)
                pipeline.hset(self._keys.archive_codes(camera, hour), mapping=texts_by_code)
            pipeline.zadd(self._keys.archived_hours(camera), {hour: hour})
            last_arrival_ms = max(arrived_ms[record.id] for record in hour_records)
            pipeline.zadd(
                self._keys.archived, {hour_member(CameraHour(camera, hour)): last_arrival_ms}, gt=True
            )

    def hours(self, cameras: Iterable[str], span: Span | None = None) -> list[CameraHour]:
        """Return the cameras' archived hours: those that touch the span, or else all."""
        bounds = (span[0] // HOUR_US, span[1] // HOUR_US) if span else ("-inf", "+inf")
        hours_by_camera = ask_each(
            self._client,
            cameras,
            lambda pipeline, camera: pipeline.zrangebyscore(self._keys.archived_hours(camera), *bounds),
        )
        return [CameraHour(camera, int(hour)) for camera, hours in hours_by_camera.items() for hour in hours]

    def cameras(self) -> set[str]:
        members = self._client.zscan_iter(self._keys.archived, count=HOURS_AT_ONCE)
        return {_parse_hour(member).camera for member, _ in members}

    def sizes(self, hours: Iterable[CameraHour]) -> dict[CameraHour, int]:
        """Return how many reports each hour holds."""
        sizes = ask_each(
            self._client, hours, lambda pipeline, hour: pipeline.strlen(self._keys.archive(*hour))
        )
        return {hour: size // ROW_FORMAT.itemsize for hour, size in sizes.items()}

    def deleting(self, hour: CameraHour) -> list[Sequence[str | int]]:
        """Return the commands that delete an hour."""
        return [
            ("DEL", self._keys.archive(*hour)),
            ("DEL", self._keys.archive_labels(*hour)),
            ("DEL", self._keys.archive_codes(*hour)),
            ("ZREM", self._keys.archived_hours(hour.camera), hour.hour),
            ("ZREM", self._keys.archived, hour_member(hour)),
        ]

    def ends_us(self, cameras: Collection[str]) -> dict[str, list[int]]:
        """Return the first and last report times in each camera's first and last hours."""
        contents = ask_each(
            self._client,
            self._end_hours(cameras),
            lambda pipeline, end: pipeline.get(self._keys.archive(*end)),
        )
        ends_us: dict[str, list[int]] = {camera: [] for camera in cameras}
        for (camera, _), content in contents.items():
            if content:
                times_us = decode_rows(content)["time_us"]
                ends_us[camera] += [int(times_us.min()), int(times_us.max())]
        return ends_us

    def expire(self, before_ms: float) -> None:
        """Delete some of the hours whose last report arrived before this time."""
        members = self._client.zrangebyscore(self._keys.archived, 0, before_ms, start=0, num=HOURS_AT_ONCE)
        if members:
            self._delete(_parse_hour(member) for member in members)

    def delete_camera(self, camera: str) -> None:
        """Delete the camera's rows, and the trips from it, which tell when vehicles passed it."""
        self._delete(self.hours([camera]))
        for member, _ in self._client.zscan_iter(self._keys.archived, count=HOURS_AT_ONCE):
            self._delete_trips_from(camera, _parse_hour(member))

    def _end_hours(self, cameras: Collection[str]) -> list[CameraHour]:
        """Return each camera's first and last hours."""

        def read_hour(pipeline: Pipeline, end: tuple[str, int]) -> None:
            camera, rank = end
            pipeline.zrange(self._keys.archived_hours(camera), rank, rank)

        ends = [(camera, rank) for camera in cameras for rank in (0, -1)]
        hours_by_end = ask_each(self._client, ends, read_hour)
        return [
            CameraHour(camera, int(hour)) for (camera, _), hours in hours_by_end.items() for hour in hours
        ]

    def _delete(self, hours: Iterable[CameraHour]) -> None:
        transaction = self._client.pipeline()
        for hour in hours:
            for command in self.deleting(hour):
                transaction.execute_command(*command)
        transaction.execute()

    def _delete_trips_from(self, from_camera: str, archived: CameraHour) -> None:
        key = self._keys.archive(archived.camera, archived.hour)

        def rewrite(transaction: Pipeline) -> None:
            changed_rows = without_trips_from(from_camera, transaction.get(key))
            transaction.multi()
            if changed_rows is not None:
                transaction.set(key, changed_rows)

        self._client.transaction(rewrite, key)


def hour_member(hour: CameraHour) -> str:
    return json.dumps(hour)


def _parse_hour(member: bytes) -> CameraHour:
    camera, hour = json.loads(member)
    return CameraHour(camera, hour)

"""What is known of each live camera's clock, and the arrivals that it is judged by."""

import json
import math
from collections.abc import Collection, Iterable
from contextlib import suppress

import redis

from resight.links.clocks import Arrival, CameraClock
from resight_service.storage.client import Client, Transaction
from resight_service.storage.connection import ask_each
from resight_service.storage.events import Events
from resight_service.storage.keys import Keys, member_id, member_time_us
from resight_service.storage.records import CameraStateChanged

KEPT_ARRIVALS = 500  # of each camera
OPEN_END_US = 2**53  # of the span of a clock that is still wrong


class Clocks:
    """The store of the cameras' clocks. `Reports.add` enters the arrivals, and obeys the limits set here."""

    def __init__(self, client: Client, keys: Keys, events: Events) -> None:
        self._client = client
        self._keys = keys
        self._events = events

    def get(self, cameras: Collection[str]) -> dict[str, CameraClock]:
        """Return the clocks of those cameras that are live."""
        if not cameras:
            return {}
        stored = zip(cameras, self._client.hmget(self._keys.clocks, list(cameras)), strict=True)
        return {camera: CameraClock.model_validate_json(content) for camera, content in stored if content}

    def put(
        self, camera: str, before: CameraClock | None, clock: CameraClock, event: CameraStateChanged | None
    ) -> bool:
        """Store a clock, and return False if another process has changed any clock first."""
        keys = self._keys
        with self._client.pipeline() as pipeline, suppress(redis.WatchError):
            pipeline.watch(keys.clocks)
            if self.get([camera]).get(camera) != before:
                return False
            pipeline.multi()
            pipeline.hset(keys.clocks, camera, clock.model_dump_json(exclude_defaults=True))
            pipeline.hset(keys.clock_limits, camera, _limits(clock))
            changed_us = clock.changed_us - max(0, clock.usual_delay_us)
            if clock.error_us:
                pipeline.hset(keys.clock_errors, camera, round(clock.error_us / 1e6, 1))
                if not (before and before.error_us):
                    pipeline.zadd(keys.mistimed(camera), {changed_us: OPEN_END_US})
            elif before and before.error_us:
                pipeline.hdel(keys.clock_errors, camera)
                start_us = before.changed_us - max(0, before.usual_delay_us)
                pipeline.zadd(keys.mistimed(camera), {start_us: max(start_us, changed_us)})
            if event:
                self._events.publish(Transaction(pipeline), event)
            pipeline.execute()
            return True
        return False

    def forget(self, camera: str) -> None:
        """Drop a clock that is not wrong, so that it is learned again if the camera is checked again."""
        pipeline = self._client.pipeline()
        pipeline.hdel(self._keys.clocks, camera)
        pipeline.hdel(self._keys.clock_limits, camera)
        pipeline.delete(self._keys.clock_arrivals(camera))
        pipeline.execute()

    def delete(self, camera: str) -> None:
        """Delete all that is known of a camera's clock."""
        self.forget(camera)
        self._client.hdel(self._keys.clock_errors, camera)
        self._client.delete(self._keys.mistimed(camera))

    def known_cameras(self) -> list[str]:
        return [camera.decode() for camera in self._client.hkeys(self._keys.clocks)]

    def arrivals(self, cameras: Iterable[str], newest: int | None = None) -> dict[str, list[Arrival]]:
        """Return each camera's arrivals in order: all that are kept, or so many of the newest."""
        stored = ask_each(
            self._client,
            cameras,
            lambda pipeline, camera: pipeline.zrange(
                self._keys.clock_arrivals(camera), -(newest or 0), -1, withscores=True
            ),
        )
        return {
            camera: [
                Arrival(member_id(member), member_time_us(member), int(at_us)) for member, at_us in reply
            ]
            for camera, reply in stored.items()
        }

    def trim_arrivals(self, cameras: Iterable[str]) -> None:
        ask_each(
            self._client,
            cameras,
            lambda pipeline, camera: pipeline.zremrangebyrank(
                self._keys.clock_arrivals(camera), 0, -KEPT_ARRIVALS - 1
            ),
        )


def _limits(clock: CameraClock) -> str:
    """What the acceptance script needs of a clock: its usual lead, and the least and the most delay."""
    limits_us = [limit_us if math.isfinite(limit_us) else False for limit_us in clock.delay_limits_us]
    return json.dumps([max(0, -clock.usual_delay_us), *limits_us])

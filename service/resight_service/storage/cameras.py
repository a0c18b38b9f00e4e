"""Each camera's health, and the times that it has watched."""

import json
from collections.abc import Collection, Iterable, Mapping

from resight.common.spans import Span, merge_spans
from resight.detection.health.faults import Fault
from resight_service.storage.client import Client, Commands
from resight_service.storage.connection import ask_each, now_ms
from resight_service.storage.events import MAX_EVENTS
from resight_service.storage.keys import Keys
from resight_service.storage.records import CameraHealth
from resight_service.telemetry.clock import wall_time_us

# Stores a camera's health, and adds an event if its state has changed.
_PUT_HEALTH = """#!lua
local healths, deadlines, events, clock_errors = unpack(KEYS)
local camera, health, lifetime_ms, only_if_overdue, wall_time_us, max_events = unpack(ARGV)

-- Deadlines are by Redis's clock, which all machines share.
local now = redis.call('TIME')
local now_ms = now[1] * 1000 + math.floor(now[2] / 1000)
if only_if_overdue == '1' then
    local deadline_ms = redis.call('ZSCORE', deadlines, camera)
    if not deadline_ms or tonumber(deadline_ms) >= now_ms then
        return
    end
end

local previous_health = redis.call('HGET', healths, camera) or '{"state": "unknown"}'
local previous_state = cjson.decode(previous_health).state
if previous_state ~= cjson.decode(health).state then
    -- This is the JSON of a CameraStateChanged.
    local clock_error_s = redis.call('HGET', clock_errors, camera) or 'null'
    local whole_health = health:sub(1, -2) .. ', "clock_error_s": ' .. clock_error_s .. '}'
    local change = '{"camera": ' .. cjson.encode(camera) .. ', "health": ' .. whole_health
        .. ', "previous_state": "' .. previous_state .. '", "wall_time_us": ' .. wall_time_us .. '}'
    redis.call('XADD', events, 'MAXLEN', '~', max_events, '0-*', 'camera', change)
end

redis.call('HSET', healths, camera, health)
if lifetime_ms == '0' then
    redis.call('ZREM', deadlines, camera)
else
    redis.call('ZADD', deadlines, now_ms + lifetime_ms, camera)
end
"""


class Cameras:
    """The store of each camera's health, its watched spans, and what ingest first learned of it."""

    def __init__(self, client: Client, keys: Keys) -> None:
        self._client = client
        self._keys = keys

    def put_health(self, healths: Mapping[str, CameraHealth], lifetime_s: float = 0) -> None:
        """Store the cameras' health, with an event for each change of state.

        With a lifetime, a camera that is not heard of again within it goes offline.
        """
        ask_each(
            self._client,
            healths,
            lambda pipeline, camera: self._put_health(pipeline, camera, healths[camera], lifetime_s),
        )

    def health(self, cameras: Iterable[str]) -> dict[str, CameraHealth]:
        cameras = list(cameras)
        if not cameras:
            return {}
        pipeline = self._client.pipeline(transaction=False)
        pipeline.hmget(self._keys.health, cameras)
        pipeline.hmget(self._keys.clock_errors, cameras)
        healths = {}
        for camera, content, clock_error_s in zip(cameras, *pipeline.execute(), strict=True):
            healths[camera] = CameraHealth.model_validate_json(content or "{}")
            if clock_error_s:
                healths[camera].clock_error_s = float(clock_error_s)
        return healths

    def mark_silent_offline(self, reasons: Mapping[str, str]) -> None:
        """Put offline the cameras whose health has outlived its lifetime.

        `reasons` says, by camera, what its silence means. Any number of processes may do this at once.
        """
        overdue = self._client.zrangebyscore(self._keys.deadlines, 0, now_ms(self._client))
        for camera, health in self.health(camera.decode() for camera in overdue).items():
            changes = {"state": "offline", "error": reasons.get(camera), "frame_rate": None, "owner": None}
            offline = health.model_copy(update=changes)
            self._put_health(self._client, camera, offline, lifetime_s=0, only_if_overdue=True)

    def add_watched(self, camera: str, spans: Iterable[Span]) -> None:
        """Record spans that a camera has watched. One that starts where a stored one does extends it."""
        ends = {str(start_us): end_us for start_us, end_us in spans}
        if ends:
            self._client.zadd(self._keys.watched(camera), ends, gt=True)

    def watched(self, camera: str, since_us: int = 0) -> list[Span]:
        """Return the spans that the camera has watched, without those that ended before `since_us`."""
        stored = self._client.zrangebyscore(self._keys.watched(camera), since_us, "+inf", withscores=True)
        return merge_spans((int(start), int(end)) for start, end in stored)

    def watched_around(self, cameras: Collection[str], since_us: int) -> dict[str, list[Span]]:
        """Return the watched spans from a time on, and the one before, which shows that heartbeats ended."""
        pipeline = self._client.pipeline(transaction=False)
        for key in map(self._keys.watched, cameras):
            pipeline.zrange(
                key, f"({since_us}", "-inf", desc=True, withscores=True, byscore=True, offset=0, num=1
            )
            pipeline.zrangebyscore(key, since_us, "+inf", withscores=True)
        replies = pipeline.execute()
        return {
            camera: merge_spans((int(start), int(end)) for start, end in before + since)
            for camera, before, since in zip(cameras, replies[::2], replies[1::2], strict=True)
        }

    def mistimed(self, cameras: Iterable[str], since_us: int) -> dict[str, list[Span]]:
        """Return the spans of true time in which each camera's clock was wrong, from a time on."""
        stored = ask_each(
            self._client,
            cameras,
            lambda pipeline, camera: pipeline.zrangebyscore(
                self._keys.mistimed(camera), since_us, "+inf", withscores=True
            ),
        )
        return {
            camera: merge_spans((int(start), int(end)) for start, end in spans)
            for camera, spans in stored.items()
        }

    def add_faults(self, camera: str, faults: Iterable[Fault]) -> None:
        """Record faults in a recording's picture. One that starts where a stored one does extends it."""
        ends = {json.dumps([fault.kind, fault.cause, fault.from_us]): fault.until_us for fault in faults}
        if ends:
            self._client.zadd(self._keys.faults(camera), ends, gt=True)

    def faults(self, camera: str) -> list[Fault]:
        stored = self._client.zrangebyscore(self._keys.faults(camera), 0, "+inf", withscores=True)
        return [Fault._make([*json.loads(described), int(end)]) for described, end in stored]

    def delete_watched(self, camera: str) -> None:
        """Delete a camera's watched spans, and the faults between them."""
        self._client.delete(self._keys.watched(camera), self._keys.faults(camera))

    def expire_watched(self, camera: str, before_us: int) -> None:
        """Delete the spans, watched or mistimed, and the faults that ended before this camera time."""
        for key in (self._keys.mistimed(camera), self._keys.watched(camera), self._keys.faults(camera)):
            self._client.zremrangebyscore(key, 0, f"({before_us}")

    def put_first_seen(self, facts: Mapping[str, str]) -> dict[str, str]:
        """Store each fact under its name unless one is there, and return what is then stored."""
        ask_each(
            self._client,
            facts,
            lambda pipeline, name: pipeline.hsetnx(self._keys.first_seen, name, facts[name]),
        )
        return self.first_seen(facts)

    def first_seen(self, names: Iterable[str]) -> dict[str, str]:
        stored = ask_each(
            self._client, names, lambda pipeline, name: pipeline.hget(self._keys.first_seen, name)
        )
        return {name: fact.decode() for name, fact in stored.items() if fact}

    def _put_health(
        self,
        commands: Commands,
        camera: str,
        health: CameraHealth,
        lifetime_s: float,
        only_if_overdue: bool = False,
    ) -> None:
        keys = [self._keys.health, self._keys.deadlines, self._keys.events, self._keys.clock_errors]
        arguments = [
            camera,
            health.model_dump_json(exclude={"clock_error_s"}),  # the checks of its clock own that
            round(lifetime_s * 1000),
            int(only_if_overdue),
            wall_time_us(),
            MAX_EVENTS,
        ]
        commands.eval(_PUT_HEALTH, len(keys), *keys, *arguments)

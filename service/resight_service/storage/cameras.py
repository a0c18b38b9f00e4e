"""Each camera's health, and the times that it has watched."""

from collections.abc import Iterable, Mapping

from resight.common.spans import Span, joined
from resight_service.storage.client import Client, Commands
from resight_service.storage.connection import ask_each, now_ms
from resight_service.storage.events import KEPT
from resight_service.storage.keys import Keys
from resight_service.storage.records import CameraHealth
from resight_service.telemetry.clock import wall_time_us

# Deadlines are by Redis's clock, which all machines share.
_PUT = """#!lua
local healths, deadlines, events = unpack(KEYS)
local camera, health, lifetime_ms, if_overdue, wall_time_us, kept = unpack(ARGV)
local now = redis.call('TIME')
local now_ms = now[1] * 1000 + math.floor(now[2] / 1000)
if if_overdue == '1' and tonumber(redis.call('ZSCORE', deadlines, camera) or now_ms) >= now_ms then return end
local before = cjson.decode(redis.call('HGET', healths, camera) or '{"state": "unknown"}').state
if before ~= cjson.decode(health).state then
    local change = '{"camera": ' .. cjson.encode(camera) .. ', "health": ' .. health
        .. ', "previous_state": "' .. before .. '", "wall_time_us": ' .. wall_time_us .. '}'
    redis.call('XADD', events, 'MAXLEN', '~', kept, '0-*', 'camera', change)
end
redis.call('HSET', healths, camera, health)
if lifetime_ms == '0' then
    redis.call('ZREM', deadlines, camera)
else
    redis.call('ZADD', deadlines, now_ms + lifetime_ms, camera)
end
"""


class Cameras:
    def __init__(self, client: Client, keys: Keys) -> None:
        self._client, self._keys = client, keys

    def put_health(self, healths: Mapping[str, CameraHealth], lifetime_s: float = 0) -> None:
        """A change of state is an event. With a lifetime, a camera not heard of again goes offline."""
        ask_each(self._client, healths, lambda to, camera: self._put(to, camera, healths[camera], lifetime_s))

    def health(self, cameras: Iterable[str]) -> dict[str, CameraHealth]:
        stored = ask_each(self._client, cameras, lambda to, camera: to.hget(self._keys.health, camera))
        return {camera: CameraHealth.model_validate_json(health or "{}") for camera, health in stored.items()}

    def mark_silent_offline(self, reasons: Mapping[str, str]) -> None:
        """Any number of processes may do this at once. `reasons` says, by camera, what its silence means."""
        overdue = self._client.zrangebyscore(self._keys.deadlines, 0, now_ms(self._client))
        for camera, health in self.health(camera.decode() for camera in overdue).items():
            silent = {"state": "offline", "error": reasons.get(camera), "frame_rate": None, "owner": None}
            self._put(self._client, camera, health.model_copy(update=silent), 0, if_overdue=True)

    def add_watched(self, camera: str, spans: Iterable[Span]) -> None:
        """A span that starts where a stored one does extends it."""
        if ends := {str(start): end for start, end in spans}:
            self._client.zadd(self._keys.watched(camera), ends, gt=True)

    def watched(self, camera: str, since_us: int = 0) -> list[Span]:
        stored = self._client.zrangebyscore(self._keys.watched(camera), since_us, "+inf", withscores=True)
        return joined((int(start), int(end)) for start, end in stored)

    def delete_watched(self, camera: str) -> None:
        self._client.delete(self._keys.watched(camera))

    def expire_watched(self, camera: str, before_us: int) -> None:
        """Delete the spans that ended before this camera time."""
        self._client.zremrangebyscore(self._keys.watched(camera), 0, f"({before_us}")

    def remember(self, facts: Mapping[str, str]) -> dict[str, str]:
        """Store each fact under its name unless one is there, and return those that then stand."""
        ask_each(self._client, facts, lambda to, name: to.hsetnx(self._keys.first_seen, name, facts[name]))
        return self.recall(facts)

    def recall(self, names: Iterable[str]) -> dict[str, str]:
        stored = ask_each(self._client, names, lambda to, name: to.hget(self._keys.first_seen, name))
        return {name: fact.decode() for name, fact in stored.items() if fact}

    def _put(
        self, to: Commands, camera: str, health: CameraHealth, lifetime_s: float, if_overdue: bool = False
    ) -> None:
        keys = self._keys.health, self._keys.deadlines, self._keys.events
        values = camera, health.model_dump_json(), round(lifetime_s * 1000), int(if_overdue)
        to.eval(_PUT, len(keys), *keys, *values, wall_time_us(), KEPT)

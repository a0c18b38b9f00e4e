"""Redis's list of the history's files. A file that it does not name is no part of the history."""

import json
import re
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import date
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from resight.common.spans import Span, covered_us
from resight.common.times import DAY_US, HOUR_US, to_datetime
from resight_service.storage.client import Client
from resight_service.storage.history.marks import DAY_HOURS, Marks, parse_marks
from resight_service.storage.history.rows import KEPT, NO_CAMERA, Names, Rows
from resight_service.storage.keys import Keys

FOLDER = "history"
WRITER = "writer"  # the field of the history's state that holds the last writer's token
_FILE = re.compile(FOLDER + r"/day=(?P<date>\d{4}-\d\d-\d\d)/[0-9a-f]{16}\.parquet")

Command = Sequence[str | int]  # a Redis command, whose first argument is its key

# These scripts may run in a full Redis, as moving rows out of it is what frees memory.
_CLAIM = """#!lua flags=allow-oom
local state, untidy_days, parts, marks = unpack(KEYS)
local writer, token, day = unpack(ARGV)
redis.call('HSET', state, writer, token)
redis.call('SADD', untidy_days, day)
return {redis.call('HGETALL', parts), redis.call('HGETALL', marks)}
"""
_COMMIT = """#!lua flags=allow-oom
local required, commands, optional = unpack(cjson.decode(ARGV[1]))
local function holds(entry)
    return redis.call('HGET', entry[1], entry[2]) == entry[3]
end
for _, entry in ipairs(required) do
    if not holds(entry) then
        return 0
    end
end
for _, command in ipairs(commands) do
    redis.call(unpack(command))
end
for _, entry_and_command in ipairs(optional) do
    if holds(entry_and_command[1]) then
        redis.call(unpack(entry_and_command[2]))
    end
end
return 1
"""


class Entry(NamedTuple):
    """A field of a Redis hash, with the value that it had when it was read."""

    key: str
    field: str
    value: str


class Part(BaseModel):
    """One camera's rows of one day, which are always in one file."""

    file: str
    rows: int
    from_cameras: list[str]
    erased: list[str] = []  # the cameras that are deleted on request, but still in the file
    # These are of the expired rows alone.
    expired_by_hour: list[int] = []
    expired_span: Span | None = None
    retained_from_s: int | None = None  # the earliest

    @classmethod
    def of(cls, file: str, rows: Rows, names: Names) -> Self:
        cameras = names.cameras.names()
        from_cameras = [cameras[code] for code in np.unique(rows["from_camera"]) if code != NO_CAMERA]
        part = cls(file=file, rows=len(rows), from_cameras=from_cameras)
        expired = rows[rows["retained_from_s"] != KEPT]
        if len(expired):
            times_us = expired["time_us"]
            part.expired_by_hour = np.bincount(times_us // HOUR_US % DAY_HOURS, minlength=DAY_HOURS).tolist()
            part.expired_span = (int(times_us.min()), int(times_us.max()) + 1)
            part.retained_from_s = int(expired["retained_from_s"].min())
        return part

    def count_expired(self, span: Span) -> float:
        """Estimate the number of expired rows in a span. It is 0 only if there are none."""
        if not self.expired_span:
            return 0
        first_us, last_us = self.expired_span
        if span[0] <= first_us and last_us <= span[1]:
            return sum(self.expired_by_hour)
        count = 0.0
        for hour in range(max(first_us, span[0]) // HOUR_US, (min(last_us, span[1]) - 1) // HOUR_US + 1):
            start_us = max(first_us, hour * HOUR_US)
            end_us = min(last_us, (hour + 1) * HOUR_US)
            share = covered_us([span], (start_us, end_us)) / max(1, end_us - start_us)
            count += share * self.expired_by_hour[hour % DAY_HOURS]
        return count

    def without_erased(self, camera: str, rows: Rows, names: Names) -> Rows:
        """Take the erased cameras out of the part's expired rows. The marks see to its other rows."""
        if camera in self.erased:
            rows = rows[rows["retained_from_s"] == KEPT]
        for erased in self.erased:
            is_from_erased = rows["from_camera"] == names.cameras.code(erased)
            rows["from_camera"][is_from_erased & (rows["retained_from_s"] != KEPT)] = NO_CAMERA
        return rows


class Day(NamedTuple):
    """What Redis says of one day at one instant."""

    number: int  # since 1970, in UTC
    parts: dict[str, Part]  # by camera
    marks: Marks


def day_of_file(file: str) -> int | None:
    """Return the day of a file of the history, or None if someone else has put the file there."""
    named = _FILE.fullmatch(file)
    return (date.fromisoformat(named["date"]) - date(1970, 1, 1)).days if named else None


def day_span(day: int) -> Span:
    return day * DAY_US, (day + 1) * DAY_US


def new_file(day: int) -> str:
    return f"{day_folder(day)}/{secrets.token_hex(8)}.parquet"


def day_folder(day: int) -> str:
    return f"{FOLDER}/day={to_datetime(day * DAY_US).date()}"


class Catalogue:
    """The parts of each day. Only the writer that last made a claim can change them."""

    def __init__(self, client: Client, keys: Keys) -> None:
        self._client = client
        self._keys = keys

    def days(self, span: Span | None = None) -> list[int]:
        """Return the days that have files: those that touch the span, or else all."""
        return [int(day) for day in self._client.zrangebyscore(self._keys.history_days, *day_bounds(span))]

    def parts(self, day: int, cameras: Collection[str] | None = None) -> dict[str, Part]:
        key = self._keys.history_parts(day)
        if cameras is None:
            return _parse_parts((camera.decode(), part) for camera, part in self._client.hgetall(key).items())
        return (
            _parse_parts(zip(cameras, self._client.hmget(key, list(cameras)), strict=True)) if cameras else {}
        )

    def read(self, day: int, cameras: Collection[str]) -> Day:
        transaction = self._client.pipeline()
        transaction.hmget(self._keys.history_parts(day), list(cameras))
        transaction.hgetall(self._keys.history_marks(day))
        parts, marks = transaction.execute()
        return Day(day, _parse_parts(zip(cameras, parts, strict=True)), parse_marks(marks))

    def claim(self, day: int) -> tuple[Entry, Day]:
        """Shut out any other writer, and note that the day may get stray files. Return the proof of it."""
        keys = self._keys
        claim = Entry(keys.history_state, WRITER, secrets.token_hex(8))
        script_keys = [
            keys.history_state,
            keys.history_untidy_days,
            keys.history_parts(day),
            keys.history_marks(day),
        ]
        parts, marks = self._client.eval(
            _CLAIM, len(script_keys), *script_keys, claim.field, claim.value, day
        )
        return claim, Day(
            day,
            _parse_parts(zip((camera.decode() for camera in parts[::2]), parts[1::2], strict=True)),
            parse_marks(dict(zip(marks[::2], marks[1::2], strict=True))),
        )

    def shut_out_writers(self) -> None:
        self._client.hdel(self._keys.history_state, WRITER)

    def commit(
        self,
        required: Sequence[Entry],
        commands: Sequence[Command],
        optional: Sequence[tuple[Entry, Command]] = (),
    ) -> bool:
        """Run the commands as one step, unless a required entry has changed.

        Each optional command is run only if its own entry has not changed.
        """
        keys = {
            self._keys.history_state,
            *(entry.key for entry in required),
            *(entry.key for entry, _ in optional),
        }
        keys.update(str(command[1]) for command in (*commands, *(command for _, command in optional)))
        texts = [list(map(str, command)) for command in commands]  # Lua would round large numbers
        return bool(self._client.eval(_COMMIT, len(keys), *keys, json.dumps([required, texts, optional])))

    def changing(self, day: Day, new_parts: Mapping[str, Part | None]) -> list[Command]:
        """Return the commands that replace some cameras' parts. None removes a part."""
        keys = self._keys
        commands: list[Command] = []
        for camera, part in new_parts.items():
            if part:
                content = part.model_dump_json(exclude_defaults=True)
                commands.append(("HSET", keys.history_parts(day.number), camera, content))
            else:
                commands.append(("HDEL", keys.history_parts(day.number), camera))
            start = f"{day.number}:start"
            end = f"{day.number}:end"
            if part and part.expired_span:
                start_us, end_us = part.expired_span
                commands.append(("ZADD", keys.history_ends(camera), start_us, start, end_us, end))
            else:
                commands.append(("ZREM", keys.history_ends(camera), start, end))

        parts = [part for part in {**day.parts, **new_parts}.values() if part]
        retained_from_s = min((part.retained_from_s for part in parts if part.retained_from_s), default=None)
        for key, score in (
            (keys.history_days, day.number if parts else None),
            (keys.history_ages, retained_from_s),
        ):
            commands.append(("ZREM", key, day.number) if score is None else ("ZADD", key, score, day.number))
        return commands


def day_bounds(span: Span | None) -> tuple[int | str, int | str]:
    return (span[0] // DAY_US, (span[1] - 1) // DAY_US) if span else ("-inf", "+inf")


def _parse_parts(stored: Iterable[tuple[str, bytes | None]]) -> dict[str, Part]:
    return {camera: Part.model_validate_json(part) for camera, part in stored if part}

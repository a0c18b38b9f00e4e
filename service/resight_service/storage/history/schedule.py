"""Choosing what to write to the history's files next."""

from collections.abc import Mapping
from typing import NamedTuple

from resight.common.times import HOUR_US
from resight_service.storage.client import Client
from resight_service.storage.history.catalogue import Catalogue
from resight_service.storage.history.marks import hour_span, parse_marks, stamp_time_ms
from resight_service.storage.keys import Keys

# An hour that has been quiet for the longer time is written, and takes along those of the shorter. That
# spares a file from being written again for each of its cameras.
DUE_MS = 300_000
SETTLED_MS = 60_000
MAX_OVERDUE_S = 600  # likewise, rows outlast the `statistics` period by up to this, or by a tenth of it


class Job(NamedTuple):
    """Some cameras whose rows of one day should be written."""

    day: int
    cameras: set[str]
    deletions: dict[str, str]  # the stamp of each camera's deletion on request, if it has one


def quiet_ms(hour: int, stamp: str, now_ms: float) -> float:
    """Return how long a marked hour has been over and unchanged. A clock that is ahead delays it an hour."""
    changed_ms = stamp_time_ms(stamp)
    _, end_us = hour_span(hour)
    return now_ms - max(changed_ms, min(end_us / 1000, changed_ms + HOUR_US / 1000))


class Schedule:
    """The finder of the next job. It takes the days in turn, so that one which fails holds up no other."""

    def __init__(self, client: Client, keys: Keys, catalogue: Catalogue, statistics_s: float) -> None:
        self._client = client
        self._keys = keys
        self._catalogue = catalogue
        self._statistics_s = statistics_s
        self._last_day = 0

    def next_job(self, now_ms: float) -> Job | None:
        overdue_s = now_ms / 1000 - self._statistics_s - min(MAX_OVERDUE_S, self._statistics_s / 10)
        pipeline = self._client.pipeline(transaction=False)
        pipeline.hgetall(self._keys.history_deletions)
        pipeline.zrangebyscore(self._keys.history_ages, 0, overdue_s)
        pipeline.zrange(self._keys.history_marked_days, 0, -1)
        deletion_fields, old_days, marked_days = pipeline.execute()

        deletions_by_day: dict[int, dict[str, str]] = {}
        for camera, stamps in parse_marks(deletion_fields).items():
            for day, stamp in stamps.items():
                deletions_by_day.setdefault(day, {})[camera] = stamp

        for day in sorted({*deletions_by_day, *map(int, old_days), *map(int, marked_days)}, key=self._turn):
            deletions = deletions_by_day.get(day, {})
            cameras = set(deletions) or self._settled_cameras(day, now_ms)
            if str(day).encode() in old_days:
                cameras |= self._expiring_cameras(day, now_ms)
            if cameras:
                self._last_day = day
                return Job(day, cameras, deletions)
        return None

    def expiry_s(self, now_ms: float) -> float:
        """Return the time up to which rows have outlasted the `statistics` period."""
        return now_ms / 1000 - self._statistics_s

    def _turn(self, day: int) -> tuple[bool, int]:
        return day <= self._last_day, day

    def _settled_cameras(self, day: int, now_ms: float) -> set[str]:
        marks = parse_marks(self._client.hgetall(self._keys.history_marks(day)))
        longest_ms = {camera: _longest_quiet_ms(stamps, now_ms) for camera, stamps in marks.items()}
        if max(longest_ms.values(), default=0) < DUE_MS:
            return set()
        return {camera for camera, camera_ms in longest_ms.items() if camera_ms >= SETTLED_MS}

    def _expiring_cameras(self, day: int, now_ms: float) -> set[str]:
        return {
            camera
            for camera, part in self._catalogue.parts(day).items()
            if part.retained_from_s and part.retained_from_s <= self.expiry_s(now_ms)
        }


def _longest_quiet_ms(stamps: Mapping[int, str], now_ms: float) -> float:
    return max(quiet_ms(hour, stamp, now_ms) for hour, stamp in stamps.items())

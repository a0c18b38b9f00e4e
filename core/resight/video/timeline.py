"""Gives a file's packets their times, where its timestamps are missing, stray, leap or start again."""

from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from itertools import islice
from typing import NamedTuple

from resight.common.spans import Span
from resight.video.frames import Packet

REORDER_DEPTH = 16  # frames; the most that H.264 allows
MIN_LEAP_US = 3_000_000  # a shorter step forward is only a few lost frames

_LOOK_AHEAD = 64  # packets; a longer run of wrong timestamps is taken for a leap and a new start
_MIN_STRAY_US = 300_000
_MIN_RESTART_US = 2_000_000  # a shorter step back is reordering, where the frame rate has dropped
# So few packets at either end of a file, so far from the rest, are strays that had no chance to return.
_LONE_PACKETS = 2
_MIN_LONE_LEAP_US = 60_000_000


class Timing(NamedTuple):
    """How a file's timestamps are to be read."""

    interval_us: float  # between frames
    is_reordered: bool  # whether it has B-frames
    counts_frames: bool  # and pays no heed to timestamps
    closes_leaps: bool = False

    @property
    def leap_us(self) -> float:
        return max(MIN_LEAP_US, REORDER_DEPTH * self.interval_us)


class Timeline:
    """One pass over a file's packets. Afterwards it can tell what was wrong with their timestamps."""

    def __init__(self, timing: Timing, *, is_from_start: bool = True) -> None:
        self.leaps: list[Span] = []  # the times that the timestamps pass over
        self.has_moved_times = False
        self._timing = timing
        self._is_from_start = is_from_start
        self._interval_us = round(timing.interval_us)
        self._restart_us = max(_MIN_RESTART_US, REORDER_DEPTH * self._interval_us)
        in_order_us = max(_MIN_STRAY_US, 2 * self._interval_us)
        self._stray_us = self._restart_us if timing.is_reordered else in_order_us
        self._ahead = deque[tuple[Packet, int | None]]()  # each with its stated time
        self._offset_us = 0
        self._newest_us = 0
        self._count = 0
        self._strays_left = 0

    def timed(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        """Yield the packets with `pts` in microseconds."""
        for packet in packets:
            self._ahead.append((packet, None if self._timing.counts_frames else stated_time_us(packet)))
            if len(self._ahead) > _LOOK_AHEAD:
                yield self._next()
        while self._ahead:
            yield self._next()

    def _next(self) -> Packet:
        packet, stated_us = self._ahead.popleft()
        if self._timing.counts_frames:
            time_us = round(self._count * self._timing.interval_us)
        else:
            time_us = self._time_of(stated_us) if self._count else self._first_time_us(stated_us or 0)
        self._newest_us = max(self._newest_us, time_us) if self._count else time_us
        self._count += 1
        packet.pts = time_us
        return packet

    def _first_time_us(self, stated_us: int) -> int:
        """Return the first packet's time. It has none before it, so only those after can show it astray."""
        next_us = [other_us for _, other_us in islice(self._ahead, REORDER_DEPTH) if other_us is not None]
        if next_us and max(next_us) < stated_us - self._restart_us:
            self.has_moved_times = True
            return min(next_us) - self._interval_us
        return stated_us

    def _time_of(self, stated_us: int | None) -> int:
        expected_us = self._newest_us + self._interval_us
        step_us = 0 if stated_us is None else stated_us + self._offset_us - self._newest_us
        if not self._strays_left and abs(step_us) > self._stray_us:
            self._strays_left = self._count_strays(self._newest_us + step_us)
        if self._strays_left:
            self._strays_left -= 1
            self.has_moved_times = True
            return expected_us
        if stated_us is None:
            return expected_us

        is_leap = step_us > self._timing.leap_us
        if step_us < -self._restart_us or (is_leap and (self._timing.closes_leaps or self._is_lone(step_us))):
            self._offset_us = expected_us - stated_us
            self.has_moved_times = True
        elif is_leap:
            self.leaps.append((expected_us, self._newest_us + step_us))
        return stated_us + self._offset_us

    def _count_strays(self, time_us: int) -> int:
        """Return how many packets, from this one on, lie off a line of time that later ones return to."""
        later_us = [stated_us + self._offset_us for _, stated_us in self._ahead if stated_us is not None]
        soon_us = islice(later_us, REORDER_DEPTH)
        is_overtaken = time_us > self._newest_us and any(0 < other - time_us < 10**7 for other in soon_us)
        is_followed_by_earlier = bool(later_us) and later_us[0] < time_us
        if self._timing.is_reordered and is_overtaken and is_followed_by_earlier:
            return 0  # it was only sent ahead of the B-frames that depend on it
        before_us = time_us
        for count, other_us in enumerate(later_us, 1):
            expected_us = self._newest_us + (count + 1) * self._interval_us
            jumps_back = (other_us - before_us) * (time_us - self._newest_us) < 0
            is_jump = jumps_back and abs(other_us - before_us) > self._stray_us / 2
            if is_jump and abs(other_us - expected_us) <= self._stray_us:
                return count
            before_us = other_us
        return 0

    def _is_lone(self, step_us: int) -> bool:
        is_at_start = self._is_from_start and self._count <= _LONE_PACKETS
        is_at_end = len(self._ahead) < _LONE_PACKETS
        return step_us > _MIN_LONE_LEAP_US and (is_at_start or is_at_end)


def to_microseconds(ticks: int | None, time_base: Fraction | None) -> int | None:
    if ticks is None or not time_base:
        return None
    return round(ticks * 1_000_000 * time_base)


def stated_time_us(packet: Packet) -> int | None:
    ticks = packet.dts if packet.pts is None else packet.pts
    return to_microseconds(ticks, packet.time_base)

"""Gives a live stream's frames their times."""

from collections import deque
from typing import NamedTuple

MEMORY_US = 60_000_000  # raising it rides out longer congestion, and follows a drifting camera more slowly
MAX_REORDER_US = 1_000_000  # a longer step back means that the timestamps have started again


class _Arrival(NamedTuple):
    time_us: int
    offset_us: int  # the time of arrival minus the frame's timestamp


class StreamClock:
    """A converter of a stream's timestamps to the time of day.

    The timestamps give the spacing of the frames. The offset is that of the least delayed recent frame.
    """

    def __init__(self) -> None:
        # Times and offsets both rise along it, so its first offset is the least of the last MEMORY_US.
        self._arrivals: deque[_Arrival] = deque()
        self._last_stamp_us: int | None = None

    def time_of(self, stamp_us: int | None, arrival_us: int) -> int:
        """Return the next frame's time. A frame with no timestamp gets its time of arrival."""
        if stamp_us is None:
            return arrival_us
        if self._last_stamp_us is not None and stamp_us < self._last_stamp_us - MAX_REORDER_US:
            self._arrivals.clear()
        self._last_stamp_us = stamp_us
        offset_us = arrival_us - stamp_us
        while self._arrivals and self._arrivals[-1].offset_us >= offset_us:
            self._arrivals.pop()
        self._arrivals.append(_Arrival(arrival_us, offset_us))
        while self._arrivals[0].time_us < arrival_us - MEMORY_US:
            self._arrivals.popleft()
        return stamp_us + self._arrivals[0].offset_us

"""Giving a live stream's frames their times."""

from collections import deque

MEMORY_US = 60_000_000  # raising it rides out longer congestion, and follows a drifting camera more slowly
MAX_REORDER_US = 1_000_000


class StreamClock:
    """The stream's own timestamps give the spacing, and the least delayed recent arrival the time of day."""

    def __init__(self) -> None:
        self._offsets = deque[tuple[int, int]]()  # arrival and offset, both rising
        self._last_stamp_us: int | None = None

    def time_of(self, stamp_us: int | None, arrival_us: int) -> int:
        if stamp_us is None:
            return arrival_us
        if self._last_stamp_us is not None and stamp_us < self._last_stamp_us - MAX_REORDER_US:
            self._offsets.clear()  # the timestamps have started again
        self._last_stamp_us, offset_us = stamp_us, arrival_us - stamp_us
        while self._offsets and self._offsets[-1][1] >= offset_us:
            self._offsets.pop()
        self._offsets.append((arrival_us, offset_us))
        while self._offsets[0][0] < arrival_us - MEMORY_US:
            self._offsets.popleft()
        return stamp_us + self._offsets[0][1]

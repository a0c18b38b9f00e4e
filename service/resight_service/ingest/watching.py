"""Keeps the times that a live camera has watched, and the warnings about its picture."""

import logging
from collections import deque
from collections.abc import Sequence

from resight.common.spans import Span
from resight.common.times import to_rfc3339
from resight.detection.health.faults import Fault, describe_faults

log = logging.getLogger(__name__)

MAX_UNSTORED_SPANS = 1000  # while Redis is down; the oldest go first
MAX_BREAK_US = 3_000_000  # between frames, within one watched span
ENDED_AFTER_US = 10_000_000  # detection may be this far behind the frames when it finds trouble
WARNING_US = 60_000_000  # how long a warning stays after its fault


class WatchedTime:
    """The spans that a camera has watched.

    A stored span cannot be taken back. So a frame counts only once it is known to have had no fault.
    """

    def __init__(self) -> None:
        self.spans = deque[Span](maxlen=MAX_UNSTORED_SPANS)  # the last is still growing
        self._unjudged = deque[tuple[int, bool]]()  # frames' times, and whether detection kept up with each
        self._may_extend = False

    def add_frame(self, time_us: int, kept_up: bool) -> None:
        self._unjudged.append((time_us, kept_up))

    def judge(self, faults: Sequence[Fault], until_us: int | None = None) -> None:
        """Count the frames before a time, or else all of them."""
        if self._unjudged:
            faults = [
                fault for fault in faults if fault.is_unwatched and fault.until_us > self._unjudged[0][0]
            ]
        while self._unjudged and (until_us is None or self._unjudged[0][0] < until_us):
            time_us, kept_up = self._unjudged.popleft()
            is_spoiled = any(fault.from_us <= time_us < fault.until_us for fault in faults)
            if kept_up and not is_spoiled:
                self._mark(time_us)
            else:
                self._may_extend = False  # so that statistics see a gap, and not an empty road

    def _mark(self, time_us: int) -> None:
        """Extend the last span to this time, or begin a new span after a break."""
        if self.spans and self._may_extend:
            start_us, end_us = self.spans[-1]
            if abs(time_us - end_us) < MAX_BREAK_US:
                self.spans[-1] = (start_us, time_us)
                return
        self.spans.append((time_us, time_us))
        self._may_extend = True


class FaultWarnings:
    """The warnings about a camera's present and recent faults, each of which is logged as it begins."""

    def __init__(self, camera_id: str) -> None:
        self.warnings: list[str] = []
        self._camera_id = camera_id
        self._causes: set[str] = set()

    def update(self, faults: Sequence[Fault], now_us: int) -> None:
        recent = [fault for fault in faults if abs(now_us - fault.until_us) < WARNING_US]
        present = {fault.cause: fault for fault in recent if now_us - fault.until_us < ENDED_AFTER_US}
        for cause, fault in present.items():
            if cause not in self._causes:
                log.warning(
                    "Camera %r: %s", self._camera_id, fault.warning(f"since {to_rfc3339(fault.from_us)}")
                )
        self._causes = set(present)
        self.warnings = describe_faults(recent)

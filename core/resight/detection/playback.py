"""Playing a site's recordings together, in camera time, and reporting their vehicles."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from resight.crops import encode_crop
from resight.detection.background import SAMPLE_INTERVAL_S
from resight.detection.passages import Detector, Passage
from resight.detection.video import Recording
from resight.detection.zone import Zone
from resight.errors import InputError
from resight.reports import Report
from resight.site import Camera
from resight.times import to_datetime, to_microseconds

LOOK_AHEAD_S = 5.0


class Tick(NamedTuple):
    """One frame of one camera has been looked at."""

    time_us: int
    camera: str
    share_done: float
    reports: list[Report]
    last: bool = False


class Player:
    """One camera's recording. Making one checks the file, the zone and the line."""

    def __init__(self, camera: Camera) -> None:
        if not camera.source or not camera.start:
            raise InputError(f"camera {camera.id!r} has no recording")
        self.camera, self._start_us = (
            camera,
            to_microseconds(camera.start) + round(camera.clock_offset_s * 1e6),
        )
        try:
            self._recording = Recording(camera.source)
            self._zone = Zone(camera.zone, self._recording.width, self._recording.height)
            self._check_line()
        except InputError as error:
            raise InputError(f"camera {camera.id!r}: {error}") from error
        self.size_bytes = camera.source.stat().st_size

    def ticks(self) -> Iterator[Tick]:
        opening = takewhile(lambda frame: frame.time_s < LOOK_AHEAD_S, self._recording.frames(warn=False))
        samples = {frame.time_s // SAMPLE_INTERVAL_S: frame.image for frame in opening}
        detector = Detector(
            self._zone, np.array(self.camera.line) if self.camera.line else None, [*samples.values()]
        )
        samples.clear()
        time_us = self._start_us
        for frame in self._recording.frames():
            time_us = self._start_us + round(frame.time_s * 1e6)
            share = min(1, frame.time_s / self._recording.duration_s) if self._recording.duration_s else 0
            yield Tick(
                time_us, self.camera.id, share, [self._report(passage) for passage in detector.step(frame)]
            )
        yield Tick(
            time_us, self.camera.id, 1, [self._report(passage) for passage in detector.finish()], last=True
        )

    def _report(self, passage: Passage) -> Report:
        time_us = self._start_us + 1000 * round(passage.time_s * 1000)
        # The same recording always gives the same ids, so playing it again stores nothing twice.
        report_id = f"{self.camera.id}-{to_datetime(time_us):%Y%m%dT%H%M%S}-{passage.track}"
        x, y = passage.centre.round(1).tolist()
        return Report(report_id, self.camera.id, time_us, encode_crop(passage.crop), (x, y))

    def _check_line(self) -> None:
        if self.camera.line and not self._zone.touches(np.array(self.camera.line)):
            size = f"{self._recording.width}x{self._recording.height}"
            raise InputError(f"the line lies outside the zone or the {size} picture, so nothing can cross it")


def in_time_order(cameras: Sequence[Iterator[Tick]]) -> Iterator[Tick]:
    return heapq.merge(*cameras, key=lambda tick: tick.time_us)

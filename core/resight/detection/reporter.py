"""One camera's frames in, its reports out. Files and streams both come this way."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np

from resight.common.arrays import Image
from resight.common.reports import Report
from resight.common.times import to_datetime
from resight.detection.crossings import Crossing, CrossingFinder, Detection
from resight.detection.motion.background import SAMPLE_INTERVAL_S
from resight.detection.motion.detector import Detector
from resight.detection.zone import Zone
from resight.imaging.crops import JPEG_SETTINGS, encode_crop
from resight.imaging.framing import Framing
from resight.site import Camera
from resight.video.frames import Frame, Size

LOOK_AHEAD_S = 5.0
MIN_INTERVAL_US = 4000  # frames closer than this carry no usable time
MAX_GAP_US = 3_000_000  # tracks do not outlast a longer gap
STALE_US = 60_000_000  # nor does the picture of the road outlast one this long

FrameObserver = Callable[[Frame, list[Detection]], None]


class ReportMaker:
    """Passages as reports. Their times count from `origin_us`."""

    def __init__(self, camera: Camera, zone: Zone, origin_us: int) -> None:
        self._camera, self._zone, self._origin_us = camera.id, zone, origin_us
        self._framing = Framing(zone.rectify, camera.mirror)

    def reports(self, passages: Iterable[Crossing]) -> list[Report]:
        return list(map(self._report, passages))

    def _report(self, passage: Crossing) -> Report:
        time_us = self._origin_us + 1000 * round(passage.moment.time_s * 1000)
        x, y = (passage.moment.centre / self._zone.stretch).round(1).tolist()
        return Report(
            # The same recording always gives the same ids, so playing it again stores nothing twice.
            id=f"{self._camera}-{to_datetime(time_us):%Y%m%dT%H%M%S}-{passage.track}",
            camera=self._camera,
            time_us=time_us,
            crops=tuple(map(encode_crop, passage.views.crops(self._framing, self._zone.inside))),
            centre=(x, y),
            heading_deg=passage.heading_deg,
            track=passage.track,
        )


class Reporter:
    """It starts afresh after a long gap, and when the picture's size changes."""

    def __init__(
        self, camera: Camera, drawn_size: Size | None = None, observer: FrameObserver | None = None
    ) -> None:
        self.drawn_size = camera.picture_size or drawn_size
        self._camera, self._observer = camera, observer
        self._run: _Run | None = None
        self._last_us = 0

    @property
    def settled_us(self) -> int:
        """Every report of an earlier time has been given."""
        return min(self._last_us, self._run.settled_us) if self._run else self._last_us

    def step(self, frame: Frame) -> list[Report]:
        reports, gap_us = [], frame.time_us - self._last_us
        if self._run:
            if frame.size != self._run.zone.size or not -MAX_GAP_US < gap_us < STALE_US:
                reports, self._run = self.finish(), None
            elif gap_us < MIN_INTERVAL_US:
                return []
            elif gap_us > MAX_GAP_US:
                reports = self.finish()
        if not self._run:
            self.drawn_size = self.drawn_size or frame.size
            zone = Zone(self._camera, frame.size, self.drawn_size)
            self._run = _Run(self._camera, zone, frame.time_us, self._observer)
        self._last_us = frame.time_us
        return reports + self._run.step(frame)

    def finish(self) -> list[Report]:
        """The reports of vehicles that are still in view. More frames may follow."""
        return self._run.finish() if self._run else []


class _Run:
    """Frames of one size with no long gap. The first are held back until the road has been learned."""

    def __init__(self, camera: Camera, zone: Zone, origin_us: int, observer: FrameObserver | None) -> None:
        self.zone, self._origin_us, self._observer = zone, origin_us, observer
        self._longest_wait_s = camera.longest_wait_s
        self._maker, self._passages = ReportMaker(camera, zone, origin_us), CrossingFinder(zone.line)
        self._detector: Detector | None = None
        self._held: list[tuple[int, Image]] = []  # as JPEG: five seconds of 4K would take gigabytes
        self._samples: dict[int, Image] = {}

    @property
    def settled_us(self) -> int:
        open_s = min(self._passages.earliest_open_s, 1e9) if self._detector else 0
        return self._origin_us + round(open_s * 1e6) - 1000

    def step(self, frame: Frame) -> list[Report]:
        if self._detector:
            return self._detect(self._detector, frame)
        time_s = (frame.time_us - self._origin_us) / 1e6
        self._held.append((frame.time_us, cv2.imencode(".jpg", frame.image, JPEG_SETTINGS)[1]))
        if (slot := int(time_s / SAMPLE_INTERVAL_S + 1e-3)) not in self._samples:
            self._samples[slot] = self.zone.shrink(frame.image)
        return self._catch_up() if time_s >= LOOK_AHEAD_S else []

    def finish(self) -> list[Report]:
        reports = [] if self._detector else self._catch_up()
        if self._detector:
            self._detector.drop_tracks()
        return reports + self._maker.reports(self._passages.finish())

    def _catch_up(self) -> list[Report]:
        self._detector = detector = Detector(self.zone, list(self._samples.values()), self._longest_wait_s)
        held, self._held, self._samples = self._held, [], {}
        frames = (Frame(time_us, np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))) for time_us, jpeg in held)
        return [report for frame in frames for report in self._detect(detector, frame)]

    def _detect(self, detector: Detector, frame: Frame) -> list[Report]:
        time_s = (frame.time_us - self._origin_us) / 1e6
        detections = detector.step(frame.image, time_s)
        if self._observer:
            self._observer(frame, detections)
        return self._maker.reports(self._passages.step(frame.image, time_s, detections, detector.followed))

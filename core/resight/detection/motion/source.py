"""Motion detection as a track source."""

from collections.abc import Iterator

import cv2
import numpy as np

from resight.common.arrays import Image
from resight.detection.motion.background import SAMPLE_INTERVAL_S
from resight.detection.motion.detector import Detector, Look
from resight.detection.track_source import TrackedFrame
from resight.detection.zone import Zone
from resight.imaging.crops import JPEG_SETTINGS
from resight.video.frames import Frame

LOOK_AHEAD_S = 5.0
_ROUNDING_SLACK = 1e-3  # of an interval, so that a frame on its boundary counts as the next interval's


class MotionSource:
    """A track source that finds vehicles by their motion against the background.

    It holds back the first `LOOK_AHEAD_S` of frames and learns the background from them. It then goes
    through those frames too, so that the vehicles in them are not lost.
    """

    def __init__(self, zone: Zone, origin_us: int, longest_wait_s: float) -> None:
        self._zone = zone
        self._origin_us = origin_us
        self._longest_wait_s = longest_wait_s
        self._detector: Detector | None = None
        self._held_jpegs: list[tuple[int, Image]] = []  # with times; raw 4K frames would take gigabytes
        self._samples_by_interval: dict[int, Image] = {}
        self._passed_over: list[Frame] = []  # since the last frame that was tracked
        self._last_offered_s = 0.0

    def step(self, frame: Frame) -> Iterator[TrackedFrame]:
        if self._detector:
            yield from self._offer(self._detector, frame)
            return
        self._hold(frame)
        if self._time_s(frame) >= LOOK_AHEAD_S:
            yield from self._catch_up()

    def finish(self) -> Iterator[TrackedFrame]:
        if self._held_jpegs:
            yield from self._catch_up()
        if self._detector:
            yield from self._track_passed_over(self._detector)
            self._detector.drop_tracks()

    def _hold(self, frame: Frame) -> None:
        _, jpeg = cv2.imencode(".jpg", frame.image, JPEG_SETTINGS)
        self._held_jpegs.append((frame.time_us, jpeg))
        interval = int(self._time_s(frame) / SAMPLE_INTERVAL_S + _ROUNDING_SLACK)
        if interval not in self._samples_by_interval:
            self._samples_by_interval[interval] = self._zone.shrink(frame)

    def _catch_up(self) -> Iterator[TrackedFrame]:
        """Learn the background, and track the held frames, decoding one at a time."""
        detector = Detector(self._zone, list(self._samples_by_interval.values()), self._longest_wait_s)
        held_jpegs = self._held_jpegs
        self._detector = detector
        self._held_jpegs = []
        self._samples_by_interval = {}
        for time_us, jpeg in held_jpegs:
            image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
            yield from self._offer(detector, Frame(time_us, image))

    def _offer(self, detector: Detector, frame: Frame) -> Iterator[TrackedFrame]:
        """Track a frame, unless the pace allows it to be passed over."""
        time_s = self._time_s(frame)
        frame_interval_s = time_s - self._last_offered_s
        self._last_offered_s = time_s
        if detector.pace.may_pass_over(time_s, frame_interval_s):
            self._passed_over.append(frame)
            return
        look = detector.look(frame, time_s)
        if self._passed_over and not detector.expects(look):
            yield from self._track_passed_over(detector)
            look = detector.look(frame, time_s)
        passed_over = self._passed_over
        self._passed_over = []
        yield _track(detector, frame, look)._replace(passed_over=passed_over)

    def _track_passed_over(self, detector: Detector) -> Iterator[TrackedFrame]:
        frames = self._passed_over
        self._passed_over = []
        for frame in frames:
            look = detector.look(frame, self._time_s(frame))
            yield _track(detector, frame, look)

    def _time_s(self, frame: Frame) -> float:
        return (frame.time_us - self._origin_us) / 1e6


def _track(detector: Detector, frame: Frame, look: Look) -> TrackedFrame:
    detections = detector.track(look)
    return TrackedFrame(frame, detections, detector.live_tracks, detector.trouble(look.time_s))

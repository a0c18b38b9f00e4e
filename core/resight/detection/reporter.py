"""Detects vehicles in a camera's frames, from a file or a stream, and returns their reports."""

from collections.abc import Iterable
from typing import NamedTuple

from resight.common.reports import Report
from resight.detection.health.faults import Fault
from resight.detection.health.monitor import PictureMonitor
from resight.detection.sources import choose_source
from resight.detection.spoiled_frames import SpoiledFrames
from resight.detection.track_reporter import TrackReporter
from resight.detection.track_source import FrameObserver
from resight.detection.zone import Zone
from resight.site import Camera
from resight.video.frames import Frame, Size

MIN_INTERVAL_US = 4000  # a frame that follows sooner has no usable time, and is skipped
UNTIMED_RATE = 0.02  # by which the share of such frames follows each frame
MAX_UNTIMED_SHARE = 0.7
MAX_GAP_US = 3_000_000  # a longer gap ends all tracks
RESTART_GAP_US = 60_000_000  # after a gap this long, what the source has learned is out of date
MAX_PASSED_BY = 5  # vehicles; if more go by and none has ever crossed a line, the line is out of place


class _Run(NamedTuple):
    """The detection of frames of one size with no long gap."""

    spoiled_frames: SpoiledFrames
    reporter: TrackReporter


class Reporter:
    """One camera's detection, which carries on through gaps in the video and changes of its size.

    `drawn_size` is the size of the picture that the camera's zone and line were drawn on. Unless the camera
    or the caller gives it, it is the size of the first frame. `first_frames` are for the `PictureMonitor`.
    """

    def __init__(
        self,
        camera: Camera,
        drawn_size: Size | None = None,
        observer: FrameObserver | None = None,
        first_frames: Iterable[Frame] = (),
    ) -> None:
        self.drawn_size = camera.picture_size or drawn_size
        self.monitor = PictureMonitor(camera, first_frames)
        self._camera = camera
        self._observer = observer
        self._run: _Run | None = None
        self._first_frame_us = 0  # of the run
        self._last_frame_us = 0
        self._untimed_share = 0.0  # of the recent frames
        self._has_reported = False

    @property
    def settled_us(self) -> int:
        """The time before which every report has been returned."""
        return self._run.reporter.settled_us if self._run else self._last_frame_us

    @property
    def faults(self) -> list[Fault]:
        """What has been wrong with the picture so far."""
        faults = list(self.monitor.faults)
        is_passed_by = self._run and self._run.reporter.passed_by > MAX_PASSED_BY and not self._has_reported
        if is_passed_by and "unreliable" not in self._camera.ignore_faults:
            cause = "vehicles pass, but none has crossed a line: see where it lies with 'resight preview'"
            faults.append(Fault("unreliable", cause, self._first_frame_us, self._last_frame_us + 1))
        return faults

    def step(self, frame: Frame) -> list[Report]:
        """Take the next frame, and return the reports that are now complete."""
        reports = []
        if self._run:
            gap_us = frame.time_us - self._last_frame_us
            time_jumped = gap_us <= -MAX_GAP_US or gap_us >= RESTART_GAP_US
            if time_jumped or frame.size != self._run.reporter.zone.size:
                reports = self.finish()
                self._run = None
            elif gap_us < MIN_INTERVAL_US:
                self._note_untimed(frame)
                return []
            elif gap_us > MAX_GAP_US:
                reports = self.finish()
        if not self._run:
            self._run = self._start_run(frame)
        self._last_frame_us = frame.time_us
        self._untimed_share *= 1 - UNTIMED_RATE
        self.monitor.step(frame, self._run.reporter.zone)
        if self._run.spoiled_frames.are_many:
            self.monitor.note_trouble("many of its frames are spoiled", frame.time_us)
        return reports + self._detect(self._run, self._run.spoiled_frames.step(frame))

    def finish(self) -> list[Report]:
        """Return the reports of vehicles that are still in view. More frames may follow."""
        return self._detect(self._run, self._run.spoiled_frames.release(), is_last=True) if self._run else []

    def _note_untimed(self, frame: Frame) -> None:
        self._untimed_share += UNTIMED_RATE * (1 - self._untimed_share)
        if self._untimed_share > MAX_UNTIMED_SHARE:
            self.monitor.note_trouble(
                "its frames' timestamps come in bunches, with gaps between", frame.time_us
            )

    def _detect(self, run: _Run, frames: list[Frame], is_last: bool = False) -> list[Report]:
        reports = [report for frame in frames for report in run.reporter.step(frame)]
        if is_last:
            reports += run.reporter.finish()
        for trouble, time_us in run.reporter.take_troubles():
            self.monitor.note_trouble(trouble, time_us)
        self._has_reported |= bool(reports)
        return reports

    def _start_run(self, first_frame: Frame) -> _Run:
        self.drawn_size = self.drawn_size or first_frame.size
        self._first_frame_us = first_frame.time_us
        zone = Zone(self._camera, first_frame.size, self.drawn_size)
        source = choose_source(self._camera, zone, first_frame.time_us)
        reporter = TrackReporter(self._camera, zone, first_frame.time_us, source, self._observer)
        return _Run(SpoiledFrames(zone), reporter)

"""Detects vehicles in a camera's frames, from a file or a stream, and returns their reports."""

from resight.common.reports import Report
from resight.detection.sources import choose_source
from resight.detection.track_reporter import TrackReporter
from resight.detection.track_source import FrameObserver
from resight.detection.zone import Zone
from resight.site import Camera
from resight.video.frames import Frame, Size

MIN_INTERVAL_US = 4000  # a frame that follows sooner has no usable time, and is skipped
MAX_GAP_US = 3_000_000  # a longer gap ends all tracks
RESTART_GAP_US = 60_000_000  # after a gap this long, what the source has learned is out of date


class Reporter:
    """One camera's detection, which carries on through gaps in the video and changes of its size.

    `drawn_size` is the size of the picture that the camera's zone and line were drawn on. Unless the camera
    or the caller gives it, it is the size of the first frame.
    """

    def __init__(
        self, camera: Camera, drawn_size: Size | None = None, observer: FrameObserver | None = None
    ) -> None:
        self.drawn_size = camera.picture_size or drawn_size
        self._camera = camera
        self._observer = observer
        self._run: TrackReporter | None = None  # for frames of one size with no long gap
        self._last_frame_us = 0

    @property
    def settled_us(self) -> int:
        """The time before which every report has been returned."""
        return self._run.settled_us if self._run else self._last_frame_us

    def step(self, frame: Frame) -> list[Report]:
        """Take the next frame, and return the reports that are now complete."""
        reports = []
        if self._run:
            gap_us = frame.time_us - self._last_frame_us
            time_jumped = gap_us <= -MAX_GAP_US or gap_us >= RESTART_GAP_US
            if time_jumped or frame.size != self._run.zone.size:
                reports = self.finish()
                self._run = None
            elif gap_us < MIN_INTERVAL_US:
                return []
            elif gap_us > MAX_GAP_US:
                reports = self.finish()
        if not self._run:
            self._run = self._start_run(frame)
        self._last_frame_us = frame.time_us
        return reports + self._run.step(frame)

    def finish(self) -> list[Report]:
        """Return the reports of vehicles that are still in view. More frames may follow."""
        return self._run.finish() if self._run else []

    def _start_run(self, first_frame: Frame) -> TrackReporter:
        self.drawn_size = self.drawn_size or first_frame.size
        zone = Zone(self._camera, first_frame.size, self.drawn_size)
        source = choose_source(self._camera, zone, first_frame.time_us)
        return TrackReporter(self._camera, zone, first_frame.time_us, source, self._observer)

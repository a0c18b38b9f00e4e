"""Playing a camera's recordings, a stretch at a time.

Each stretch is detected on its own, so they can run side by side, and a run can go on where another stopped.
"""

import heapq
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from resight.common.errors import naming_camera
from resight.common.reports import Report
from resight.common.spans import Span
from resight.detection.reporter import Reporter
from resight.detection.sources import choose_source
from resight.detection.track_file import TrackFile
from resight.detection.track_reporter import TrackReporter
from resight.detection.track_source import FrameObserver
from resight.detection.zone import Zone
from resight.site import Camera
from resight.video.footage import Clip, Footage

log = logging.getLogger(__name__)

STRETCH_US = 1_800_000_000
LEAD_IN_US = 20_000_000  # played before a stretch, beyond the longest wait, to learn the road


class Tick(NamedTuple):
    """One frame has been looked at."""

    segment: "Segment"
    time_us: int
    settled_us: int  # all of the stretch's reports before this time have been given
    reports: list[Report]


class Recording:
    """One camera's files. Making one checks them, the zone and the line."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        with naming_camera(camera.id):
            self.footage = Footage(camera)
            self.drawn_size = camera.picture_size or self.footage.clips[0].file.size
            for size in {clip.file.size for clip in self.footage.clips}:
                Zone(camera, size, self.drawn_size)
            self.tracks = TrackFile(camera.tracks, camera.id) if camera.tracks else None
        if self.tracks:
            frames = sum(clip.file.duration_us * clip.file.frame_rate / 1e6 for clip in self.footage.clips)
            if max(self.tracks.boxes) > 1.05 * frames + 1:
                counts = f"frame {max(self.tracks.boxes)}, but the video has about {frames:.0f}"
                self.footage.warnings.append(
                    f"its tracks go on to {counts}: were they made at another frame rate?"
                )

    def log_warnings(self) -> None:
        for warning in self.footage.warnings:
            log.warning("Camera %r: %s", self.camera.id, warning)

    def segments(self) -> list["Segment"]:
        """They begin on the half hours, so adding or deleting a file moves none."""
        clips = self.footage.clips
        if self.tracks:  # their frames are numbered from the very start
            return [Segment(self, clips[0].from_us, clips[-1].until_us)]
        numbers = {
            number
            for clip in clips
            for number in range(clip.from_us // STRETCH_US, (clip.until_us - 1) // STRETCH_US + 1)
        }
        return [Segment(self, n * STRETCH_US, (n + 1) * STRETCH_US) for n in sorted(numbers)]


@dataclass(frozen=True, eq=False)
class Segment:
    recording: Recording
    from_us: int
    until_us: int

    @property
    def camera(self) -> Camera:
        return self.recording.camera

    @property
    def _lead_us(self) -> int:
        """Before it, and at most after it: a vehicle that waits across its start must be seen arriving."""
        return LEAD_IN_US + round(self.camera.longest_wait_s * 1e6)

    @property
    def clips(self) -> list[Clip]:
        """All that its reports depend on."""
        first_us, last_us = self.from_us - self._lead_us, self.until_us + self._lead_us
        return [c for c in self.recording.footage.clips if c.until_us > first_us and c.from_us < last_us]

    def spans(self, before_us: int | None = None) -> list[Span]:
        """The times within it that have video."""
        last_us = self.until_us if before_us is None else min(self.until_us, before_us)
        cut = ((max(clip.from_us, self.from_us), min(clip.until_us, last_us)) for clip in self.clips)
        return [(start, end) for start, end in cut if start < end]

    def length_us(self, before_us: int | None = None) -> int:
        return sum(end - start for start, end in self.spans(before_us))

    def ticks(self, observer: FrameObserver | None = None) -> Iterator[Tick]:
        with naming_camera(self.camera.id):
            tracks = self.recording.tracks
            for time_us, settled_us, reports in (
                self._follow(tracks, observer) if tracks else self._detect(observer)
            ):
                own = [report for report in reports if self.from_us <= report.time_us < self.until_us]
                yield Tick(self, time_us, settled_us, own)

    def _detect(self, observer: FrameObserver | None) -> Iterator[tuple[int, int, list[Report]]]:
        reporter, time_us = Reporter(self.camera, self.recording.drawn_size, observer), self.from_us
        for frame in self.recording.footage.frames(self.from_us - self._lead_us):
            if reporter.settled_us >= self.until_us or frame.time_us >= self.until_us + self._lead_us:
                break
            time_us, reports = frame.time_us, reporter.step(frame)
            yield time_us, min(reporter.settled_us, self.until_us - 1), reports
        yield time_us, self.until_us, reporter.finish()

    def _follow(
        self, tracks: TrackFile, observer: FrameObserver | None
    ) -> Iterator[tuple[int, int, list[Report]]]:
        footage = self.recording.footage
        origin_us = footage.clips[0].from_us
        zone = Zone(self.camera, footage.clips[0].file.size, self.recording.drawn_size)
        source = choose_source(self.camera, zone, origin_us, tracks)
        reporter = TrackReporter(self.camera, zone, origin_us, source, observer)
        time_us = self.from_us
        for frame in footage.frames():
            time_us = frame.time_us
            yield time_us, self.from_us, reporter.step(frame)
        yield time_us, self.until_us, reporter.finish()


def in_time_order(cameras: Iterable[Iterator[Tick]]) -> Iterator[Tick]:
    return heapq.merge(*cameras, key=lambda tick: tick.time_us)

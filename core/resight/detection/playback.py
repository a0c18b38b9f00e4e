"""Plays a camera's recordings through detection, a segment at a time.

Each segment is detected on its own, so segments can run side by side, and an interrupted run can resume.
"""

import heapq
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from resight.common.errors import naming_camera
from resight.common.reports import Report
from resight.common.spans import Span
from resight.detection.health.faults import Fault, faults_within
from resight.detection.health.monitor import PictureMonitor
from resight.detection.reporter import Reporter
from resight.detection.sources import choose_source
from resight.detection.track_file import TrackFile
from resight.detection.track_fitting import Video
from resight.detection.track_pictures import picture_warnings
from resight.detection.track_reporter import TrackReporter
from resight.detection.track_source import FrameObserver
from resight.detection.zone import Zone
from resight.networks.detector import open_detector
from resight.site import Camera
from resight.video.footage import Clip, Footage
from resight.video.frames import Frame

log = logging.getLogger(__name__)

SEGMENT_US = 1_800_000_000
LEAD_IN_US = 20_000_000  # played before a segment, on top of the longest wait, to learn the background
FIRST_VIEW_US = 3_000_000  # the start of a recording, which shows the view that its zone was drawn on


class Tick(NamedTuple):
    """The result of playing one frame of a segment."""

    segment: "Segment"
    time_us: int
    settled_us: int  # all of the segment's reports and faults before this time are known
    reports: list[Report]
    faults: Callable[[], list[Fault]]  # gives those of the segment so far


class Recording:
    """One camera's video files, and its track file if it has one.

    The constructor checks the files, and that the zone and the line fit their pictures.
    """

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        with naming_camera(camera.id):
            self.footage = Footage(camera)
            self.drawn_size = camera.picture_size or self.footage.clips[0].file.size
            for size in {clip.file.size for clip in self.footage.clips}:
                Zone(camera, size, self.drawn_size)  # raises if the zone or the line does not fit
            self.tracks = self._read_tracks(camera.tracks) if camera.tracks else None
            if camera.detector:
                open_detector(camera.detector)  # raises if the file cannot be used

    def log_warnings(self) -> None:
        for warning in self.footage.warnings:
            log.warning("Camera %r: %s", self.camera.id, warning)

    def first_frames(self) -> Iterator[Frame]:
        """Yield the frames of the view with which all later ones are compared."""
        until_us = self.footage.clips[0].from_us + FIRST_VIEW_US
        yield from takewhile(lambda frame: frame.time_us < until_us, self.footage.frames())

    def segments(self) -> list["Segment"]:
        """Return the segments that have video. They begin on the half hours, so a new file moves none."""
        clips = self.footage.clips
        if self.tracks:  # a track file numbers the frames from the very start
            return [Segment(self, clips[0].from_us, clips[-1].until_us)]
        numbers: set[int] = set()
        for clip in clips:
            first_number = clip.from_us // SEGMENT_US
            last_number = (clip.until_us - 1) // SEGMENT_US
            numbers.update(range(first_number, last_number + 1))
        return [Segment(self, number * SEGMENT_US, (number + 1) * SEGMENT_US) for number in sorted(numbers)]

    def _read_tracks(self, path: Path) -> TrackFile:
        clips = self.footage.clips
        frame_count = sum(
            (end_us - start_us) * clip.file.frame_rate / 1e6
            for clip in clips
            for start_us, end_us in clip.spans
        )
        tracks = TrackFile(path, self.camera, Video(self.drawn_size, clips[0].file.frame_rate, frame_count))
        misfits = picture_warnings(tracks.boxes, self.footage, self.drawn_size)
        self.footage.warnings += tracks.warnings + [f"{path.name}: {misfit}" for misfit in misfits]
        return tracks


@dataclass(frozen=True, eq=False)
class Segment:
    """A period of a recording that is detected on its own."""

    recording: Recording
    from_us: int
    until_us: int

    @property
    def camera(self) -> Camera:
        return self.recording.camera

    @property
    def _margin_us(self) -> int:
        """How much video is played before the segment, and at most after it.

        A vehicle that waits across the segment's start must be seen arriving.
        """
        return LEAD_IN_US + round(self.camera.longest_wait_s * 1e6)

    @cached_property
    def clips(self) -> list[Clip]:
        """All the clips that its reports depend on."""
        first_us = self.from_us - self._margin_us
        last_us = self.until_us + self._margin_us
        all_clips = self.recording.footage.clips
        return [clip for clip in all_clips if clip.until_us > first_us and clip.from_us < last_us]

    def spans(self, before_us: int | None = None) -> list[Span]:
        """Return the times within the segment that have video."""
        last_us = self.until_us if before_us is None else min(self.until_us, before_us)
        spans = []
        for from_us, until_us in (span for clip in self.clips for span in clip.spans):
            start_us = max(from_us, self.from_us)
            end_us = min(until_us, last_us)
            if start_us < end_us:
                spans.append((start_us, end_us))
        return spans

    def length_us(self, before_us: int | None = None) -> int:
        """Return how much video the segment has."""
        return sum(end_us - start_us for start_us, end_us in self.spans(before_us))

    def ticks(self, observer: FrameObserver | None = None) -> Iterator[Tick]:
        """Play the segment, and yield a tick for each frame. Only a last, extra tick settles all of it."""
        with naming_camera(self.camera.id):
            if self.recording.tracks:
                yield from self._play_from_start(self.recording.tracks, observer)
            else:
                yield from self._play_with_margins(observer)

    @property
    def starts_late(self) -> bool:
        """Whether playing it leaves out the recording's first view."""
        return self.from_us - self._margin_us > self.recording.footage.clips[0].from_us

    def _play_with_margins(self, observer: FrameObserver | None) -> Iterator[Tick]:
        first_frames = self.recording.first_frames() if self.starts_late else ()
        reporter = Reporter(self.camera, self.recording.drawn_size, observer, first_frames)
        tick = partial(self._tick, lambda: reporter.faults)
        time_us = self.from_us
        settled_us = self.from_us
        for frame in self.recording.footage.frames(self.from_us - self._margin_us):
            if settled_us >= self.until_us or frame.time_us >= self.until_us + self._margin_us:
                break
            time_us = frame.time_us
            reports = reporter.step(frame)
            settled_us = min(reporter.settled_us, reporter.monitor.judged_us)
            yield tick(time_us, min(settled_us, self.until_us - 1), reports)
        yield tick(time_us, self.until_us, reporter.finish())

    def _play_from_start(self, track_file: TrackFile, observer: FrameObserver | None) -> Iterator[Tick]:
        """Play every frame as one run. `Reporter` skips frames and restarts, which would miscount them."""
        footage = self.recording.footage
        first_clip = footage.clips[0]
        zone = Zone(self.camera, first_clip.file.size, self.recording.drawn_size)
        source = choose_source(self.camera, zone, first_clip.from_us, track_file)
        reporter = TrackReporter(self.camera, zone, first_clip.from_us, source, observer)
        monitor = PictureMonitor(self.camera)
        tick = partial(self._tick, lambda: monitor.faults)
        time_us = self.from_us
        for frame in footage.frames():
            time_us = frame.time_us
            reports = reporter.step(frame)
            monitor.step(frame, zone)
            yield tick(time_us, self.from_us, reports)
        yield tick(time_us, self.until_us, reporter.finish())

    def _tick(
        self, faults: Callable[[], Iterable[Fault]], time_us: int, settled_us: int, reports: list[Report]
    ) -> Tick:
        """Make a tick, without the reports and faults that belong to a neighbouring segment."""
        return Tick(
            segment=self,
            time_us=time_us,
            settled_us=settled_us,
            reports=[report for report in reports if self.from_us <= report.time_us < self.until_us],
            faults=lambda: faults_within(faults(), (self.from_us, self.until_us)),
        )


def in_time_order(cameras: Iterable[Iterator[Tick]]) -> Iterator[Tick]:
    """Merge the ticks of several cameras."""
    return heapq.merge(*cameras, key=lambda tick: tick.time_us)

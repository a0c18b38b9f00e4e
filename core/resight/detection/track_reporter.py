"""Turns the tracks of any source into crossings, and the crossings into reports."""

import math
from collections.abc import Iterable

from resight.common.arrays import Image
from resight.common.reports import Report
from resight.common.times import to_datetime
from resight.detection.crossings import Crossing, CrossingFinder
from resight.detection.track_source import Detection, FrameObserver, TrackedFrame, TrackSource
from resight.detection.zone import Zone
from resight.imaging.crops import MAX_SIDE, encode_crop
from resight.imaging.framing import MIN_SIDE, Framing
from resight.imaging.shrinking import shrink
from resight.site import Camera
from resight.video.frames import Frame

_TIME_STEP_US = 1000  # reports are timed to the millisecond


class TrackReporter:
    """The path from one track source to reports, for a run of frames that begins at `origin_us`."""

    def __init__(
        self,
        camera: Camera,
        zone: Zone,
        origin_us: int,
        source: TrackSource,
        observer: FrameObserver | None = None,
    ) -> None:
        self.zone = zone
        self._camera_id = camera.id
        self._origin_us = origin_us
        self._source = source
        self._observer = observer
        framing = Framing(zone.rectify, camera.mirror)
        self._crossing_finder = CrossingFinder(zone.line, zone.lines, camera.longest_wait_s, framing)
        self._last_tracked_us: int | None = None
        self._last_detections: list[Detection] = []
        self._troubles: list[tuple[str, int]] = []

    @property
    def settled_us(self) -> int:
        """The time before which every report has been returned."""
        if self._last_tracked_us is None:
            return self._origin_us - _TIME_STEP_US
        pending_s = self._crossing_finder.earliest_pending_s
        if math.isinf(pending_s):
            return self._last_tracked_us
        pending_us = self._origin_us + round(pending_s * 1e6)
        return min(self._last_tracked_us, pending_us - _TIME_STEP_US)

    @property
    def passed_by(self) -> int:
        """The number of vehicles that have left without crossing a line."""
        return self._crossing_finder.passed_by

    def take_troubles(self) -> list[tuple[str, int]]:
        """Return what has made the source unreliable since the last call, with the frames' times."""
        troubles = self._troubles
        self._troubles = []
        return troubles

    def step(self, frame: Frame) -> list[Report]:
        """Take the next frame, and return the reports that are now complete."""
        return self._follow(self._source.step(frame))

    def finish(self) -> list[Report]:
        """Return the reports of vehicles that are still in view. More frames may follow."""
        reports = self._follow(self._source.finish())
        return reports + [self._report(crossing) for crossing in self._crossing_finder.finish()]

    def _follow(self, tracked_frames: Iterable[TrackedFrame]) -> list[Report]:
        reports = []
        for frame, detections, live_tracks, trouble, passed_over in tracked_frames:
            if trouble:
                self._troubles.append((trouble, frame.time_us))
            if self._observer:
                for earlier in passed_over:
                    self._observer(earlier, self._last_detections)
                self._observer(frame, detections)
                self._last_detections = detections
            time_s = (frame.time_us - self._origin_us) / 1e6
            crossings = self._crossing_finder.step(frame, time_s, detections, live_tracks)
            reports += [self._report(crossing) for crossing in crossings]
            self._last_tracked_us = frame.time_us
        return reports

    def _report(self, crossing: Crossing) -> Report:
        time_us = self._origin_us + _TIME_STEP_US * round(crossing.moment.time_s * 1000)
        x, y = (crossing.moment.centre / self.zone.drawn_scale).round(1).tolist()
        crops = crossing.views.crops(self.zone.inside)
        return Report(
            # The same recording always gives the same ids, so playing it again stores nothing twice.
            id=f"{self._camera_id}-{to_datetime(time_us):%Y%m%dT%H%M%S}-{crossing.track}",
            camera=self._camera_id,
            time_us=time_us,
            crops=tuple(encode_crop(_fitted(crop)) for crop in crops),
            centre=(x, y),
            vehicle_class=crossing.vehicle_class,
            heading_deg=crossing.heading_deg,
            track=crossing.track,
            entry_line=crossing.entry_line,
            exit_line=crossing.exit_line,
        )


def _fitted(crop: Image) -> Image:
    """Shrink a large crop to the stored size, several times as fast as `encode_crop` would."""
    height, width = crop.shape[:2]
    scale = MAX_SIDE / max(height, width)
    if scale >= 1:
        return crop
    return shrink(crop, (max(MIN_SIDE, round(width * scale)), max(MIN_SIDE, round(height * scale))))

"""Turns tracks into crossings: one for each vehicle, with its time, its class and its best views."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from resight.common.arrays import Floats
from resight.common.classes import is_person
from resight.common.directions import heading_of_step
from resight.detection import boxes
from resight.detection.lines import Moment, Movement, distance_to, intersect, signed_distance
from resight.detection.track_source import Detection
from resight.detection.views import BestViews
from resight.imaging.framing import Framing
from resight.video.frames import Frame

VIEW_WAIT_S = 1.5  # after the crossing, for a better view; raising it delays every report

# Distances from the line, in the vehicle's own sizes. Views near the line all share a pose.
HALF_QUALITY_DISTANCE = 0.5
MAX_VIEW_DISTANCE = 2.5
NEAR_DISTANCE = 0.8  # a view from further away is seldom kept, so few are tried
MIN_FAR_STEP = 0.4  # between those


class Crossing(NamedTuple):
    """A vehicle's passing of the camera."""

    track: int
    moment: Moment  # when it crossed its first line or, if there is no line, when it was best seen
    heading_deg: float | None
    views: BestViews
    vehicle_class: str | None
    entry_line: str | None
    exit_line: str | None


@dataclass
class _TrackHistory:
    """What is known of one track so far."""

    first: Moment
    last: Moment
    movement: Movement  # across the named lines
    views: BestViews
    is_vehicle: bool = False
    on_line: Moment | None = None  # the camera's single line
    best_view: Moment | None = None
    viewed_distance: float = math.inf  # from the line, at the last view that was tried
    class_votes: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    reported: bool = False

    @property
    def vehicle_class(self) -> str | None:
        return max(self.class_votes, key=self.class_votes.__getitem__, default=None)

    @property
    def heading_deg(self) -> float | None:
        """The way that it has come. At named lines this ends with its entry, as it may turn after that."""
        crossings = self.movement.crossings
        end = (crossings[0].cleared if crossings else None) or self.last
        travel = end.centre - self.first.centre
        return heading_of_step(*travel) if travel.any() else None


class CrossingFinder:
    """A watcher of one camera's tracks, which returns each vehicle's crossing once.

    A crossing is returned when its track ends, if not before. With a single `line`, it is returned
    `VIEW_WAIT_S` after the vehicle crosses that. With named `lines` the vehicle may yet cross another,
    so it has `longest_wait_s` from its latest.
    """

    def __init__(
        self, line: Floats | None, lines: Mapping[str, Floats], longest_wait_s: float, framing: Framing
    ) -> None:
        self._line = line
        self._lines = lines
        self._longest_wait_s = longest_wait_s
        self._framing = framing
        self._histories: dict[int, _TrackHistory] = {}
        self.passed_by = 0  # the vehicles that have left without crossing a line

    @property
    def earliest_pending_s(self) -> float:
        """The earliest time that a current track's crossing can have, or infinity if none is pending."""
        earliest_s = math.inf
        for history in self._histories.values():
            if not history.reported:
                moment = self._crossing_moment(history) or history.last
                earliest_s = min(earliest_s, moment.time_s)
        return earliest_s

    def step(
        self, frame: Frame, time_s: float, detections: Iterable[Detection], live_tracks: Collection[int]
    ) -> list[Crossing]:
        """Take one frame's detections, and return the crossings that are now complete."""
        for detection in detections:
            self._observe(detection, frame, time_s)
        due = {}
        for track, history in list(self._histories.items()):
            if track not in live_tracks:
                due[track] = self._histories.pop(track)
                self.passed_by += history.is_vehicle and self._crossing_moment(history) is None
            elif self._has_waited(history, time_s):
                due[track] = history
        return self._take_crossings(due)

    def finish(self) -> list[Crossing]:
        """End all tracks, and return the crossings of the vehicles that are still in view."""
        crossings = self._take_crossings(self._histories)
        self._histories = {}
        return crossings

    def _observe(self, detection: Detection, frame: Frame, time_s: float) -> None:
        now = Moment(time_s, boxes.centre(detection.box))
        history = self._histories.get(detection.track)
        if history is None:
            history = _TrackHistory(
                first=now, last=now, movement=Movement(self._lines), views=BestViews(self._framing)
            )
            self._histories[detection.track] = history
        if history.reported:
            return
        width, height = boxes.size(detection.box).tolist()
        vehicle_size = (width + height) / 2
        distance = 0.0
        if self._line is not None:
            history.on_line = history.on_line or intersect(self._line, history.last, now)
            distance = abs(signed_distance(self._line, now.centre)) / vehicle_size
        elif self._lines:
            history.movement.step(history.last, now, vehicle_size)
            distance = min(distance_to(line, now.centre) for line in self._lines.values()) / vehicle_size
        history.last = now
        history.is_vehicle = detection.is_vehicle
        if detection.vehicle_class:
            history.class_votes[detection.vehicle_class] += detection.class_confidence
        has_changed = distance < NEAR_DISTANCE or abs(distance - history.viewed_distance) > MIN_FAR_STEP
        if (distance < MAX_VIEW_DISTANCE and has_changed) or not history.best_view:
            history.viewed_distance = distance
            quality = detection.quality / (1 + (distance / HALF_QUALITY_DISTANCE) ** 2)
            history.views.offer(frame, time_s, detection.outline, detection.centroid, quality)
            if history.views.best_time_s == time_s:
                history.best_view = now

    def _has_waited(self, history: _TrackHistory, time_s: float) -> bool:
        """Whether a track that goes on has had its time for a better view, or for another line."""
        if crossings := history.movement.crossings:
            return time_s - crossings[-1].moment.time_s >= self._longest_wait_s
        return history.on_line is not None and time_s - history.on_line.time_s >= VIEW_WAIT_S

    def _crossing_moment(self, history: _TrackHistory) -> Moment | None:
        if self._lines:
            crossings = history.movement.crossings
            return crossings[0].moment if crossings else None
        return history.best_view if self._line is None else history.on_line

    def _take_crossings(self, due: dict[int, _TrackHistory]) -> list[Crossing]:
        """Return the crossings of the due tracks that are vehicles, and mark those tracks as reported."""
        crossings = []
        for track, history in due.items():
            moment = self._crossing_moment(history)
            if history.reported or not history.is_vehicle or moment is None:
                continue
            if not is_person(history.vehicle_class):
                crossing = Crossing(
                    track=track,
                    moment=moment,
                    heading_deg=history.heading_deg,
                    views=history.views,
                    vehicle_class=history.vehicle_class,
                    entry_line=history.movement.entry_line,
                    exit_line=history.movement.exit_line,
                )
                crossings.append(crossing)
            history.reported = True
            history.views = BestViews(self._framing)  # frees the pictures while the track goes on
        return crossings

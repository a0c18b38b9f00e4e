"""Turns tracks into crossings: one for each vehicle, with its time and its best views."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from resight.common.arrays import Floats, Image
from resight.common.directions import heading_of_step
from resight.detection import boxes
from resight.detection.track_source import Detection
from resight.detection.views import BestViews

VIEW_WAIT_S = 1.5  # after the crossing, for a better view; raising it delays every report

# Distances from the line, in the vehicle's own sizes. Views near the line all share a pose.
HALF_QUALITY_DISTANCE = 0.5
MAX_VIEW_DISTANCE = 2.5


class Moment(NamedTuple):
    """Where a vehicle's centre was at some time."""

    time_s: float
    centre: Floats


class Crossing(NamedTuple):
    """A vehicle's passing of the camera."""

    track: int
    moment: Moment  # when it crossed the line or, if there is no line, when it was best seen
    heading_deg: float | None
    views: BestViews


@dataclass
class _TrackHistory:
    """What is known of one track so far."""

    first: Moment
    last: Moment
    is_vehicle: bool = False
    on_line: Moment | None = None
    best_view: Moment | None = None
    views: BestViews = field(default_factory=BestViews)
    reported: bool = False


class CrossingFinder:
    """A watcher of one camera's tracks, which returns each vehicle's crossing once.

    A crossing is returned `VIEW_WAIT_S` after the vehicle crosses the line, or when its track ends.
    """

    def __init__(self, line: Floats | None) -> None:
        self._line = line
        self._histories: dict[int, _TrackHistory] = {}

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
        self, picture: Image, time_s: float, detections: Iterable[Detection], live_tracks: Collection[int]
    ) -> list[Crossing]:
        """Take one frame's detections, and return the crossings that are now complete."""
        for detection in detections:
            self._observe(detection, picture, time_s)
        due = {}
        for track, history in list(self._histories.items()):
            if track not in live_tracks:
                due[track] = self._histories.pop(track)
            elif history.on_line and time_s - history.on_line.time_s >= VIEW_WAIT_S:
                due[track] = history
        return self._take_crossings(due)

    def finish(self) -> list[Crossing]:
        """End all tracks, and return the crossings of the vehicles that are still in view."""
        crossings = self._take_crossings(self._histories)
        self._histories = {}
        return crossings

    def _observe(self, detection: Detection, picture: Image, time_s: float) -> None:
        now = Moment(time_s, boxes.centre(detection.box))
        history = self._histories.setdefault(detection.track, _TrackHistory(first=now, last=now))
        if history.reported:
            return
        distance = 0.0
        if self._line is not None:
            history.on_line = history.on_line or _intersect(self._line, history.last, now)
            width, height = boxes.size(detection.box).tolist()
            vehicle_size = (width + height) / 2
            distance = abs(_signed_distance(self._line, now.centre)) / vehicle_size
        history.last = now
        history.is_vehicle = detection.is_vehicle
        if distance < MAX_VIEW_DISTANCE or not history.best_view:
            quality = detection.quality / (1 + (distance / HALF_QUALITY_DISTANCE) ** 2)
            history.views.offer(picture, time_s, detection.outline, detection.centroid, quality)
            if history.views.best_time_s == time_s:
                history.best_view = now

    def _crossing_moment(self, history: _TrackHistory) -> Moment | None:
        return history.best_view if self._line is None else history.on_line

    def _take_crossings(self, due: dict[int, _TrackHistory]) -> list[Crossing]:
        """Return the crossings of the due tracks that are vehicles, and mark those tracks as reported."""
        crossings = []
        for track, history in due.items():
            moment = self._crossing_moment(history)
            if history.reported or not history.is_vehicle or moment is None:
                continue
            travel = history.last.centre - history.first.centre
            heading_deg = heading_of_step(*travel) if travel.any() else None
            crossings.append(
                Crossing(track=track, moment=moment, heading_deg=heading_deg, views=history.views)
            )
            history.reported = True
            history.views = BestViews()  # frees the pictures while the track goes on
        return crossings


def _signed_distance(line: Floats, point: Floats) -> float:
    start, end = line
    along = end - start
    offset = point - start
    return float((along[0] * offset[1] - along[1] * offset[0]) / np.hypot(*along))


def _intersect(line: Floats, before: Moment, after: Moment) -> Moment | None:
    """Return when and where a step passes between the line's ends, or None if it does not."""
    distance_before = _signed_distance(line, before.centre)
    distance_after = _signed_distance(line, after.centre)
    if (distance_before < 0) == (distance_after < 0):
        return None
    share = distance_before / (distance_before - distance_after)
    point = before.centre + share * (after.centre - before.centre)
    start, end = line
    along = end - start
    is_between_ends = 0 <= (point - start) @ along <= along @ along
    if not is_between_ends:
        return None
    return Moment(before.time_s + share * (after.time_s - before.time_s), point)

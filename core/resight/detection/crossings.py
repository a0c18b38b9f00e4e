"""From tracks to passages: one for each vehicle, with its time and its best views."""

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
MAX_AWAY = 2.5  # from the line, in its own sizes, for a view to be worth weighing


class Moment(NamedTuple):
    time_s: float
    centre: Floats


class Crossing(NamedTuple):
    track: int
    moment: Moment
    heading_deg: float | None
    views: BestViews


@dataclass
class _Watch:
    """What is known of one track so far."""

    first: Moment
    last: Moment
    is_vehicle: bool = False
    crossing: Moment | None = None
    best: Moment | None = None  # of its best view
    views: BestViews = field(default_factory=BestViews)
    reported: bool = False


class CrossingFinder:
    def __init__(self, line: Floats | None) -> None:
        self._line, self._watches = line, dict[int, _Watch]()

    @property
    def earliest_open_s(self) -> float:
        """No passage that is still to be given has an earlier time."""
        waiting = (watch for watch in self._watches.values() if not watch.reported)
        return min(((self._moment(watch) or watch.last).time_s for watch in waiting), default=math.inf)

    def step(
        self, picture: Image, time_s: float, detections: Iterable[Detection], followed: Collection[int]
    ) -> list[Crossing]:
        for detection in detections:
            self._observe(detection, picture, time_s)
        due = {
            track: watch
            for track, watch in self._watches.items()
            if track not in followed or (watch.crossing and time_s - watch.crossing.time_s >= VIEW_WAIT_S)
        }
        self._watches = {track: watch for track, watch in self._watches.items() if track in followed}
        return self._report(due)

    def finish(self) -> list[Crossing]:
        """The passages of vehicles that are still in view when the video ends."""
        due, self._watches = self._watches, {}
        return self._report(due)

    def _observe(self, detection: Detection, picture: Image, time_s: float) -> None:
        now = Moment(time_s, boxes.centre(detection.box))
        watch = self._watches.setdefault(detection.track, _Watch(now, now))
        if watch.reported:
            return
        extent = sum(boxes.size(detection.box).tolist()) / 2
        away = 0.0
        if self._line is not None:
            watch.crossing = watch.crossing or _crossing(self._line, watch.last, now)
            away = abs(_side(self._line, now.centre)) / extent
        watch.last, watch.is_vehicle = now, detection.is_vehicle
        if away < MAX_AWAY or not watch.best:
            quality = detection.quality / (1 + (2 * away) ** 2)  # near the line, so that crops share a pose
            watch.views.offer(picture, time_s, detection.outline, detection.centroid, quality)
            watch.best = now if watch.views.best_time_s == time_s else watch.best

    def _moment(self, watch: _Watch) -> Moment | None:
        return watch.best if self._line is None else watch.crossing

    def _report(self, due: dict[int, _Watch]) -> list[Crossing]:
        passages = []
        for track, watch in due.items():
            if watch.is_vehicle and not watch.reported and (moment := self._moment(watch)):
                gone = watch.last.centre - watch.first.centre
                heading_deg = heading_of_step(*gone) if gone.any() else None
                passages.append(Crossing(track, moment, heading_deg, watch.views))
                watch.reported, watch.views = True, BestViews()
        return passages


def _side(line: Floats, point: Floats) -> float:
    """The signed distance from a line."""
    along, out = line[1] - line[0], point - line[0]
    return float((along[0] * out[1] - along[1] * out[0]) / np.hypot(*along))


def _crossing(line: Floats, before: Moment, after: Moment) -> Moment | None:
    """When and where a step passes between the line's ends, if it does."""
    side_before, side_after = _side(line, before.centre), _side(line, after.centre)
    if (side_before < 0) == (side_after < 0):
        return None
    share = side_before / (side_before - side_after)
    point, along = before.centre + share * (after.centre - before.centre), line[1] - line[0]
    if not 0 <= (point - line[0]) @ along <= along @ along:
        return None
    return Moment(before.time_s + share * (after.time_s - before.time_s), point)

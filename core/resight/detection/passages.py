"""From tracks to passages: one for each vehicle, with its best view."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from resight.arrays import Floats, Image
from resight.detection.background import Background
from resight.detection.blobs import find_blobs
from resight.detection.tracking import Track, Tracker
from resight.detection.video import Frame
from resight.detection.zone import Zone

VIEW_WAIT_S = 1.5  # after the crossing, for a better view; raising it delays every report
MIN_SIGHTINGS = 4
MIN_TRAVEL = 0.4  # of its own size: what moves less is a branch or a flicker
MIN_FILL = 0.45  # of its box
MAX_GROWTH = 1.6  # in area, from one frame to the next
JITTER = 1.5  # working pixels
MIN_SIDE = 8  # working pixels


class Passage(NamedTuple):
    track: int
    time_s: float
    centre: Floats
    crop: Image


@dataclass
class _Watch:
    """What is known of one track so far. Points are in the camera's pixels."""

    last: tuple[float, Floats]
    run: list[tuple[Floats, int]] = field(default_factory=list)  # centre and area, since it last jumped
    moved: bool = False
    crossing: tuple[float, Floats] | None = None
    view: Passage | None = None
    view_worth: float = 0.0
    reported: bool = False


class Detector:
    """One camera's detection. `samples` are frames from its first seconds, to learn the empty road from."""

    def __init__(self, zone: Zone, line: Floats | None, samples: Sequence[Image]) -> None:
        self._zone, self._line = zone, line
        self._background = Background([zone.shrink(sample) for sample in samples], zone.mask)
        self._tracker = Tracker()
        self._watches: dict[Track, _Watch] = {}

    def step(self, frame: Frame) -> list[Passage]:
        foreground = self._background.foreground(self._zone.shrink(frame.image), frame.time_s)
        self._tracker.update(find_blobs(foreground), frame.time_s)
        due = [self._watches.pop(track) for track in list(self._watches) if track not in self._tracker.tracks]
        for track in self._tracker.tracks:
            if track.seen_s == frame.time_s:
                watch = self._observe(track, frame)
                if watch.crossing and frame.time_s - watch.crossing[0] >= VIEW_WAIT_S:
                    due.append(watch)
        return self._report(due)

    def finish(self) -> list[Passage]:
        """The passages of vehicles that are still in view when the video ends."""
        return self._report(list(self._watches.values()))

    def _observe(self, track: Track, frame: Frame) -> _Watch:
        centre = self._zone.to_picture(track.centre)
        watch = self._watches.setdefault(track, _Watch((frame.time_s, centre)))
        extent = self._zone.to_picture(track.box[2:]) - self._zone.to_picture(track.box[:2])
        watch.moved = watch.moved or _drives(watch.run, track)
        if self._line is not None and not watch.crossing:
            watch.crossing = _crossing(self._line, watch.last, (frame.time_s, centre))
        watch.last = frame.time_s, centre
        if not watch.reported and (worth := self._worth(track, centre, extent)) > watch.view_worth:
            watch.view = Passage(track.number, frame.time_s, centre, self._zone.crop(frame.image, track.box))
            watch.view_worth = worth
        return watch

    def _worth(self, track: Track, centre: Floats, extent: Floats) -> float:
        """Large, whole and alone is best; and near the line, so that a camera's crops share a pose."""
        worth = float(track.blob.area)
        if self._zone.rim[track.blob.ys, track.blob.xs].any():
            worth *= 0.4
        if track.blob.joined:
            worth *= 0.4
        if self._line is not None:
            worth /= 1 + (2 * _side(self._line, centre) / extent.mean()) ** 2
        return worth

    def _report(self, due: list[_Watch]) -> list[Passage]:
        passages = []
        for watch in due:
            real = watch.moved and (watch.crossing or self._line is None)
            if real and watch.view and not watch.reported:
                time_s, centre = watch.crossing or (watch.view.time_s, watch.view.centre)
                passages.append(watch.view._replace(time_s=time_s, centre=centre))
                watch.reported = True
        return passages


def _drives(run: list[tuple[Floats, int]], track: Track) -> bool:
    """Extend a track's steady run, and say if it is a vehicle's. Shake and leaves jump and turn back."""
    size = track.box[2:] - track.box[:2]
    if run:
        (start, _), (last, area) = run[0], run[-1]
        turned_back = (track.centre - last) @ (last - start) < -JITTER * np.hypot(*(last - start))
        if turned_back or not 1 / MAX_GROWTH <= track.blob.area / area <= MAX_GROWTH:
            run.clear()
    run.append((track.centre, track.blob.area))
    del run[1:-MIN_SIGHTINGS]
    travel = (np.abs(track.centre - run[0][0]) / size).max()
    solid = size.min() >= MIN_SIDE and track.blob.area >= MIN_FILL * size.prod()
    return bool(solid and len(run) >= MIN_SIGHTINGS and travel >= MIN_TRAVEL)


def _side(line: Floats, point: Floats) -> float:
    """The signed distance from a line."""
    along, out = line[1] - line[0], point - line[0]
    return float((along[0] * out[1] - along[1] * out[0]) / np.hypot(*along))


def _crossing(
    line: Floats, before: tuple[float, Floats], after: tuple[float, Floats]
) -> tuple[float, Floats] | None:
    """When and where a step passes between the line's ends, if it does."""
    side_before, side_after = _side(line, before[1]), _side(line, after[1])
    if (side_before < 0) == (side_after < 0):
        return None
    share = side_before / (side_before - side_after)
    point, along = before[1] + share * (after[1] - before[1]), line[1] - line[0]
    if not 0 <= (point - line[0]) @ along <= along @ along:
        return None
    return before[0] + share * (after[0] - before[0]), point

"""Works out where a track crosses a line, and which of a camera's named lines make its movement."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from resight.common.arrays import Floats
from resight.site.camera import Line

# In the vehicle's own sizes. One that comes back from less far beyond a line was only standing on it.
MIN_DEPTH = 0.5


class Moment(NamedTuple):
    """Where a vehicle's centre was at some time."""

    time_s: float
    centre: Floats


@dataclass
class LineCrossing:
    """One crossing of a named line."""

    name: str
    moment: Moment
    to_negative_side: bool  # by `signed_distance`
    cleared: Moment | None = None  # when the vehicle first stood `MIN_DEPTH` beyond the line


class Movement:
    """The named lines that one track has crossed, in order.

    A box that jitters on a line crosses it many times. So a step back undoes the crossing, unless the
    vehicle had cleared the line. If it had, the step back is a second crossing: a U-turn.
    """

    def __init__(self, lines: Mapping[str, Floats]) -> None:
        self.crossings: list[LineCrossing] = []
        self._lines = lines

    @property
    def entry_line(self) -> str | None:
        return self.crossings[0].name if self.crossings else None

    @property
    def exit_line(self) -> str | None:
        return self.crossings[-1].name if len(self.crossings) > 1 else None

    def step(self, before: Moment, after: Moment, vehicle_size: float) -> None:
        """Follow the track from one detection to the next. A long step may cross several lines."""
        in_step = []
        for name, line in self._lines.items():
            if moment := intersect(line, before, after):
                to_negative_side = signed_distance(line, after.centre) < 0
                in_step.append(LineCrossing(name=name, moment=moment, to_negative_side=to_negative_side))
        for crossing in sorted(in_step, key=lambda crossing: crossing.moment.time_s):
            self._add(crossing)

        for crossing in self.crossings:
            if not crossing.cleared:
                distance = signed_distance(self._lines[crossing.name], after.centre)
                depth = -distance if crossing.to_negative_side else distance
                if depth >= MIN_DEPTH * vehicle_size:
                    crossing.cleared = after

    def _add(self, crossing: LineCrossing) -> None:
        for index, earlier in enumerate(self.crossings):
            if earlier.name == crossing.name and not earlier.cleared:
                del self.crossings[index]
                if earlier.to_negative_side != crossing.to_negative_side:
                    return
                break  # It slipped back round the line's end, so this crossing replaces that one.
        self.crossings.append(crossing)


def crossing_pairs(lines: Mapping[str, Line]) -> list[tuple[str, str]]:
    """Return the names of the lines that cross each other. Lines that only touch do not."""

    def straddles(line: Line, other: Line) -> bool:
        start, end = np.array(line)
        return signed_distance(np.array(other), start) * signed_distance(np.array(other), end) < 0

    return [
        (first, second)
        for first, second in combinations(lines, 2)
        if straddles(lines[first], lines[second]) and straddles(lines[second], lines[first])
    ]


def signed_distance(line: Floats, point: Floats) -> float:
    """Return a point's distance from the endless line through two ends. The sign tells the side."""
    (start_x, start_y), (end_x, end_y) = line.tolist()
    x, y = point.tolist()
    along_x = end_x - start_x
    along_y = end_y - start_y
    return float(along_x * (y - start_y) - along_y * (x - start_x)) / math.hypot(along_x, along_y)


def distance_to(line: Floats, point: Floats) -> float:
    """Return a point's distance from the nearest place between a line's ends."""
    start, end = line
    along = end - start
    share = min(1.0, max(0.0, (point - start) @ along / (along @ along)))
    return float(np.hypot(*(point - start - share * along)))


def intersect(line: Floats, before: Moment, after: Moment) -> Moment | None:
    """Return when and where a step passes between the line's ends, or None if it does not."""
    distance_before = signed_distance(line, before.centre)
    distance_after = signed_distance(line, after.centre)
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

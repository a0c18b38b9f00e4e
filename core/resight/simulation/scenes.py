"""Simulates single cameras on roads that are hard for detection, with the truth of who crossed the line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from resight.common.arrays import Image
from resight.simulation.rendering import LANE_M, LINE_ROW, WIDTH, PlacedVehicle, Renderer, View
from resight.simulation.vehicles import Vehicle, random_vehicle

LINE = ((0.0, LINE_ROW), (float(WIDTH), LINE_ROW))
TIME_TOLERANCE_S = 0.1  # by which a report may miss the time that its vehicle was on the line

GREY_SHARE = 0.3  # of the vehicles
GREY_RANGE = (50, 150)  # from a shadow's grey to the road's
LANE_SPEED_RANGE = (0.8, 1.2)  # of the scene's speed
LANE_SPREAD_M = 0.25
MAX_LANE_STAGGER_M = 9
MIN_SPACING_M = 7.5  # between the centres of standing vehicles
MIN_HEADWAY_S = 0.3

_NEAR_LINE_M = np.linspace(-8, 8, 81)  # the places along the road at which a vehicle is tried on the line


@dataclass(frozen=True)
class Scene:
    """A camera's view of a road, and the traffic on it."""

    view: View
    lanes: int
    speed_m_s: float  # negative comes towards the camera
    mean_gap_m: float  # between vehicles in a lane, beyond the least spacing
    frame_rate: float
    visible_m: tuple[float, float]  # vehicles are drawn between these places along the road


SCENES = {
    "shadows to the side": Scene(
        view=View(position_m=(1, -13, 10), focal_length=400, sun=(0.85, -0.1, 0.45), shade=0.42),
        lanes=3,
        speed_m_s=-28,
        mean_gap_m=35,
        frame_rate=12,
        visible_m=(-9, 40),
    ),
    "shadows ahead": Scene(
        view=View(position_m=(-3, -15, 9), focal_length=420, sun=(-0.6, -0.6, 0.4), shade=0.58),
        lanes=3,
        speed_m_s=28,
        mean_gap_m=35,
        frame_rate=10,
        visible_m=(-9, 40),
    ),
    "small vehicles": Scene(
        view=View(position_m=(2, -45, 22), focal_length=420, sun=(0.4, 0.2, 0.85), shade=0.5),
        lanes=6,
        speed_m_s=27,
        mean_gap_m=28,
        frame_rate=15,
        visible_m=(-14, 90),
    ),
    "dense and slow": Scene(
        view=View(position_m=(4, -30, 13), focal_length=480, sun=(0.4, -0.5, 0.8)),
        lanes=4,
        speed_m_s=-5,
        mean_gap_m=5,
        frame_rate=15,
        visible_m=(-14, 60),
    ),
}


class LineContact(NamedTuple):
    """The period during which some of a vehicle was on the line, and the columns that it covered."""

    from_s: float
    until_s: float
    left: float
    right: float
    whole: bool  # not cut off by the recording's start or end, or by the picture's side

    def fits(self, time_s: float, x: float) -> bool:
        is_on_time = self.from_s - TIME_TOLERANCE_S <= time_s <= self.until_s + TIME_TOLERANCE_S
        return is_on_time and self.left <= x <= self.right


class DetectionCounts(NamedTuple):
    """The outcome of comparing reports with the truth."""

    found: int
    missed: int
    false: int

    @property
    def f1(self) -> float:
        return 2 * self.found / (2 * self.found + self.missed + self.false)


class _Trip(NamedTuple):
    vehicle: Vehicle
    lane_m: float
    start_m: float  # along the road, at time 0
    speed_m_s: float


class SceneRecording:
    """A period of random traffic in a scene, as pictures and as the truth to score reports against."""

    def __init__(self, scene: Scene, duration_s: float, seed: int) -> None:
        random = np.random.default_rng(seed)
        self._scene = scene
        self._duration_s = duration_s
        self._renderer = Renderer(scene.view, random, scene.lanes)
        self._trips = [trip for lane in range(scene.lanes) for trip in self._plan_lane(lane, random)]

    def pictures(self) -> Iterator[Image]:
        nearest_m, furthest_m = self._scene.visible_m
        for time_s in np.arange(0, self._duration_s, 1 / self._scene.frame_rate).tolist():
            visible = []
            for trip in self._trips:
                along_m = trip.start_m + trip.speed_m_s * time_s
                if nearest_m < along_m < furthest_m:
                    visible.append(PlacedVehicle(trip.vehicle, np.array([trip.lane_m, along_m, 0])))
            yield self._renderer.picture(visible)

    def crossings(self) -> list[LineContact]:
        """Return the contact of each vehicle that touches the line during the recording."""
        contacts = [self._line_contact(trip) for trip in self._trips]
        return [contact for contact in contacts if contact.until_s > 0 and contact.from_s < self._duration_s]

    def count(self, reports: Sequence[tuple[float, float]]) -> DetectionCounts:
        """Match reports, each given as its time and column, one to one with the vehicles, nearest first.

        A vehicle that is not whole counts neither as found nor as missed, and its report is not false.
        """
        contacts = self.crossings()
        candidates = []
        for contact in contacts:
            middle_s = (contact.from_s + contact.until_s) / 2
            for report_index, (time_s, x) in enumerate(reports):
                if contact.fits(time_s, x):
                    candidates.append((abs(time_s - middle_s), report_index, contact))
        matched_contacts = set()
        matched_reports = set()
        for _, report_index, contact in sorted(candidates):
            if contact not in matched_contacts and report_index not in matched_reports:
                matched_contacts.add(contact)
                matched_reports.add(report_index)
        whole_contacts = {contact for contact in contacts if contact.whole}
        return DetectionCounts(
            found=len(whole_contacts & matched_contacts),
            missed=len(whole_contacts - matched_contacts),
            false=len(reports) - len(matched_reports),
        )

    def _line_contact(self, trip: _Trip) -> LineContact:
        positions_m = [np.array([trip.lane_m, along_m, 0]) for along_m in _NEAR_LINE_M]
        corners = np.array([self._renderer.project(trip.vehicle.corners + place) for place in positions_m])
        rows = corners[..., 1]
        on_line = (rows.min(axis=1) < LINE_ROW) & (rows.max(axis=1) > LINE_ROW)
        columns = corners[on_line, :, 0]
        times_s = (_NEAR_LINE_M[on_line] - trip.start_m) / trip.speed_m_s
        return LineContact(
            from_s=times_s.min(),
            until_s=times_s.max(),
            left=columns.min(),
            right=columns.max(),
            whole=times_s.min() > 0 and times_s.max() < self._duration_s and 0 < columns.mean() < WIDTH,
        )

    def _plan_lane(self, lane: int, random: np.random.Generator) -> Iterator[_Trip]:
        """Line up vehicles along all of the lane that comes into view during the recording."""
        scene = self._scene
        speed_m_s = scene.speed_m_s * random.uniform(*LANE_SPEED_RANGE)
        lane_m = (lane - (scene.lanes - 1) / 2) * LANE_M
        nearest_m, furthest_m = scene.visible_m
        travel_m = speed_m_s * self._duration_s
        start_m = min(0, -travel_m) + (nearest_m - random.uniform(0, MAX_LANE_STAGGER_M))
        last_start_m = max(0, -travel_m) + furthest_m
        headway_m = MIN_HEADWAY_S * abs(speed_m_s)
        while True:
            start_m = start_m + MIN_SPACING_M + headway_m + random.exponential(scene.mean_gap_m)
            if start_m >= last_start_m:
                return
            yield _Trip(
                vehicle=_often_grey_vehicle(random),
                lane_m=lane_m + random.normal(0, LANE_SPREAD_M),
                start_m=start_m,
                speed_m_s=speed_m_s,
            )


def _often_grey_vehicle(random: np.random.Generator) -> Vehicle:
    vehicle = random_vehicle(random)
    if random.random() >= GREY_SHARE:
        return vehicle
    grey = int(random.integers(*GREY_RANGE))
    return vehicle.repainted((grey + 4, grey, grey))  # slightly blue

"""Single cameras on roads that are hard for detection, with the truth of who crossed the line."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from resight.common.arrays import Floats, Image
from resight.simulation.rendering import HEIGHT, LANE_M, WIDTH, Renderer, View
from resight.simulation.vehicles import Vehicle, random_vehicle

LINE = ((0.0, 0.58 * HEIGHT), (float(WIDTH), 0.58 * HEIGHT))
GREY_SHARE = 0.3  # of the vehicles, in any grey from a shadow's to the road's
_PLAIN = ((1.0, 1.0, 1.0), 1.0)


@dataclass(frozen=True)
class Scene:
    view: View
    lanes: int
    speed_m_s: float  # negative comes towards the camera
    mean_gap_m: float  # between vehicles in a lane, beyond the least
    frame_rate: float
    visible_m: tuple[float, float]


SCENES = {
    "shadows to the side": Scene(
        View((1, -13, 10), 400, (0.85, -0.1, 0.45), *_PLAIN, 0.42), 3, -28, 35, 12, (-9, 40)
    ),
    "shadows ahead": Scene(
        View((-3, -15, 9), 420, (-0.6, -0.6, 0.4), *_PLAIN, 0.58), 3, 28, 35, 10, (-9, 40)
    ),
    "small vehicles": Scene(
        View((2, -45, 22), 420, (0.4, 0.2, 0.85), *_PLAIN, 0.5), 6, 27, 28, 15, (-14, 90)
    ),
    "dense and slow": Scene(View((4, -30, 13), 480, (0.4, -0.5, 0.8), *_PLAIN), 4, -5, 5, 15, (-14, 60)),
}


class Crossing(NamedTuple):
    """While some of a vehicle was on the line, and where."""

    from_s: float
    until_s: float
    left: float
    right: float
    whole: bool  # not cut off by the film's start or end, or the picture's side


class _Trip(NamedTuple):
    vehicle: Vehicle
    lane_m: float
    start_m: float
    speed_m_s: float

    def place(self, time_s: float) -> Floats:
        return np.array([self.lane_m, self.start_m + self.speed_m_s * time_s, 0])


class Filming:
    def __init__(self, scene: Scene, duration_s: float, seed: int) -> None:
        random = np.random.default_rng(seed)
        self._scene, self._duration_s = scene, duration_s
        self._renderer = Renderer(scene.view, random, scene.lanes)
        self._trips = [trip for lane in range(scene.lanes) for trip in self._plan_lane(lane, random)]

    def pictures(self) -> Iterator[Image]:
        for time_s in np.arange(0, self._duration_s, 1 / self._scene.frame_rate).tolist():
            placed = ((trip.vehicle, trip.place(time_s)) for trip in self._trips)
            near_m, far_m = self._scene.visible_m
            yield self._renderer.picture([one for one in placed if near_m < one[1][1] < far_m])

    def crossings(self) -> list[Crossing]:
        found = []
        for trip in self._trips:
            along_m = np.linspace(-8, 8, 81)
            outlines = np.array(
                [
                    self._renderer.project(trip.vehicle.corners + np.array([trip.lane_m, along, 0]))
                    for along in along_m
                ]
            )
            on_line = (outlines[..., 1].min(axis=1) < LINE[0][1]) & (
                outlines[..., 1].max(axis=1) > LINE[0][1]
            )
            times_s, xs = (along_m[on_line] - trip.start_m) / trip.speed_m_s, outlines[on_line, :, 0]
            if times_s.max() > 0 and times_s.min() < self._duration_s:
                whole = times_s.min() > 0 and times_s.max() < self._duration_s and 0 < xs.mean() < WIDTH
                found.append(Crossing(times_s.min(), times_s.max(), xs.min(), xs.max(), whole))
        return found

    def count(self, reports: Sequence[tuple[float, float]]) -> tuple[int, int, int]:
        """Vehicles found and missed, and false reports, of reports given as time and x.

        A vehicle that is not whole counts neither way.
        """
        fits = sorted(
            (abs(time_s - (one.from_s + one.until_s) / 2), number, one)
            for one in self.crossings()
            for number, (time_s, x) in enumerate(reports)
            if one.from_s - 0.1 <= time_s <= one.until_s + 0.1 and one.left <= x <= one.right
        )
        seen: dict[Crossing, int] = {}
        for _, number, crossing in fits:
            if crossing not in seen and number not in seen.values():
                seen[crossing] = number
        whole = {one for one in self.crossings() if one.whole}
        return len(whole & seen.keys()), len(whole - seen.keys()), len(reports) - len(seen)

    def _plan_lane(self, lane: int, random: np.random.Generator) -> Iterator[_Trip]:
        scene = self._scene
        speed_m_s, lane_m = (
            scene.speed_m_s * random.uniform(0.8, 1.2),
            (lane - (scene.lanes - 1) / 2) * LANE_M,
        )
        start_m, last_m = sorted((0, -speed_m_s * self._duration_s))
        start_m += scene.visible_m[0] - random.uniform(0, 9)
        while (start_m := start_m + 7.5 + 0.3 * abs(speed_m_s) + random.exponential(scene.mean_gap_m)) < (
            last_m + scene.visible_m[1]
        ):
            vehicle = random_vehicle(random)
            if random.random() < GREY_SHARE:
                grey = int(random.integers(50, 150))
                vehicle = vehicle.repainted((grey + 4, grey, grey))
            yield _Trip(vehicle, lane_m + random.normal(0, 0.25), start_m, speed_m_s)

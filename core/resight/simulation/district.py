"""Simulates six gateway cameras with a fork, side streets and a jam, with the truth of every trip.

gate -> bridge -> market -> harbour -> docks
                         -> airport
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, cycle, pairwise
from typing import NamedTuple

import numpy as np

from resight.common.reports import Report
from resight.imaging.crops import encode_crop
from resight.simulation.rendering import VIEWS, Renderer
from resight.simulation.site_tables import link_table
from resight.simulation.traffic import LANES_M
from resight.simulation.vehicles import random_vehicle

CAMERAS = ("gate", "bridge", "market", "harbour", "docks", "airport")
USUAL_TRAVEL_S = {  # the travel time of each link between neighbours
    ("gate", "bridge"): 40,
    ("bridge", "market"): 50,
    ("market", "harbour"): 45,
    ("harbour", "docks"): 35,
    ("market", "airport"): 60,
}
SKIPPING_LINKS = (  # each joins its first camera to its last, for vehicles that the middle one missed
    ("gate", "bridge", "market"),
    ("bridge", "market", "harbour"),
    ("bridge", "market", "airport"),
)
ROUTE_SHARES = {
    ("gate", "bridge", "market", "harbour", "docks"): 0.4,
    ("gate", "bridge", "market", "airport"): 0.3,
    ("gate", "bridge", "market"): 0.1,
    ("bridge", "market", "harbour", "docks"): 0.1,
    ("market", "airport"): 0.1,
}
JAMMED = ("bridge", "market")
JAM_FACTOR = 3  # times the usual travel time
JAM_RAMP_S = 240  # how long a jam takes to build up, and to clear
SPEED_M_S = 12
TRAVEL_TIME_SPREAD = 0.1  # the standard deviation of its logarithm
STOP_SHARE = 0.02  # of the trips on each link
STOP_RANGE_S = (70, 130)
LANE_SPREAD_M = 0.2

# The longest travel time that the site file allows.
JAMMED_BOUND_FACTOR = 5
BOUND_MARGIN_S = 200


class DistrictCrossing(NamedTuple):
    """The truth about one vehicle passing one camera. These sort by time."""

    time_s: float
    camera: str
    vehicle: int
    stopped: bool  # since the camera before
    reported: bool


def district_tables() -> str:
    """Return the district's cameras and links as tables of a site file."""
    tables = [f'[[cameras]]\nid = "{camera}"\n' for camera in CAMERAS]
    for cameras in (*USUAL_TRAVEL_S, *SKIPPING_LINKS):
        steps = list(pairwise(cameras))
        usual_s = sum(USUAL_TRAVEL_S[step] for step in steps)
        longest_s = JAMMED_BOUND_FACTOR * usual_s if JAMMED in steps else usual_s + BOUND_MARGIN_S
        travel_time_s = [usual_s // 2, longest_s]
        tables.append(link_table(cameras[0], cameras[-1], travel_time_s, length_m=usual_s * SPEED_M_S))
    return "\n".join(tables)


@dataclass(frozen=True)
class District:
    """The district's traffic, which the seed fixes."""

    seed: int
    jam_s: tuple[float, float]  # when the jam begins to build, and when it begins to clear
    jam_period_s: float = 1e9  # after which it does so again
    mean_gap_s: float = 8
    missed_share: float = 0.1

    def journeys(self) -> Iterator[list[DistrictCrossing]]:
        """Yield journeys without end, in the order of their starts."""
        random = np.random.default_rng(self.seed)
        start_s = 0.0
        for vehicle in count(1):
            start_s += random.exponential(self.mean_gap_s)
            yield self._journey(vehicle, start_s, random)

    def _journey(self, vehicle: int, start_s: float, random: np.random.Generator) -> list[DistrictCrossing]:
        routes = list(ROUTE_SHARES)
        route = routes[random.choice(len(routes), p=list(ROUTE_SHARES.values()))]
        journey: list[DistrictCrossing] = []
        time_s = start_s
        for camera in route:
            stopped = False
            if journey:
                stopped = random.random() < STOP_SHARE
                typical_s = self._typical_travel_s((journey[-1].camera, camera), time_s)
                moving_s = typical_s * random.lognormal(0, TRAVEL_TIME_SPREAD)
                stop_s = random.uniform(*STOP_RANGE_S)
                time_s += moving_s + (stop_s if stopped else 0)
            reported = random.random() > self.missed_share
            journey.append(
                DistrictCrossing(
                    time_s=time_s, camera=camera, vehicle=vehicle, stopped=stopped, reported=reported
                )
            )
        return journey

    def _typical_travel_s(self, link: tuple[str, str], time_s: float) -> float:
        if link != JAMMED:
            return USUAL_TRAVEL_S[link]
        builds_s, clears_s = self.jam_s
        times_s = (builds_s, builds_s + JAM_RAMP_S, clears_s, clears_s + JAM_RAMP_S)
        factors = (1, JAM_FACTOR, JAM_FACTOR, 1)
        return USUAL_TRAVEL_S[link] * float(np.interp(time_s % self.jam_period_s, times_s, factors))


class Gateways:
    """The district's cameras, which render a report for each vehicle that passes."""

    def __init__(self, seed: int, start_us: int) -> None:
        self._seed = seed
        self._start_us = start_us
        self._random = np.random.default_rng(seed)
        self._renderers = {
            camera: Renderer(view, self._random) for camera, view in zip(CAMERAS, cycle(VIEWS))
        }

    def report(self, passing: DistrictCrossing) -> Report:
        # Seeding by the vehicle's number gives it the same look at every camera.
        vehicle = random_vehicle(np.random.default_rng([self._seed, passing.vehicle]))
        lane_m = LANES_M[passing.vehicle % len(LANES_M)] + self._random.normal(0, LANE_SPREAD_M)
        crop = self._renderers[passing.camera].crop(vehicle, lane_m)
        return Report(
            id=f"{passing.camera}-{passing.vehicle}",
            camera=passing.camera,
            time_us=self._start_us + 1000 * round(passing.time_s * 1000),
            crops=(encode_crop(crop),),
        )

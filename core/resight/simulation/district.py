"""Six gateway cameras with a fork, side streets and a jam, and the truth of every trip.

gate -> bridge -> market -> harbour -> docks
                         -> airport
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from resight.common.reports import Report
from resight.imaging.crops import encode_crop
from resight.simulation.rendering import VIEWS, Renderer
from resight.simulation.traffic import LANES_M
from resight.simulation.vehicles import random_vehicle

CAMERAS = ("gate", "bridge", "market", "harbour", "docks", "airport")
USUAL_S = {
    ("gate", "bridge"): 40,
    ("bridge", "market"): 50,
    ("market", "harbour"): 45,
    ("harbour", "docks"): 35,
    ("market", "airport"): 60,
}
BRIDGES = (("gate", "bridge", "market"), ("bridge", "market", "harbour"), ("bridge", "market", "airport"))
ROUTES = {
    ("gate", "bridge", "market", "harbour", "docks"): 0.4,
    ("gate", "bridge", "market", "airport"): 0.3,
    ("gate", "bridge", "market"): 0.1,
    ("bridge", "market", "harbour", "docks"): 0.1,
    ("market", "airport"): 0.1,
}
JAMMED = ("bridge", "market")
JAM_FACTOR, JAM_RAMP_S = 3, 240
SPEED_M_S, SPREAD = 12, 0.1
STOP_SHARE, STOP_S = 0.02, (70, 130)  # of the trips on each link, and for how long


class Passing(NamedTuple):
    time_s: float
    camera: str
    vehicle: int
    stopped: bool  # since the camera before
    reported: bool


def district_tables() -> str:
    """For a site file."""
    tables = [f'[[cameras]]\nid = "{camera}"\n' for camera in CAMERAS]
    for way in (*USUAL_S, *BRIDGES):
        usual_s = sum(USUAL_S[step] for step in pairwise(way))
        window_s = [usual_s // 2, 5 * usual_s if JAMMED in pairwise(way) else usual_s + 200]
        ends = f'from = "{way[0]}"\nto = "{way[-1]}"'
        tables.append(f"[[links]]\n{ends}\ntravel_time_s = {window_s}\nlength_m = {usual_s * SPEED_M_S}\n")
    return "\n".join(tables)


@dataclass(frozen=True)
class District:
    seed: int
    jam_s: tuple[float, float]  # when it begins to build, and to clear
    jam_period_s: float = 1e9  # after which it does so again
    mean_gap_s: float = 8
    missed_share: float = 0.1

    def journeys(self) -> Iterator[list[Passing]]:
        """Without end, in order of their start."""
        random, start_s, vehicle = np.random.default_rng(self.seed), 0.0, 0
        while True:
            start_s, vehicle = start_s + random.exponential(self.mean_gap_s), vehicle + 1
            route = list(ROUTES)[random.choice(len(ROUTES), p=list(ROUTES.values()))]
            time_s, journey = start_s, []
            for before, camera in pairwise(("", *route)):
                stops = bool(before and random.random() < STOP_SHARE)
                if before:
                    moving_s = self._typical_s((before, camera), time_s) * random.lognormal(0, SPREAD)
                    time_s += moving_s + stops * random.uniform(*STOP_S)
                journey.append(Passing(time_s, camera, vehicle, stops, random.random() > self.missed_share))
            yield journey

    def _typical_s(self, link: tuple[str, str], time_s: float) -> float:
        begins_s, clears_s = self.jam_s
        course = (
            (begins_s, begins_s + JAM_RAMP_S, clears_s, clears_s + JAM_RAMP_S),
            (1, JAM_FACTOR, JAM_FACTOR, 1),
        )
        return USUAL_S[link] * (
            float(np.interp(time_s % self.jam_period_s, *course)) if link == JAMMED else 1
        )


class Gateways:
    """What the district's cameras report."""

    def __init__(self, seed: int, start_us: int) -> None:
        self._seed, self._start_us, self._random = seed, start_us, np.random.default_rng(seed)
        self._renderers = {
            camera: Renderer(VIEWS[n % len(VIEWS)], self._random) for n, camera in enumerate(CAMERAS)
        }

    def report(self, passing: Passing) -> Report:
        vehicle = random_vehicle(np.random.default_rng([self._seed, passing.vehicle]))
        crop = self._renderers[passing.camera].crop(
            vehicle, LANES_M[passing.vehicle % 2] + self._random.normal(0, 0.2)
        )
        time_us = self._start_us + 1000 * round(passing.time_s * 1000)
        return Report(f"{passing.camera}-{passing.vehicle}", passing.camera, time_us, (encode_crop(crop),))

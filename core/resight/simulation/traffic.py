"""Plans which vehicles pass each camera of a simulated road, and when."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from resight.simulation.vehicles import Vehicle, random_vehicle

LANES_M = (-1.9, 1.9)  # the middle of each lane, from the middle of the road
LANE_SPREAD_M = 0.15
SPEED_M_S = 11.0
MIN_HEADWAY_S = 1.5  # between any two vehicles
MEAN_GAP_S = 2.8
TRAVEL_RANGE_S = (8.0, 12.0)  # between neighbouring cameras, before any wait for the vehicle ahead
LONGEST_TRAVEL_S = 20.0
TURN_OFF_SHARE = 0.15  # after each camera; as many join

# No vehicle crosses a line this soon after the recording starts, or before it ends.
QUIET_START_S = 2
QUIET_END_S = 1


@dataclass(frozen=True)
class TrueCrossing:
    """The truth about a vehicle's centre passing a camera's line."""

    number: int  # the vehicle's, which is the same at every camera
    vehicle: Vehicle
    time_s: float
    lane_m: float


class _Arrival(NamedTuple):
    time_s: float  # if no vehicle ahead delays it
    number: int
    vehicle: Vehicle


def plan_traffic(
    cameras: int, duration_s: float, random: np.random.Generator, fleet_share: float = 0
) -> list[list[TrueCrossing]]:
    """Return the crossings at each camera along the road, in time order."""
    plan: list[list[TrueCrossing]] = []
    vehicle_numbers = count(1)
    for _ in range(cameras):
        arrivals = []
        new_count = duration_s / MEAN_GAP_S
        if plan:
            arrivals = _drive_on(plan[-1], random)
            new_count *= TURN_OFF_SHARE
        for time_s in random.uniform(QUIET_START_S, duration_s, round(new_count)):
            arrivals.append(_Arrival(time_s, next(vehicle_numbers), random_vehicle(random, fleet_share)))
        plan.append(list(_cross_in_turn(arrivals, duration_s - QUIET_END_S, random)))
    return plan


def _drive_on(crossings: list[TrueCrossing], random: np.random.Generator) -> list[_Arrival]:
    """Return the arrivals at the next camera of the vehicles that do not turn off."""
    staying = [crossing for crossing in crossings if random.random() > TURN_OFF_SHARE]
    return [
        _Arrival(crossing.time_s + random.uniform(*TRAVEL_RANGE_S), crossing.number, crossing.vehicle)
        for crossing in staying
    ]


def _cross_in_turn(
    arrivals: list[_Arrival], until_s: float, random: np.random.Generator
) -> Iterator[TrueCrossing]:
    """Let each vehicle cross in a random lane, once the vehicle ahead is far enough on."""
    free_from_s = 0.0
    for arrival in sorted(arrivals, key=lambda arrival: arrival.time_s):
        time_s = max(arrival.time_s, free_from_s)
        if time_s >= until_s:
            return
        free_from_s = time_s + MIN_HEADWAY_S
        lane_m = random.choice(LANES_M) + random.normal(0, LANE_SPREAD_M)
        yield TrueCrossing(number=arrival.number, vehicle=arrival.vehicle, time_s=time_s, lane_m=lane_m)

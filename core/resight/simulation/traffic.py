"""Who passes which camera, and when."""

from dataclasses import dataclass

import numpy as np

from resight.simulation.vehicles import Vehicle, random_vehicle

LANES_M = (-1.9, 1.9)
SPEED_M_S = 11.0
HEADWAY_S = 1.5  # the least, between any two vehicles
MEAN_GAP_S = 2.8
TRAVEL_S = (8.0, 12.0)  # between neighbouring cameras, before any wait for the vehicle ahead
LONGEST_TRAVEL_S = 20.0
TURN_OFF_SHARE = 0.15  # after each camera; as many join


@dataclass(frozen=True)
class TrueCrossing:
    """The truth: a vehicle's centre passes a camera's line."""

    number: int
    vehicle: Vehicle
    time_s: float
    lane_m: float


def plan_traffic(
    cameras: int, duration_s: float, random: np.random.Generator, fleet_share: float = 0
) -> list[list[TrueCrossing]]:
    """The sightings at each camera along the road, in time order."""
    plan: list[list[TrueCrossing]] = []
    count = 0
    for _ in range(cameras):
        going_on = [sighting for sighting in plan[-1] if random.random() > TURN_OFF_SHARE] if plan else []
        due = [(seen.time_s + random.uniform(*TRAVEL_S), seen.number, seen.vehicle) for seen in going_on]
        for time_s in random.uniform(
            2, duration_s, round(duration_s / MEAN_GAP_S * (TURN_OFF_SHARE if plan else 1))
        ):
            count += 1
            due.append((time_s, count, random_vehicle(random, fleet_share)))
        sightings, free_s = [], 0.0
        for due_s, number, vehicle in sorted(due, key=lambda item: item[0]):
            time_s = max(due_s, free_s)
            free_s = time_s + HEADWAY_S
            if time_s < duration_s - 1:
                sightings.append(
                    TrueCrossing(number, vehicle, time_s, random.choice(LANES_M) + random.normal(0, 0.15))
                )
        plan.append(sightings)
    return plan

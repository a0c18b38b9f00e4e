"""Simulated rush hour through Redis, a builder and a matcher: how do decisions hold with many candidates?"""

import argparse
from collections.abc import Mapping
from itertools import groupby
from threading import Event

import numpy as np
from serving import temporary_store

from resight.common.reports import Report
from resight.evaluation.decisions import USUAL_S, WINDOW_S, draw_travel_times_s
from resight.imaging.crops import encode_crop
from resight.simulation.rendering import VIEWS, Renderer
from resight.simulation.traffic import LANES_M, TURN_OFF_SHARE
from resight.simulation.vehicles import random_vehicle
from resight.site import Site
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.storage.records import Record
from resight_service.workers.builder import Builder
from resight_service.workers.loop import work_once
from resight_service.workers.matcher import Matcher

DURATION_S = 180
SHORTEST_TRIP_S, LONGEST_TRIP_S = WINDOW_S


def simulate(candidates: int, fleet_share: float, seed: int) -> list[Report]:
    """Return reports in time order. A vehicle's two reports have the ids "up N" and "down N"."""
    random = np.random.default_rng(seed)
    renderers = {"up": Renderer(VIEWS[0], random), "down": Renderer(VIEWS[1], random)}
    vehicle_count = round(DURATION_S * candidates / (LONGEST_TRIP_S - SHORTEST_TRIP_S) / (1 - TURN_OFF_SHARE))
    reports = []
    for number, start_s in enumerate(random.uniform(0, DURATION_S, vehicle_count)):
        vehicle = random_vehicle(random, fleet_share)
        route = random.random()
        (travel_s,) = draw_travel_times_s(random, 1)
        times_s = {}
        if route > TURN_OFF_SHARE:  # the others join between the cameras
            times_s["up"] = start_s
        if route < 1 - TURN_OFF_SHARE:  # the others turn off
            times_s["down"] = start_s + travel_s
        for camera, time_s in times_s.items():
            jpeg = encode_crop(renderers[camera].crop(vehicle, random.choice(LANES_M)))
            reports.append(
                Report(id=f"{camera} {number}", camera=camera, time_us=int(time_s * 1e6), crops=(jpeg,))
            )
    return sorted(reports, key=lambda report: report.time_us)


def run(store: Store, reports: list[Report]) -> None:
    """Submit the reports one second of camera time at a time, and decide each lot before the next."""
    operations = Operations(store)
    workers = (Builder(store), Matcher(store))
    for _, in_one_second in groupby(reports, lambda report: report.time_us // 10**6):
        operations.intake.accept(list(in_one_second))
        while operations.backlog().total:
            for worker in workers:
                if not work_once(worker.queue, worker.handle, Event()):
                    worker.when_idle()


def true_partner_id(later: Record) -> str:
    return later.id.replace("down", "up")


def print_figures(records: Mapping[str, Record], candidates: int) -> None:
    # The first and last reports have emptier windows, so they are not counted.
    counted = [
        record
        for record in records.values()
        if record.camera == "down" and LONGEST_TRIP_S <= record.time_us / 1e6 <= DURATION_S + SHORTEST_TRIP_S
    ]
    right = sum(record.decision.matched_report == true_partner_id(record) for record in counted)
    true_trips = sum(true_partner_id(record) in records for record in counted)
    statuses = [record.decision.status for record in counted]
    left_out_share = np.mean([record.decision.candidates_left_out > 0 for record in counted])
    print(f"Simulated: {len(counted)} downstream reports with about {candidates} candidates each")
    print(f"precision {right / statuses.count('matched'):.3f}")
    print(f"recall {right / true_trips:.3f}")
    print(f"ambiguous {statuses.count('ambiguous') / len(counted):.3f}")
    print(f"candidates left out {left_out_share:.3f}")
    print(f"revisions per report {np.mean([record.revision - 1 for record in counted]):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=int, default=300)
    parser.add_argument("--fleet-share", type=float, default=0.1)
    parser.add_argument("--usual", action="store_true", help="give the link its usual travel time")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    link = {
        "from": "up",
        "to": "down",
        "travel_time_s": WINDOW_S,
        "usual_travel_time_s": USUAL_S if arguments.usual else None,
    }
    site = Site.model_validate({"cameras": [{"id": "up"}, {"id": "down"}], "links": [link]})
    reports = simulate(arguments.candidates, arguments.fleet_share, arguments.seed)
    with temporary_store(site) as (store, _):
        run(store, reports)
        records = store.reports.get(report.id for report in reports)
    print_figures(records, arguments.candidates)


if __name__ == "__main__":
    main()

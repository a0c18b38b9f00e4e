"""Simulated rush hour through Redis, a builder and a matcher: how do decisions hold with many candidates?"""

import argparse
import tempfile
from contextlib import closing
from itertools import groupby
from pathlib import Path
from threading import Event

import numpy as np

from resight.common.reports import Report
from resight.evaluation.decisions import USUAL_S, WINDOW_S, draw_travel_times_s
from resight.imaging.crops import encode_crop
from resight.simulation.rendering import VIEWS, Renderer
from resight.simulation.traffic import LANES_M, TURN_OFF_SHARE
from resight.simulation.vehicles import random_vehicle
from resight.site import Site
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.storage.server import private_redis
from resight_service.workers.builder import Builder
from resight_service.workers.loop import work_once
from resight_service.workers.matcher import Matcher

DURATION_S = 180


def simulate(candidates: int, fleet_share: float, seed: int) -> list[Report]:
    random, reports = np.random.default_rng(seed), []
    cameras = {"up": Renderer(VIEWS[0], random), "down": Renderer(VIEWS[1], random)}
    count = round(DURATION_S * candidates / (WINDOW_S[1] - WINDOW_S[0]) / (1 - TURN_OFF_SHARE))
    for number, start_s in enumerate(random.uniform(0, DURATION_S, count)):
        vehicle, route = random_vehicle(random, fleet_share), random.random()
        (travel_s,) = draw_travel_times_s(random, 1)
        seen = {"up": route > TURN_OFF_SHARE, "down": route < 1 - TURN_OFF_SHARE}
        for camera, time_s in (("up", start_s), ("down", start_s + travel_s)):
            if seen[camera]:
                crop = encode_crop(cameras[camera].crop(vehicle, random.choice(LANES_M)))
                reports.append(Report(f"{camera} {number}", camera, int(time_s * 1e6), (crop,)))
    return sorted(reports, key=lambda report: report.time_us)


def run(store: Store, reports: list[Report]) -> None:
    operations = Operations(store)
    workers = Builder(store), Matcher(store)
    for _, in_one_second in groupby(reports, lambda report: report.time_us // 10**6):
        operations.intake.accept(list(in_one_second))
        while operations.backlog().total:
            for worker in workers:
                if not work_once(worker.queue, worker.handle, Event()):
                    worker.when_idle()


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
    with (
        tempfile.TemporaryDirectory() as folder,
        private_redis(Path(folder)) as redis,
        closing(Store(redis.url, site)) as store,
    ):
        run(store, reports)
        records = store.reports.get(report.id for report in reports)

    # The first and last reports have emptier windows, so they are not counted.
    steady = (
        record
        for record in records.values()
        if WINDOW_S[1] <= record.time_us / 1e6 <= DURATION_S + WINDOW_S[0]
    )
    later = {record.id.replace("down", "up"): record for record in steady if record.camera == "down"}
    right = sum(record.decision.matched_report == partner for partner, record in later.items())
    statuses = [record.decision.status for record in later.values()]
    print(f"Simulated: {len(later)} downstream reports with about {arguments.candidates} candidates each")
    print(f"precision {right / statuses.count('matched'):.3f}")
    print(f"recall {right / len(later.keys() & records.keys()):.3f}")
    print(f"ambiguous {statuses.count('ambiguous') / len(later):.3f}")
    print(f"candidates left out {np.mean([r.decision.candidates_left_out > 0 for r in later.values()]):.3f}")
    print(f"revisions per report {np.mean([record.revision - 1 for record in later.values()]):.2f}")


if __name__ == "__main__":
    main()

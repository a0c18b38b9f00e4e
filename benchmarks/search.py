"""Search by photo among 10,000 stored reports, while the service goes on matching."""

import argparse
import statistics
import time
from collections.abc import Iterator
from itertools import count, cycle, islice
from pathlib import Path
from threading import Event, Thread

import cv2
import numpy as np
from serving import push_and_settle, serving

from resight.common.arrays import Image
from resight.common.reports import Report
from resight.datasets.labelled import LabelledVehicle, load_vehicles
from resight.imaging.crops import encode_crop
from resight.simulation.rendering import VIEWS, Renderer
from resight.simulation.vehicles import random_vehicle
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store

GALLERY, TRIPS_PER_S, START_US = 10_000, 5, 1_767_600_000_000_000
SITE = "".join(f'[[cameras]]\nid = "{name}"\n' for name in ("gallery", "a", "b"))
SITE += '[[links]]\nfrom = "a"\nto = "b"\ntravel_time_s = [20, 80]'


def variations(vehicles: list[LabelledVehicle]) -> Iterator[Image]:
    """Their crops, and then copies that are reframed, brightened or darkened, and half the time mirrored."""
    crops, random = (
        [crop for one in vehicles for crop in (*one.earlier, *one.later)],
        np.random.default_rng(0),
    )
    yield from crops
    for crop in cycle(crops):
        top, left, bottom, right = (random.uniform(0, 0.08, 4) * (crop.shape[:2] * 2)).astype(int)
        cut = crop[top : len(crop) - bottom, left : crop.shape[1] - right]
        yield cv2.convertScaleAbs(cut[:, :: random.choice([1, -1])], alpha=random.uniform(0.85, 1.15))


def simulated(vehicles: list[LabelledVehicle]) -> Iterator[Image]:
    """Their crops, and then simulated vehicles, each different."""
    yield from (crop for one in vehicles for crop in (*one.earlier, *one.later))
    random = np.random.default_rng(0)
    for renderer in cycle([Renderer(view, random) for view in VIEWS]):
        yield renderer.crop(random_vehicle(random))


FILLS = {"variations": variations, "simulated": simulated}


def keep_traffic_coming(store: Store, vehicles: list[LabelledVehicle], stop: Event) -> None:
    operations = Operations(store)
    for number, vehicle in zip(count(), cycle(vehicles)):
        time_us = START_US + number * 4_000_000
        first = Report(f"a{number}", "a", time_us, (encode_crop(vehicle.earlier[0]),))
        operations.intake.accept(
            [first, Report(f"b{number}", "b", time_us + 40_000_000, (encode_crop(vehicle.later[0]),))]
        )
        if stop.wait(1 / TRIPS_PER_S):
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sought", type=Path, help="a manifest: its --from crops are stored, and sought by its --to ones"
    )
    parser.add_argument("others", type=Path, help="a manifest of other vehicles, to fill the gallery")
    parser.add_argument("--from", dest="from_camera", required=True)
    parser.add_argument("--to", dest="to_camera", required=True)
    parser.add_argument("--fill", choices=FILLS, default="variations", help="what follows the others' crops")
    arguments = parser.parse_args()
    sought, others = (
        load_vehicles(path, arguments.from_camera, arguments.to_camera)
        for path in (arguments.sought, arguments.others)
    )
    gallery = [one.earlier[0] for one in sought] + list(
        islice(FILLS[arguments.fill](others), GALLERY - len(sought))
    )
    with serving(SITE) as (store, api):
        push_and_settle(
            store,
            (
                Report(str(n), "gallery", START_US + n * 10**6, (encode_crop(crop),))
                for n, crop in enumerate(gallery)
            ),
        )
        stop, ranks, times_s, backlogs = Event(), [], [], []
        (traffic := Thread(target=keep_traffic_coming, args=(store, others, stop))).start()
        for number, vehicle in enumerate(sought):
            start = time.perf_counter()
            found = api.post(
                "/v1/search", files={"image": encode_crop(vehicle.later[0])}, data={"cameras": "gallery"}
            ).json()
            times_s.append(time.perf_counter() - start)
            ranks.append([*(hit["report"]["id"] for hit in found["items"]), str(number)].index(str(number)))
            backlogs.append(Operations(store).backlog().total)
        stop.set()
        traffic.join()
        print(f"{len(sought)} searches of {found['searched']} reports")
        print(f"first {np.mean(np.less(ranks, 1)):.1%}, top five {np.mean(np.less(ranks, 5)):.1%}")
        print(f"median {statistics.median(times_s):.2f} s, slowest {max(times_s):.2f} s")
        print(f"Meanwhile {store.reports.totals()[1]} matches, with at most {max(backlogs)} reports waiting")


if __name__ == "__main__":
    main()

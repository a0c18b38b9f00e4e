"""Search by photo among reports that have moved to the storage, while the service goes on matching."""

import argparse
import math
import os
import statistics
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, cycle, islice
from pathlib import Path
from threading import Event, Thread

import cv2
import httpx
import numpy as np
from apart import free_ports
from seaweedfs import CREDENTIALS, PORTS, SeaweedFS
from serving import push_and_settle, serving

from resight.common.arrays import Image
from resight.common.reports import Report
from resight.datasets.labelled import LabelledVehicle, load_vehicles
from resight.imaging.crops import encode_crop
from resight.simulation.rendering import VIEWS, Renderer
from resight.simulation.vehicles import random_vehicle
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store

START_US = 1_767_600_000_000_000
SITE = """
lateness_s = 0  # so that the gallery moves at once
[[cameras]]
id = "gallery"
[[cameras]]
id = "a"
[[cameras]]
id = "b"
[[links]]
from = "a"
to = "b"
travel_time_s = [20, 80]
"""

# The traffic from a to b during the searches.
TRIPS_PER_S = 5  # of real time
TRIP_GAP_US = 4_000_000  # of camera time
TRAVEL_TIME_US = 40_000_000


def all_crops(vehicles: list[LabelledVehicle]) -> list[Image]:
    crops: list[Image] = []
    for vehicle in vehicles:
        crops += [*vehicle.earlier, *vehicle.later]
    return crops


def variations(vehicles: list[LabelledVehicle]) -> Iterator[Image]:
    """Yield the vehicles' crops, and then copies: reframed, brightened or darkened, and half mirrored."""
    crops = all_crops(vehicles)
    yield from crops
    random = np.random.default_rng(0)
    for crop in cycle(crops):
        height, width = crop.shape[:2]
        margins = random.uniform(0, 0.08, 4) * (height, width, height, width)
        top, left, bottom, right = margins.astype(int)
        reframed = crop[top : height - bottom, left : width - right]
        column_step = random.choice([1, -1])  # -1 mirrors it
        yield cv2.convertScaleAbs(reframed[:, ::column_step], alpha=random.uniform(0.85, 1.15))


def simulated(vehicles: list[LabelledVehicle]) -> Iterator[Image]:
    """Yield the vehicles' crops, and then simulated vehicles, each different."""
    yield from all_crops(vehicles)
    random = np.random.default_rng(0)
    for renderer in cycle([Renderer(view, random) for view in VIEWS]):
        yield renderer.crop(random_vehicle(random))


FILLS = {"variations": variations, "simulated": simulated}


def make_report(report_id: str, camera: str, time_us: int, crop: Image) -> Report:
    return Report(id=report_id, camera=camera, time_us=time_us, crops=(encode_crop(crop),))


def gallery_reports(crops: Iterable[Image]) -> Iterator[Report]:
    """Yield a report for each crop. Its id is the crop's place in the list."""
    for number, crop in enumerate(crops):
        yield make_report(str(number), "gallery", START_US + number * 10**6, crop)


def keep_traffic_coming(store: Store, vehicles: list[LabelledVehicle], stop: Event) -> None:
    intake = Operations(store).intake
    for number, vehicle in enumerate(cycle(vehicles)):
        time_us = START_US + number * TRIP_GAP_US
        earlier = make_report(f"a{number}", "a", time_us, vehicle.earlier[0])
        later = make_report(f"b{number}", "b", time_us + TRAVEL_TIME_US, vehicle.later[0])
        intake.accept([earlier, later])
        if stop.wait(1 / TRIPS_PER_S):
            return


def search_during_traffic(
    store: Store, api: httpx.Client, sought: list[LabelledVehicle], others: list[LabelledVehicle]
) -> None:
    """Search for each sought vehicle while the others pass as traffic, and print the figures."""
    operations = Operations(store)
    ranks = []  # from 0
    times_s = []
    backlogs = []
    stop = Event()
    traffic = Thread(target=keep_traffic_coming, args=(store, others, stop))
    traffic.start()
    for number, vehicle in enumerate(sought):
        start_s = time.perf_counter()
        files = {"image": encode_crop(vehicle.later[0])}
        answer = api.post("/v1/search", files=files, data={"cameras": "gallery"}).json()
        times_s.append(time.perf_counter() - start_s)
        hit_ids = [hit["report"]["id"] for hit in answer["items"]]
        true_id = str(number)
        ranks.append(hit_ids.index(true_id) if true_id in hit_ids else math.inf)
        backlogs.append(operations.backlog().total)
    stop.set()
    traffic.join()

    _, matches = store.reports.totals()
    print(f"{len(sought)} searches of {answer['searched']} reports")
    print(f"first {np.mean(np.less(ranks, 1)):.1%}, top five {np.mean(np.less(ranks, 5)):.1%}")
    print(f"median {statistics.median(times_s):.2f} s, slowest {max(times_s):.2f} s")
    print(f"Meanwhile {matches} matches, with at most {max(backlogs)} reports waiting")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sought", type=Path, help="a manifest: its --from crops are stored, and sought by its --to ones"
    )
    parser.add_argument("others", type=Path, help="a manifest of other vehicles, to fill the gallery")
    parser.add_argument("--from", dest="from_camera", required=True)
    parser.add_argument("--to", dest="to_camera", required=True)
    parser.add_argument("--fill", choices=FILLS, default="variations", help="what follows the others' crops")
    parser.add_argument("--reports", type=int, default=100_000, help="in the gallery")
    parser.add_argument("--bucket", action="store_true", help="use an S3 server, and not a folder")
    arguments = parser.parse_args()
    sought = load_vehicles(arguments.sought, arguments.from_camera, arguments.to_camera)
    others = load_vehicles(arguments.others, arguments.from_camera, arguments.to_camera)
    filler = FILLS[arguments.fill](others)
    gallery = islice(chain((vehicle.earlier[0] for vehicle in sought), filler), arguments.reports)
    with ExitStack() as stack:
        site_text = SITE
        if arguments.bucket:
            os.environ.update(CREDENTIALS)
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            site_text += stack.enter_context(SeaweedFS(folder, free_ports(len(PORTS)))).table()
        store, api = stack.enter_context(serving(site_text))
        push_and_settle(store, gallery_reports(gallery))
        while store.arrivals.count_unmoved():
            time.sleep(0.1)
        search_during_traffic(store, api, sought, others)


if __name__ == "__main__":
    main()

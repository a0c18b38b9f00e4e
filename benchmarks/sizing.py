"""The bytes of Redis memory that a report takes in each part of its life, with real crops."""

import argparse
import base64
import time
import tomllib
from collections.abc import Callable
from pathlib import Path
from threading import Event

from load import Item, Traffic, pairs_site
from redis import Redis
from serving import temporary_store

from resight.common.reports import Report
from resight.datasets.labelled import load_vehicles
from resight.site import Site
from resight.site.service import Retention
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.telemetry.clock import wall_time_us
from resight_service.workers.builder import Builder
from resight_service.workers.loop import work_once
from resight_service.workers.matcher import Matcher

REPORTS = 6000
BATCH_SIZE = 30


def measure(store: Store, traffic: Traffic) -> dict[str, float]:
    """Return the bytes per report of each part, measured as what Redis frees when the part is deleted."""
    empty_bytes = store.memory.usage().used
    digests, jpeg_bytes = _fill(store, traffic)
    deletions: dict[str, Callable[[], None]] = {
        "Identifiers": lambda: store.templates.delete(digests),
        "Crops": lambda: store.crops.delete(digests),
        "Pair scores and signatures": lambda: _expire(store, crops="1 s"),
        "Events": lambda: store.events.expire(wall_time_us()),
        "Reports and decisions": lambda: _expire(store, crops="1 s", reports="1 s"),
        "Statistics": lambda: _expire(store, crops="1 s", reports="1 s", statistics="1 s"),
    }
    time.sleep(1.1)  # so that everything is older than the retention of one second
    bytes_per_report = {}
    for name, delete in deletions.items():
        before = _used_bytes(store)
        delete()
        bytes_per_report[name] = (before - _used_bytes(store)) / REPORTS
    bytes_per_report["(the JPEGs themselves)"] = jpeg_bytes / REPORTS
    bytes_per_report["(left over)"] = (_used_bytes(store) - empty_bytes) / REPORTS
    return bytes_per_report


def _fill(store: Store, traffic: Traffic) -> tuple[list[str], int]:
    """Store and decide the reports. Return their crops' digests, and the crops' total size."""
    intake = Operations(store).intake
    workers = (Builder(store), Matcher(store))
    digests = []
    jpeg_bytes = 0
    for _ in range(REPORTS // BATCH_SIZE):
        reports = [_as_report(item) for item in traffic.take(BATCH_SIZE)]
        intake.accept(reports)
        jpeg_bytes += sum(len(report.crops[0]) for report in reports)
        for worker in workers:
            work_once(worker.queue, worker.handle, Event())
        records = store.reports.get(report.id for report in reports)
        digests += [record.crop_digests[0] for record in records.values()]
    return digests, jpeg_bytes


def _as_report(item: Item) -> Report:
    return Report(
        id=item["id"].rjust(32, "0"),
        camera=item["camera"],
        time_us=round(item["time"] * 1e6),
        crops=(base64.b64decode(item["image"]),),
    )


def _used_bytes(store: Store) -> int:
    """Return the memory in use, without the buffers of the connections."""
    with Redis.from_url(store.url) as client:
        buffer_bytes = client.info("memory")["mem_clients_normal"]
        return int(store.memory.usage().used - buffer_bytes)


def _expire(store: Store, **periods: str) -> None:
    retention = Retention.model_validate(periods)
    site = store.site.model_copy(update={"retention": retention})
    sweeper = Operations(store.with_site(site)).retention
    while sweeper.sweep():
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--from", dest="from_camera", required=True)
    parser.add_argument("--to", dest="to_camera", required=True)
    arguments = parser.parse_args()
    site = Site.model_validate(tomllib.loads(pairs_site(2)))
    vehicles = load_vehicles(arguments.manifest, arguments.from_camera, arguments.to_camera)
    for candidates in (15, 150):
        with temporary_store(site) as (store, _):
            print(f"Bytes a report, on one link with {candidates} candidates, and ids of 32 characters:")
            for name, size in measure(store, Traffic(vehicles, cameras=2, candidates=candidates)).items():
                print(f"  {name:28}{size:7.0f}")


if __name__ == "__main__":
    main()

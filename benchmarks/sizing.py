"""The bytes of Redis memory that a report takes in each part of its life, with real crops."""

import argparse
import base64
import time
import tomllib
from collections.abc import Callable
from pathlib import Path
from threading import Event
from unittest.mock import patch

from load import WINDOW_S, Item, Traffic, pairs_site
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
from resight_service.workers.mover import move_once

REPORTS = 6000
BATCH_SIZE = 30
MOVED_WITHIN_S = 120  # after the window and the lateness


def measure(store: Store, traffic: Traffic) -> dict[str, float]:
    """Return the bytes per report of each part, measured as what Redis frees when the part leaves."""
    empty_bytes = store.memory.usage().used
    digests, jpeg_bytes = _fill(store, traffic)
    bytes_per_report = {"(all, at first)": (_used_bytes(store) - empty_bytes) / REPORTS}
    deletions: dict[str, Callable[[], None]] = {
        "Identifiers": lambda: store.templates.delete(digests),
        "Crops, pairs and signatures": lambda: _move(store),
        "Pointers to those": lambda: _expire(store, crops="1 s"),
        "Events": lambda: store.events.expire(wall_time_us()),
        "Reports and decisions": lambda: _expire(store, crops="1 s", reports="1 s"),
        "Statistics": lambda: _expire(store, crops="1 s", reports="1 s", statistics="1 s"),
    }
    time.sleep(1.1)  # so that everything is older than the retention of one second
    for name, delete in deletions.items():
        before = _used_bytes(store)
        delete()
        bytes_per_report[name] = (before - _used_bytes(store)) / REPORTS
        if name == "Crops, pairs and signatures":
            assert store.blobs
            bytes_per_report["(all, once they have moved)"] = (_used_bytes(store) - empty_bytes) / REPORTS
            bytes_per_report["(in segments)"] = sum(store.blobs.sizes("segments").values()) / REPORTS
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


def _move(store: Store) -> None:
    """Run the mover as it would be two minutes after the link's window and the lateness."""
    later_ms = store.arrivals.now_ms() + 1000 * (WINDOW_S[1] + store.site.lateness_s + MOVED_WITHIN_S)
    operations = Operations(store)
    with patch.object(store.arrivals, "now_ms", return_value=later_ms):
        has_more = True
        while has_more:
            has_more, _ = move_once(operations)


def _expire(store: Store, **periods: str) -> None:
    retention = Retention.model_validate(periods)
    site = store.site.model_copy(update={"retention": retention})
    operations = Operations(store.with_site(site))
    has_more = True
    while has_more:
        has_more, _ = move_once(operations)
        has_more |= operations.retention.sweep()
    move_once(operations)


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
                print(f"  {name:30}{size:7.0f}")


if __name__ == "__main__":
    main()

"""The bytes of Redis memory that a report takes in each part of its life, with real crops."""

import argparse
import base64
import tempfile
import time
import tomllib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from threading import Event

from load import Traffic, pairs_site
from redis import Redis

from resight.common.reports import Report
from resight.datasets.labelled import load_vehicles
from resight.site import Site
from resight.site.service import Retention
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.storage.server import private_redis
from resight_service.telemetry.clock import wall_time_us
from resight_service.workers.builder import Builder
from resight_service.workers.loop import work_once
from resight_service.workers.matcher import Matcher

REPORTS = 6000


def measure(store: Store, traffic: Traffic) -> dict[str, float]:
    """Each part is what Redis frees when it goes."""
    operations = Operations(store)
    workers, crop_bytes, used = (Builder(store), Matcher(store)), 0, {}
    empty, digests = store.memory.usage().used, list[str]()
    for _ in range(REPORTS // 30):
        reports = [
            Report(
                f"{one['id']:>032}",
                one["camera"],
                round(one["time"] * 1e6),
                (base64.b64decode(one["image"]),),
            )
            for one in traffic.take(30)
        ]
        operations.intake.accept(reports)
        crop_bytes += sum(len(report.crops[0]) for report in reports)
        for worker in workers:
            work_once(worker.queue, worker.handle, Event())
        digests += (
            one.crop_digests[0] for one in store.reports.get(report.id for report in reports).values()
        )
    steps: dict[str, Callable[[], None]] = {
        "Identifiers": lambda: store.templates.delete(digests),
        "Crops": lambda: store.crops.delete(digests),
        "Pair scores and signatures": lambda: _expire(store, crops="1 s"),
        "Events": lambda: store.events.expire(wall_time_us()),
        "Reports and decisions": lambda: _expire(store, crops="1 s", reports="1 s"),
        "Statistics": lambda: _expire(store, crops="1 s", reports="1 s", statistics="1 s"),
    }
    time.sleep(1.1)
    for name, step in steps.items():
        before = _settled(store)
        step()
        used[name] = (before - _settled(store)) / REPORTS
    return used | {
        "(the JPEGs themselves)": crop_bytes / REPORTS,
        "(left over)": (_settled(store) - empty) / REPORTS,
    }


def _settled(store: Store) -> int:
    """Return the memory in use, without the buffers of the connections."""
    with Redis.from_url(store.url) as client:
        buffer_bytes = client.info("memory")["mem_clients_normal"]
        return int(store.memory.usage().used - buffer_bytes)


def _expire(store: Store, **periods: str) -> None:
    retention = Retention.model_validate(periods)
    sweeper = Operations(store.with_site(store.site.model_copy(update={"retention": retention}))).retention
    while sweeper.sweep():
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--from", dest="from_camera", required=True)
    parser.add_argument("--to", dest="to_camera", required=True)
    arguments, site = parser.parse_args(), Site.model_validate(tomllib.loads(pairs_site(2)))
    vehicles = load_vehicles(arguments.manifest, arguments.from_camera, arguments.to_camera)
    for candidates in (15, 150):
        with (
            tempfile.TemporaryDirectory() as folder,
            private_redis(Path(folder)) as redis,
            closing(Store(redis.url, site)) as store,
        ):
            print(f"Bytes a report, on one link with {candidates} candidates, and ids of 32 characters:")
            for name, size in measure(store, Traffic(vehicles, 2, candidates)).items():
                print(f"  {name:28}{size:7.0f}")


if __name__ == "__main__":
    main()

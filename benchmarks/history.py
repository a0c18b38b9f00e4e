"""Measures the time and the memory that the API takes for statistics of a long, simulated history.

The site has 20 roads of 11 cameras, so 200 links. The first day's rows are put in Redis's archive, and the
service's writer moves them. To save time, the other days go straight to the same kind of files. The queries
go to `resight api`, in a process of its own.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import numpy as np
import redis
from numpy.typing import NDArray

from resight.common.times import DAY_US, HOUR_US, to_rfc3339
from resight.site import read_site
from resight_service.storage import Store
from resight_service.storage.archive import hour_member
from resight_service.storage.archive_labels import LABEL_FORMAT
from resight_service.storage.archive_rows import MATCHED, ROW_FORMAT
from resight_service.storage.client import as_client
from resight_service.storage.history import parquet
from resight_service.storage.history.catalogue import Catalogue, Day, Part, new_file
from resight_service.storage.history.marks import mark_hours, new_stamp
from resight_service.storage.history.rows import Names, new_rows
from resight_service.storage.history.writer import into_files
from resight_service.storage.keys import CameraHour, Keys, short_code, trip_member
from resight_service.storage.server import private_redis

KEY = "key-for-the-benchmark"
ROADS = 20
ROAD_CAMERAS = 11
CONTINUING_SHARE = 0.8  # of the vehicles at a camera, that are matched at the next
CLASSES = ("car", "van", "truck", "bus")
FIRST_DAY = 20_454  # 1 January 2026
MONTH_DAYS = 31
REPEATS = 5

Packed = NDArray[np.void]


def camera_id(road: int, place: int) -> str:
    return f"road{road:02d}-{place:02d}"


def site_text(name: str, storage: Path | None) -> str:
    tables = [f'name = "{name}"', f'[storage]\nurl = "{storage}"' if storage else ""]
    for road in range(ROADS):
        cameras = [camera_id(road, place) for place in range(ROAD_CAMERAS)]
        tables += [f'[[cameras]]\nid = "{camera}"' for camera in cameras]
        for first, second in pairwise(cameras):
            tables.append(
                f'[[links]]\nfrom = "{first}"\nto = "{second}"\ntravel_time_s = [10, 300]\nlength_m = 500'
            )
    return "\n".join(tables)


def simulate(start_us: int, length_us: int, count: int) -> Iterator[tuple[str, Packed, NDArray[np.int64]]]:
    """Yield each camera with the rows and classes of about `count` reports in all, in order of time."""
    random = np.random.default_rng(start_us)
    per_camera = -(-count // (ROADS * ROAD_CAMERAS))
    for road in range(ROADS):
        before = np.zeros(0, ROW_FORMAT)
        before_classes = np.zeros(0, np.int64)
        for place in range(ROAD_CAMERAS):
            rows = np.zeros(per_camera, ROW_FORMAT)
            rows["time_us"] = start_us + random.integers(length_us, size=per_camera)
            rows["tag"] = random.integers(2**16, size=per_camera)
            rows["heading_deg"] = random.integers(80, 100, size=per_camera)
            classes = random.choice(len(CLASSES), per_camera, p=(0.8, 0.1, 0.07, 0.03))

            continuing = np.flatnonzero(random.random(len(before)) < CONTINUING_SHARE)
            matched = rows[: len(continuing)]
            matched["status"] = MATCHED
            matched["from_camera"] = np.void(short_code(camera_id(road, place - 1)))
            matched["travel_us"] = random.lognormal(np.log(45e6), 0.2, len(continuing))
            matched["from_tag"] = before["tag"][continuing]
            matched["time_us"] = before["time_us"][continuing] + matched["travel_us"]
            classes[: len(continuing)] = before_classes[continuing]

            order = np.argsort(rows["time_us"])
            before = rows[order]
            before_classes = classes[order]
            yield camera_id(road, place), before, before_classes


class Deployment:
    """A site's store, with ways to fill it that are quicker than matching."""

    def __init__(self, redis_url: str, site_file: Path) -> None:
        self.site_file = site_file
        self.store = Store(redis_url, read_site(site_file))
        self._client = as_client(redis.Redis.from_url(redis_url))
        self._keys = Keys(self.store.site.name)
        self._catalogue = Catalogue(self._client, self._keys)

    def close(self) -> None:
        self._client.close()
        self.store.close()

    def archive(self, camera: str, rows: Packed, classes: NDArray[np.int64]) -> None:
        """Store one camera's rows as those of expired reports."""
        texts = {short_code(text): text for text in (json.dumps([name, None, None]) for name in CLASSES)}
        labels = np.zeros(len(rows), LABEL_FORMAT)
        labels["time_in_hour_us"] = rows["time_us"] % HOUR_US
        labels["tag"] = rows["tag"]
        labels["code"] = np.array(list(texts), "V6")[classes]
        numbers, starts = np.unique(rows["time_us"] // HOUR_US, return_index=True)
        hours = [CameraHour(camera, number) for number in numbers.tolist()]

        keys = self._keys
        pipeline = self._client.pipeline()
        for hour, start, end in zip(hours, starts, [*starts[1:], len(rows)], strict=True):
            pipeline.append(keys.archive(*hour), rows[start:end].tobytes())
            pipeline.append(keys.archive_labels(*hour), labels[start:end].tobytes())
            pipeline.hset(keys.archive_codes(*hour), mapping=texts)
        pipeline.zadd(keys.archived_hours(camera), {hour.hour: hour.hour for hour in hours})
        pipeline.zadd(keys.archived, dict.fromkeys(map(hour_member, hours), 1000 * time.time()))
        mark_hours(pipeline, keys, hours, new_stamp(0))
        pipeline.execute()

    def keep(self, camera: str, rows: Packed, classes: NDArray[np.int64]) -> None:
        """Store one camera's rows in the indexes of the reports that are kept."""
        links = [link.key for link in self.store.site.links_to(camera)]
        passes = {}
        trips = {}
        for row, vehicle_class in zip(rows.tolist(), classes.tolist(), strict=True):
            time_us, _, heading_deg, status, _, travel_us, _ = row
            report_id = f"{camera}-{time_us}"
            passes[json.dumps([time_us, report_id, heading_deg, CLASSES[vehicle_class], None, None])] = (
                time_us
            )
            if status == MATCHED:
                trips[trip_member(report_id, f"{links[0][0]}-{time_us - travel_us}", travel_us / 1e6)] = (
                    time_us
                )
        pipeline = self._client.pipeline()
        pipeline.zadd(self._keys.passes(camera), passes)
        if trips:
            pipeline.zadd(self._keys.trips(links[0]), trips)
        hours = [CameraHour(camera, hour) for hour in np.unique(rows["time_us"] // HOUR_US).tolist()]
        mark_hours(pipeline, self._keys, hours, new_stamp(0))
        pipeline.execute()

    def write_files(self) -> None:
        while self.store.history.write_files(self.store.arrivals.now_ms()):
            pass

    def write_day(self, day: int, cameras: Iterable[tuple[str, Packed, NDArray[np.int64]]]) -> None:
        """Store a day's rows in files, as the writer would, less the few that ran past its end."""
        assert self.store.blobs
        names = Names()
        labels = np.array([names.labels.code((name, None, None)) for name in CLASSES])
        pieces_by_camera = {}
        for camera, packed, classes in cameras:
            rows = new_rows(len(packed))
            for field in ("time_us", "tag", "heading_deg", "from_tag"):
                rows[field] = packed[field]
            rows["label"] = labels[classes]
            rows["from_time_us"] = packed["time_us"] - packed["travel_us"]
            rows["retained_from_s"] = time.time()
            for link in self.store.site.links_to(camera):
                rows["from_camera"][packed["status"] == MATCHED] = names.cameras.code(link.from_camera)
            pieces_by_camera[camera] = [rows[rows["time_us"] < (day + 1) * DAY_US]]
        parts = {}
        for rows_by_camera in into_files(pieces_by_camera):
            file = new_file(day)
            self.store.blobs.put(file, parquet.encode(rows_by_camera, names))
            parts.update({camera: Part.of(file, rows, names) for camera, rows in rows_by_camera.items()})
        self._list(day, parts)

    def copy_month(self, source: "Deployment", months: int) -> None:
        """Take another site's month, and list its files again under earlier months, by hard links."""
        assert self.store.blobs
        self.store.blobs.put("note", b"simulated")  # the first blob makes the folder this site's
        self.write_files()
        for day in range(FIRST_DAY, FIRST_DAY + MONTH_DAYS):
            parts = source._catalogue.parts(day)
            for shift in range(0, months * MONTH_DAYS, MONTH_DAYS):
                new_files = {file: new_file(day - shift) for file in {part.file for part in parts.values()}}
                for file, link in new_files.items():
                    (self._folder() / link).parent.mkdir(parents=True, exist_ok=True)
                    os.link(source._folder() / file, self._folder() / link)
                shifted = {}
                for camera, part in parts.items():
                    span = tuple(time_us - shift * DAY_US for time_us in part.expired_span or ())
                    shifted[camera] = part.model_copy(
                        update={"file": new_files[part.file], "expired_span": span}
                    )
                self._list(day - shift, shifted)

    def _list(self, day: int, parts: dict[str, Part]) -> None:
        self._catalogue.commit([], self._catalogue.changing(Day(day, {}, {}), parts))

    def _folder(self) -> Path:
        assert self.store.blobs
        assert self.store.blobs.folder
        return self.store.blobs.folder


class Cost(NamedTuple):
    """What one query took."""

    wall_s: float
    processor_s: float
    outcome: str


class Api:
    """A running API process."""

    def __init__(self, pid: int, client: httpx.Client) -> None:
        self._process = Path(f"/proc/{pid}")
        self._client = client

    def ask(self, route: str, parameters: dict[str, Any]) -> Cost:
        started_s = time.perf_counter()
        processor_s = self._processor_s()
        answer = self._client.get(f"/v1/{route}", params=parameters)
        outcome = f"{len(answer.content) / 1e6:.1f} MB" if answer.is_success else answer.json()["detail"]
        return Cost(
            time.perf_counter() - started_s,
            self._processor_s() - processor_s,
            f"{answer.status_code}, {outcome}",
        )

    def measure(self, title: str, route: str, **parameters: Any) -> None:
        self.report(title, [self.ask(route, parameters)])

    def report(self, title: str, costs: list[Cost]) -> tuple[float, float]:
        """Print and return the median times, with the most memory that the process has held so far."""
        wall_s = statistics.median(cost.wall_s for cost in costs)
        processor_s = statistics.median(cost.processor_s for cost in costs)
        first = f" (the first {costs[0].wall_s:.2f} s)" if len(costs) > 1 else ""
        print(
            f"  {title}: {wall_s:.2f} s{first}, processor {processor_s:.2f} s, "
            f"peak memory {self.peak_mb():.0f} MB; answer {costs[-1].outcome}",
            flush=True,
        )
        return wall_s, processor_s

    def peak_mb(self) -> float:
        (peak_kib,) = re.findall(r"VmHWM:\s+(\d+)", (self._process / "status").read_text())
        return int(peak_kib) * 1024 / 1e6

    def _processor_s(self) -> float:
        user, system = (self._process / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


@contextmanager
def api_of(deployment: Deployment) -> Iterator[Api]:
    options = ["--config", str(deployment.site_file), "--redis-url", deployment.store.url, "--port", "0"]
    command = [sys.executable, "-m", "resight_service", "api", *options]
    log = deployment.site_file.with_suffix(".log")
    with log.open("w") as output:
        process = subprocess.Popen(
            command, env=os.environ | {"RESIGHT_ADMIN_KEY": KEY}, stdout=output, stderr=output
        )
    try:
        while not (ready := re.search(r"Ready at (http://[\d.:]+)", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.2)
        headers = {"Authorization": f"Bearer {KEY}"}
        with httpx.Client(base_url=ready[1], headers=headers, trust_env=False, timeout=600) as client:
            api = Api(process.pid, client)
            print(f"  The API starts with {api.peak_mb():.0f} MB")
            yield api
    finally:
        process.terminate()
        process.wait()


def days(first: float, count: float) -> dict[str, Any]:
    """Return the parameters for some days of the month."""
    start_us = round((FIRST_DAY + first) * DAY_US)
    return {"since": to_rfc3339(start_us), "until": to_rfc3339(start_us + round(count * DAY_US))}


def fill_month(deployment: Deployment, count: int, month_days: int) -> None:
    daily = -(-count // MONTH_DAYS) + 2000  # a few run past the end of their day
    for camera, rows, classes in simulate(FIRST_DAY * DAY_US, DAY_US - HOUR_US, daily):
        deployment.archive(camera, rows, classes)
    started_s = time.process_time()
    deployment.write_files()
    writing_s = time.process_time() - started_s
    for day in range(FIRST_DAY + 1, FIRST_DAY + month_days):
        deployment.write_day(day, simulate(day * DAY_US, DAY_US, daily))
    assert deployment.store.blobs
    sizes = deployment.store.blobs.sizes("history")
    stored = deployment.store.history.count(deployment.store.site.cameras_by_id, (0, 2**60))
    print(
        f"{stored:,} rows of {month_days} days are in {len(sizes)} files, "
        f"at {sum(sizes.values()) / stored:.1f} bytes each. "
        f"The writer moved {daily / writing_s:,.0f} a second of processor time."
    )


def measure_month(month: Deployment, longer: Deployment, count: int) -> None:
    """Ask both sites in turn, so that a change in the machine's speed bears on both alike."""
    fill_month(month, count, MONTH_DAYS)
    longer.copy_month(month, months=11)
    # The month's margin reaches into the day before, so that one gets rows with its own times.
    longer.write_day(FIRST_DAY - 1, simulate((FIRST_DAY - 1) * DAY_US, DAY_US, count // MONTH_DAYS))
    link = f"links/{camera_id(7, 4)}/{camera_id(7, 5)}/travel-times"
    queries = (
        ("A month of one link by the hour", link, {"interval_s": 3600, **days(0, MONTH_DAYS)}),
        ("The whole site's flows for a day", "origin-destination", days(15, 1)),
    )
    with api_of(month) as api, api_of(longer) as longer_api:
        for title, route, parameters in queries:
            pairs = [(api.ask(route, parameters), longer_api.ask(route, parameters)) for _ in range(REPEATS)]
            alone = api.report(title, [cost for cost, _ in pairs])
            among_more = longer_api.report("  with ten times the rows before it", [cost for _, cost in pairs])
            wall_ratio, processor_ratio = np.divide(among_more, alone)
            print(f"    {wall_ratio:.2f} times the time, and {processor_ratio:.2f} times the processor's")
        api.measure("The whole site's flows for the month", "origin-destination", **days(0, MONTH_DAYS))


def measure_sparse(deployment: Deployment) -> None:
    print("Four reports ten days apart, with no storage:")
    for day in (FIRST_DAY, FIRST_DAY + 10):
        for camera, rows, classes in list(simulate(day * DAY_US, 60_000_000, 1))[:2]:
            deployment.keep(camera, rows, classes)
    with api_of(deployment) as api:
        for route in ("travel-times", "volumes"):
            api.measure(route, route)


def measure_limits(deployment: Deployment, count: int) -> None:
    """Ask the largest queries of each kind that the default `query_memory_mb` allows."""
    fill_month(deployment, count, 5)
    with api_of(deployment) as api:
        api.measure("Flows for 4.5 days, of buses", "origin-destination", **days(0, 4.5), **{"class": "bus"})
        api.measure("Every link for 4.5 days, by the hour", "travel-times", interval_s=3600, **days(0, 4.5))
        api.measure("Flows for 5 days", "origin-destination", **days(0, 5))
    with api_of(deployment) as api:
        api.measure(
            "The study of a day by the half hour",
            "study",
            format="xlsx",
            interval_s=1800,
            **days(0, 1),
        )

    print("500,000 reports in one hour, still kept in Redis:")
    for camera, rows, classes in simulate((FIRST_DAY + 20) * DAY_US, HOUR_US, 500_000):
        deployment.keep(camera, rows, classes)
    with api_of(deployment) as api:
        api.measure("Flows, before the hour is written", "origin-destination", **days(20, 1))
        deployment.write_files()
        api.measure("Flows, after it is", "origin-destination", **days(20, 1))
        api.measure("Journeys of 15 minutes, as CSV", "journeys", format="csv", **days(20, 1 / 96))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000, help="in the month")
    parser.add_argument(
        "--limits", action="store_true", help="ask the largest queries, and of recent reports"
    )
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        private_redis(Path(name) / "redis") as server,
        ExitStack() as stack,
    ):
        folder = Path(name)
        with redis.Redis.from_url(server.url) as client:
            client.config_set("appendonly", "no")  # only the filling would wait for the disk

        def deploy(name: str, storage: Path | None) -> Deployment:
            site_file = folder / f"{name}.toml"
            site_file.write_text(site_text(name, storage))
            return stack.enter_context(closing(Deployment(server.url, site_file)))

        city = deploy("city", folder / "storage")
        if arguments.limits:
            measure_limits(city, arguments.rows)
        else:
            measure_month(city, deploy("older", folder / "storage"), arguments.rows)
            measure_sparse(deploy("sparse", None))


if __name__ == "__main__":
    main()

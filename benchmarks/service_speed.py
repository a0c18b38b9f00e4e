"""Time the whole service against the first release, in turn on the same traffic."""

import argparse
import csv
import json
import runpy
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from latency import delays_s
from load import ENVIRONMENT, KEY, Traffic, pairs_site, serve
from released_speed import extract_release

from resight.datasets.labelled import load_vehicles

PARTS = ("replay", "delay")
ROUNDS = 20  # of the replay, each of which sends every vehicle once
CAMERAS = ("near", "far")
PROCESSES = ("Redis", "resource tracker", "builder", "matcher", "API")  # as `serve` starts them
WARM_UP_REPORTS = 600
DELAY_RUN_S = 20


def write_distinct_crops(manifest: Path, folder: Path) -> Path:
    """Write a manifest in which each round of the replay finds a crop with bytes of its own."""
    images = defaultdict(list)
    with manifest.open(newline="") as file:
        for row in csv.DictReader(file):
            if row["camera"] in CAMERAS:
                images[row["vehicle"], row["camera"]].append(manifest.parent / row["image"])

    rows = [("image", "camera", "vehicle")]
    for (vehicle, camera), paths in images.items():
        for round_number in range(ROUNDS):
            name = f"{len(rows)}.jpg"
            # Bytes after a JPEG's end change no pixel, but no cache can know that.
            (folder / name).write_bytes(paths[round_number % len(paths)].read_bytes() + len(rows).to_bytes(4))
            rows.append((name, camera, vehicle))
    distinct = folder / "manifest.csv"
    with distinct.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return distinct


def replay(tools: Path, manifest: Path, environment: dict[str, str]) -> dict[str, Any]:
    """Return the judge's result for a new service, with the processor time that the service took."""
    judge = runpy.run_path(str(tools / "replay.py"))
    reports = judge["plan_traffic"](manifest, *CAMERAS, ROUNDS, 0)
    with serve(tools / "replay.toml", environment) as service:
        end_cpu_s: list[float] = []

        class TimingClient(judge["Client"]):  # type: ignore[misc, name-defined, valid-type, unused-ignore]
            """Reads the processor time where the judge stops its clock, before it asks for the decisions."""

            def wait_until_idle(self) -> None:
                super().wait_until_idle()
                end_cpu_s.extend(service.cpu_s_by_process())

        start_cpu_s = service.cpu_s_by_process()
        result: dict[str, Any] = judge["replay"](TimingClient(service.port, KEY), reports)
    cpu_ms = 1000 * np.subtract(end_cpu_s[: len(PROCESSES)], start_cpu_s[: len(PROCESSES)]) / len(reports)
    result["cpu_ms_by_process"] = dict(zip(PROCESSES, cpu_ms.round(2).tolist(), strict=True))
    result["cpu_ms"] = round(float(cpu_ms.sum()), 2)
    return result


def compare_replays(shared: Path, environments: dict[str, dict[str, str]], runs: int) -> None:
    results = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        manifest = write_distinct_crops(shared / "data/vehicles/test.csv", Path(folder))
        for _ in range(runs):
            for name, environment in environments.items():
                results[name].append(replay(shared / "tools", manifest, environment))
                print(name, json.dumps(results[name][-1]), flush=True)

    for figure, label in (("reports_per_s", "Reports a second"), ("cpu_ms", "Processor ms for a report")):
        released = statistics.median(result[figure] for result in results["released"])
        present = statistics.median(result[figure] for result in results["present"])
        print(f"{label}: {present:.2f} against {released:.2f}, or {present / released:.2f} times", flush=True)


def compare_delays(shared: Path, environments: dict[str, dict[str, str]], rate: float) -> None:
    """Push single reports to a link that has passed its first estimates, and time their events."""
    vehicles = load_vehicles(shared / "data/vehicles/train.csv", *CAMERAS)
    for name, environment in environments.items():
        traffic = Traffic(vehicles, cameras=2, candidates=15)
        with serve(pairs_site(2), environment) as service:
            service.seconds_per_report(traffic.take(WARM_UP_REPORTS))
            items = traffic.take(round(DELAY_RUN_S * rate))
            start_cpu_s = service.cpu_s()
            median_ms, p99_ms = 1000 * np.quantile(delays_s(service.port, items, rate, batch=1), (0.5, 0.99))
            cpu_ms = 1000 * (service.cpu_s() - start_cpu_s) / len(items)
        print(
            f"{name}, POST to event at {rate:g} a second: median {median_ms:.0f} ms, p99 {p99_ms:.0f} ms, "
            f"{cpu_ms:.2f} processor ms for a report",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with data/vehicles and tools/replay.py")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--replays", type=int, default=3, help="of each version")
    parser.add_argument("--rate", type=float, default=240, help="single reports a second, for the delay")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as release:
        extract_release(Path(release))
        environments = {
            "released": ENVIRONMENT | {"PYTHONPATH": f"{release}/core:{release}/service"},
            "present": ENVIRONMENT,
        }
        if "replay" in arguments.only:
            compare_replays(arguments.shared, environments, arguments.replays)
        if "delay" in arguments.only:
            compare_delays(arguments.shared, environments, arguments.rate)


if __name__ == "__main__":
    main()

"""Every speed figure from one run, beside its peer or its smaller case."""

import argparse
import json
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from latency import delays_s
from library_speed import identifier_bytes, opencv_reports_per_s, time_patch_search, time_report
from load import ENVIRONMENT, RESIGHT, Service, Traffic, pairs_site, serve

from resight.appearance.cascade.model import load_model
from resight.appearance.scorer import LinkScorer
from resight.datasets.labelled import LabelledVehicle, load_vehicles

ROUNDS, REPORTS = 5, 1500  # of each comparison, taken in turn
REPLAYS = 3
LATENCY_S = 20
PAGES = ("/v1/reports", "/v1/matches", "/v1/reports?camera=c1", "/v1/matches?to=c1&order=oldest")
PARTS = ("library", "service", "candidates", "cameras", "stored")


def show(measure: str, ours: str, other: str, result: str) -> None:
    print(f"| {measure} | {ours} | {other} | {result} |", flush=True)


def library(vehicles: Sequence[LabelledVehicle]) -> None:
    model = load_model()
    for name, timing in (
        ("Patch search", time_patch_search()),
        ("One report", time_report(vehicles, LinkScorer(model))),
    ):
        ours, peer = f"{timing.ours_s * 1e6:.0f} µs", f"{timing.peer}: {timing.peer_s * 1e6:.0f} µs"
        show(name, ours, peer, f"{timing.ratio:.1f} times as fast")
    show("An identifier", f"{identifier_bytes(vehicles[0].earlier[0], model) / 1000:.1f} KB", "", "")


def service(vehicles: Sequence[LabelledVehicle], judge: list[str], site: Path) -> None:
    rates, peers, starts_s, sizes_mb = [], [], [], []
    for _ in range(REPLAYS):
        peers.append(opencv_reports_per_s(time_patch_search()))
        with serve(site) as running:
            command = [sys.executable, *judge, "--rounds", "20", "--port", str(running.port)]
            rates.append(json.loads(subprocess.check_output(command, env=ENVIRONMENT))["reports_per_s"])
            starts_s.append(running.ready_s)
            sizes_mb += running.resident_mb()
    rate, peer = statistics.median(rates), statistics.median(peers)
    show(
        "The whole service",
        f"{rate:.0f} reports/s",
        f"OpenCV: {peer:.0f}",
        f"{rate / peer:.1f} times as fast",
    )
    for batch in (1, 10):
        with serve(pairs_site(2)) as running:
            running.seconds_per_report((traffic := Traffic(vehicles, 2, 15)).take(200))
            measured_s = delays_s(running.port, traffic.take(round(LATENCY_S * rate / 2)), rate / 2, batch)
        median_ms, slow_ms = 1000 * np.quantile(measured_s, (0.5, 0.99))
        measure = f"POST to event, at {rate / 2:.0f} reports/s, {batch} a request"
        show(measure, f"median {median_ms:.0f} ms", "", f"p99 {slow_ms:.0f} ms")
    show("Start to ready", f"{statistics.median(starts_s):.1f} s", "", "")
    helps_s = timeit.repeat(partial(subprocess.check_output, [*RESIGHT, "--help"]), number=1, repeat=9)
    show("`resight --help`", f"{statistics.median(helps_s):.2f} s", "", "")
    show("The largest role, at its peak", f"{max(sizes_mb):.0f} MB", "", "")


def compare(
    name: str, vehicles: Sequence[LabelledVehicle], cases: Sequence[tuple[int, int, int]], pages: bool
) -> None:
    """Each case is its cameras, its candidates, and the reports that are stored first."""
    with serve(pairs_site(cases[0][0])) as small, serve(pairs_site(cases[1][0])) as large:
        both = []
        for running, (cameras, candidates, stored) in zip((small, large), cases, strict=True):
            both.append((running, traffic := Traffic(vehicles, cameras, candidates)))
            for size in _chunks(max(stored, traffic.reports_in_a_window)):
                running.seconds_per_report(traffic.take(size))
        if pages:
            _show_ratio(f"{name}: a page", [partial(_seconds_per_page, running) for running, _ in both], 20)
        _show_ratio(f"{name}: a report", [partial(_seconds_per_report, *one) for one in both], ROUNDS)


def _chunks(total: int) -> Iterator[int]:
    return (min(5000, total - start) for start in range(0, total, 5000))


def _seconds_per_report(running: Service, traffic: Traffic) -> float:
    return running.seconds_per_report(traffic.take(REPORTS))


def _seconds_per_page(running: Service) -> float:
    began = time.perf_counter()
    for path in PAGES:
        if len(running.call(f"{path}{'&' if '?' in path else '?'}limit=25")["items"]) < 25:
            raise ValueError(f"{path} has no full page")
    return (time.perf_counter() - began) / len(PAGES)


def _show_ratio(measure: str, timers: Sequence[Callable[[], float]], rounds: int) -> None:
    times_s = [[timer() for timer in timers] for _ in range(rounds)]
    small_ms, large_ms = 1000 * np.median(times_s, axis=0)
    show(measure, f"{large_ms:.2f} ms", f"{small_ms:.2f} ms", f"{large_ms / small_ms:.2f} times the time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with data/vehicles and tools/replay.py")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments = parser.parse_args()
    data, tools = arguments.shared / "data/vehicles", arguments.shared / "tools"
    vehicles = load_vehicles(data / "train.csv", "near", "far")
    judge = [str(tools / "replay.py"), str(data / "test.csv"), "--from", "near", "--to", "far"]
    parts: dict[str, Callable[[], None]] = {
        "library": partial(library, vehicles),
        "service": partial(service, vehicles, judge, tools / "replay.toml"),
        "candidates": partial(
            compare, "150 candidates against 15", vehicles, [(2, 15, 0), (2, 150, 0)], False
        ),
        "cameras": partial(
            compare, "200 cameras against 20", vehicles, [(20, 15, 10_000), (200, 15, 10_000)], True
        ),
        "stored": partial(
            compare, "100,000 stored against 10,000", vehicles, [(2, 15, 10_000), (2, 15, 100_000)], True
        ),
    }
    show("Measure", "resight", "Against", "Result")
    show(*["---"] * 4)
    for part in arguments.only:
        parts[part]()


if __name__ == "__main__":
    main()

"""Every speed figure from one run, beside its peer or its smaller case."""

import argparse
import json
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from latency import delays_s
from library_speed import identifier_bytes, opencv_reports_per_s, time_patch_search, time_report
from load import ENVIRONMENT, RESIGHT, Service, Traffic, pairs_site, serve

from resight.appearance.cascade.model import load_model
from resight.appearance.scorer import LinkScorer
from resight.datasets.labelled import LabelledVehicle, load_vehicles

PARTS = ("library", "service", "candidates", "cameras", "stored")

REPLAYS = 3
LATENCY_RUN_S = 20
WARM_UP_REPORTS = 200

# A comparison times its two cases in turn, for so many rounds.
REPORT_ROUNDS = 5
REPORTS_PER_ROUND = 1500
PAGE_ROUNDS = 20
FILL_CHUNK = 5000  # reports pushed at once, before the timing starts
PAGE_SIZE = 25
PAGES = ("/v1/reports", "/v1/matches", "/v1/reports?camera=c1", "/v1/matches?to=c1&order=oldest")


class Case(NamedTuple):
    """The size of a service in a comparison."""

    cameras: int = 2
    candidates: int = 15  # for each report
    stored: int = 0  # reports that are pushed before the timing starts


class Comparison(NamedTuple):
    """Two sizes of service, and whether to time pages of results as well as reports."""

    name: str
    small: Case
    large: Case
    with_pages: bool


COMPARISONS = {
    "candidates": Comparison(
        name="150 candidates against 15",
        small=Case(candidates=15),
        large=Case(candidates=150),
        with_pages=False,
    ),
    "cameras": Comparison(
        name="200 cameras against 20",
        small=Case(cameras=20, stored=10_000),
        large=Case(cameras=200, stored=10_000),
        with_pages=True,
    ),
    "stored": Comparison(
        name="100,000 stored against 10,000",
        small=Case(stored=10_000),
        large=Case(stored=100_000),
        with_pages=True,
    ),
}


def print_row(measure: str, ours: str, other: str = "", result: str = "") -> None:
    print(f"| {measure} | {ours} | {other} | {result} |", flush=True)


def measure_library(vehicles: Sequence[LabelledVehicle]) -> None:
    model = load_model()
    timings = {"Patch search": time_patch_search(), "One report": time_report(vehicles, LinkScorer(model))}
    for name, timing in timings.items():
        ours = f"{timing.ours_s * 1e6:.0f} µs"
        peer = f"{timing.peer}: {timing.peer_s * 1e6:.0f} µs"
        print_row(name, ours, peer, f"{timing.ratio:.1f} times as fast")
    print_row("An identifier", f"{identifier_bytes(vehicles[0].earlier[0], model) / 1000:.1f} KB")


def measure_service(vehicles: Sequence[LabelledVehicle], shared: Path) -> None:
    rates = []
    opencv_rates = []
    start_times_s = []
    peaks_mb = []
    for _ in range(REPLAYS):
        opencv_rates.append(opencv_reports_per_s(time_patch_search()))
        with serve(shared / "tools/replay.toml") as service:
            rates.append(_replay_rate(service, shared))
            start_times_s.append(service.ready_s)
            peaks_mb += service.peak_resident_mb()
    rate = statistics.median(rates)
    opencv_rate = statistics.median(opencv_rates)
    print_row(
        "The whole service",
        f"{rate:.0f} reports/s",
        f"OpenCV: {opencv_rate:.0f}",
        f"{rate / opencv_rate:.1f} times as fast",
    )
    for batch in (1, 10):
        _measure_latency(vehicles, rate / 2, batch)
    print_row("Start to ready", f"{statistics.median(start_times_s):.1f} s")
    help_times_s = timeit.repeat(partial(subprocess.check_output, [*RESIGHT, "--help"]), number=1, repeat=9)
    print_row("`resight --help`", f"{statistics.median(help_times_s):.2f} s")
    print_row("The largest role, at its peak", f"{max(peaks_mb):.0f} MB")


def _replay_rate(service: Service, shared: Path) -> float:
    """Return the reports per second that the independent judge measures."""
    judge = [sys.executable, str(shared / "tools/replay.py"), str(shared / "data/vehicles/test.csv")]
    options = ["--from", "near", "--to", "far", "--rounds", "20", "--port", str(service.port)]
    result = json.loads(subprocess.check_output(judge + options, env=ENVIRONMENT))
    return float(result["reports_per_s"])


def _measure_latency(vehicles: Sequence[LabelledVehicle], rate: float, batch: int) -> None:
    with serve(pairs_site(2)) as service:
        traffic = Traffic(vehicles, cameras=2, candidates=15)
        service.seconds_per_report(traffic.take(WARM_UP_REPORTS))
        measured_s = delays_s(service.port, traffic.take(round(LATENCY_RUN_S * rate)), rate, batch)
    median_ms, p99_ms = 1000 * np.quantile(measured_s, (0.5, 0.99))
    measure = f"POST to event, at {rate:.0f} reports/s, {batch} a request"
    print_row(measure, f"median {median_ms:.0f} ms", result=f"p99 {p99_ms:.0f} ms")


def compare(comparison: Comparison, vehicles: Sequence[LabelledVehicle]) -> None:
    with (
        serve(pairs_site(comparison.small.cameras)) as small,
        serve(pairs_site(comparison.large.cameras)) as large,
    ):
        small_traffic = _fill(small, comparison.small, vehicles)
        large_traffic = _fill(large, comparison.large, vehicles)
        if comparison.with_pages:
            _print_ratio(
                f"{comparison.name}: a page",
                partial(_seconds_per_page, small),
                partial(_seconds_per_page, large),
                PAGE_ROUNDS,
            )
        _print_ratio(
            f"{comparison.name}: a report",
            lambda: small.seconds_per_report(small_traffic.take(REPORTS_PER_ROUND)),
            lambda: large.seconds_per_report(large_traffic.take(REPORTS_PER_ROUND)),
            REPORT_ROUNDS,
        )


def _fill(service: Service, case: Case, vehicles: Sequence[LabelledVehicle]) -> Traffic:
    """Push the case's stored reports, or enough to fill the windows. Return the traffic, to go on with."""
    traffic = Traffic(vehicles, case.cameras, case.candidates)
    total = max(case.stored, traffic.reports_in_a_window)
    for pushed in range(0, total, FILL_CHUNK):
        service.seconds_per_report(traffic.take(min(FILL_CHUNK, total - pushed)))
    return traffic


def _seconds_per_page(service: Service) -> float:
    start_s = time.perf_counter()
    for path in PAGES:
        separator = "&" if "?" in path else "?"
        page = service.get(f"{path}{separator}limit={PAGE_SIZE}")
        if len(page["items"]) < PAGE_SIZE:
            raise ValueError(f"{path} has no full page")
    return (time.perf_counter() - start_s) / len(PAGES)


def _print_ratio(
    measure: str, time_small: Callable[[], float], time_large: Callable[[], float], rounds: int
) -> None:
    times_s = [(time_small(), time_large()) for _ in range(rounds)]
    small_ms, large_ms = 1000 * np.median(times_s, axis=0)
    print_row(
        measure, f"{large_ms:.2f} ms", f"{small_ms:.2f} ms", f"{large_ms / small_ms:.2f} times the time"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with data/vehicles and tools/replay.py")
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    arguments = parser.parse_args()
    vehicles = load_vehicles(arguments.shared / "data/vehicles/train.csv", "near", "far")
    print_row("Measure", "resight", "Against", "Result")
    print_row("---", "---", "---", "---")
    for part in arguments.only:
        if part == "library":
            measure_library(vehicles)
        elif part == "service":
            measure_service(vehicles, arguments.shared)
        else:
            compare(COMPARISONS[part], vehicles)


if __name__ == "__main__":
    main()

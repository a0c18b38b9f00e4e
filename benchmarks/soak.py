"""Steady simulated traffic for ten retention periods, shortened. Memory must level off."""

import argparse
import multiprocessing
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from multiprocessing.process import BaseProcess

from load import memory_kib
from patient_gateway import simulate
from redis import Redis
from serving import serving

from resight.common.reports import Report
from resight.simulation.district import district_tables
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store

PERIODS = 10
REPORTS_PER_ROUND = 1000
ROUND_GAP_US = 600_000_000  # of camera time, so that no trip reaches from one round into the next
TICK_S = 0.25


def site_text(period_s: int) -> str:
    """Return the district's site file, with short retention and no self-training."""
    kept_s = {"crops": period_s / 4, "reports": period_s / 2, "statistics": period_s, "audit": period_s}
    retention = "[retention]\n" + "".join(f'{name} = "{seconds} s"\n' for name, seconds in kept_s.items())
    return retention + district_tables().replace("[[links]]\n", "[[links]]\nlearn_model = false\n")


def repeat_in_rounds(reports: list[Report]) -> Iterator[Report]:
    """Yield the reports again and again, under new ids and at later times."""
    round_us = reports[-1].time_us - reports[0].time_us + ROUND_GAP_US
    for number in count():
        round_number, index = divmod(number, len(reports))
        report = reports[index]
        yield replace(report, id=f"r{number}", time_us=report.time_us + round_number * round_us)


def print_row(period: int, sent: int, store: Store, roles: Sequence[BaseProcess]) -> None:
    kept, _ = store.reports.totals()
    with Redis.from_url(store.url) as client:
        key_count = client.dbsize()
    sizes_mb = [store.memory.usage().used / 1e6]
    sizes_mb += [memory_kib(role.pid, "VmRSS") / 1000 for role in roles]
    sizes = " ".join(f"{size_mb:7.1f}" for size_mb in sizes_mb)
    print(f"{period:2} {sent:7} {kept:7} {key_count:7} {sizes}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--period-s", type=int, default=30, help="the longest retention, that of statistics")
    parser.add_argument("--rate", type=int, default=100, help="reports a second")
    arguments = parser.parse_args()
    reports_per_tick = round(arguments.rate * TICK_S)
    reports = repeat_in_rounds(simulate(REPORTS_PER_ROUND, seed=0))

    with serving(site_text(arguments.period_s)) as (store, _):
        roles = sorted(multiprocessing.active_children(), key=lambda process: process.name)
        role_names = [role.name for role in roles]
        print("Simulated. Period, reports sent and kept, Redis keys and MB, and MB of", *role_names)
        intake = Operations(store).intake
        start_s = time.monotonic()
        sent = 0
        for period in range(1, PERIODS + 1):
            while time.monotonic() < start_s + period * arguments.period_s:
                intake.accept(list(islice(reports, reports_per_tick)))
                sent += reports_per_tick
                next_tick_s = start_s + sent / arguments.rate
                time.sleep(max(0, next_tick_s - time.monotonic()))
            print_row(period, sent, store, roles)


if __name__ == "__main__":
    main()

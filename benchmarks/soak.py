"""Steady simulated traffic for ten retention periods, shortened. Memory must level off."""

import argparse
import multiprocessing
import time
from dataclasses import replace
from pathlib import Path

from faults import simulate
from redis import Redis
from serving import serving

from resight.simulation.district import district_tables
from resight_service.operations.site_operations import Operations

PERIODS = 10
ROUND = 1000  # reports, sent again and again under new ids and times
TICK_S = 0.25


def resident_mb(pid: int | None) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmRSS:")[2].split()[0]) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--period-s", type=int, default=30, help="the longest retention, that of statistics")
    parser.add_argument("--rate", type=int, default=100, help="reports a second")
    arguments = parser.parse_args()
    period_s, per_tick, reports = arguments.period_s, round(arguments.rate * TICK_S), simulate(ROUND, 0)
    kept = {"crops": period_s / 4, "reports": period_s / 2, "statistics": period_s, "audit": period_s}
    retention = "[retention]\n" + "".join(f'{name} = "{seconds} s"\n' for name, seconds in kept.items())
    tables = district_tables().replace("[[links]]\n", "[[links]]\nlearn_model = false\n")
    round_us, sent = reports[-1].time_us - reports[0].time_us + 600_000_000, 0
    with serving(retention + tables) as (store, _):
        children, began = multiprocessing.active_children(), time.monotonic()
        children.sort(key=lambda child: child.name)
        print(
            "Simulated. Period, reports sent and kept, Redis keys and MB, and MB of",
            *(c.name for c in children),
        )
        intake = Operations(store).intake
        for period in range(1, PERIODS + 1):
            while time.monotonic() < began + period * period_s:
                batch = [(*divmod(number, ROUND), number) for number in range(sent, sent + per_tick)]
                intake.accept(
                    [
                        replace(reports[at], id=f"r{n}", time_us=reports[at].time_us + turn * round_us)
                        for turn, at, n in batch
                    ]
                )
                sent += per_tick
                time.sleep(max(0, began + sent / arguments.rate - time.monotonic()))
            with Redis.from_url(store.url) as client:
                counts = sent, store.reports.totals()[0], client.dbsize()
            sizes_mb = store.memory.usage().used / 1e6, *(resident_mb(child.pid) for child in children)
            print(
                f"{period:2}",
                *(f"{one:7}" for one in counts),
                *(f"{one:7.1f}" for one in sizes_mb),
                flush=True,
            )


if __name__ == "__main__":
    main()

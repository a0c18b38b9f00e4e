"""Travel times and origin-destination shares against the truth, on a simulated district with a jam."""

import argparse
import statistics
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise, takewhile
from typing import Any

import httpx
from serving import push_and_settle, serving

from resight.common.times import to_microseconds
from resight.simulation.district import JAMMED, USUAL_S, District, Gateways, Passing, district_tables

START = datetime(2026, 1, 5, 7, tzinfo=UTC)
JAM_S = (3600, 5400)


def link_intervals(api: httpx.Client, link: tuple[str, str], interval_s: int, hours: float) -> list[Any]:
    period = {"since": START.isoformat(), "until": (START + timedelta(hours=hours)).isoformat()}
    route = f"/v1/links/{link[0]}/{link[1]}/travel-times"
    return list(api.get(route, params={**period, "interval_s": interval_s}).json()["intervals"])


def print_median_errors(
    api: httpx.Client, journeys: list[list[Passing]], interval_s: int, hours: float
) -> None:
    """The truth is of every vehicle that did not stop, reported or not."""
    errors, unknown, ideal = [], 0, 0
    for link in USUAL_S:
        legs = [
            (a, b)
            for one in journeys
            for a, b in pairwise(one)
            if (a.camera, b.camera) == link and not b.stopped
        ]
        for number, found in enumerate(link_intervals(api, link, interval_s, hours)):
            truth_s = [b.time_s - a.time_s for a, b in legs if b.time_s // interval_s == number]
            seen_s = [
                b.time_s - a.time_s
                for a, b in legs
                if b.time_s // interval_s == number and a.reported and b.reported
            ]
            ideal += abs(statistics.median(seen_s) / statistics.median(truth_s) - 1) <= 0.03
            unknown += bool(found["unknown"])
            errors += [] if found["unknown"] else [abs(found["median_s"] / statistics.median(truth_s) - 1)]
    within = sum(error <= 0.03 for error in errors)
    print(
        f"Medians of {interval_s} s: {within} of {len(errors)} within 3%, "
        f"mean error {statistics.mean(errors):.1%}, worst {max(errors):.1%}; {unknown} unknown. "
        f"A perfect matcher would have {ideal}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=10)
    parser.add_argument("--hours", type=float, default=3)
    arguments = parser.parse_args()
    district, gateways = (
        District(arguments.seed, JAM_S, mean_gap_s=5),
        Gateways(arguments.seed, to_microseconds(START)),
    )
    journeys = list(takewhile(lambda one: one[0].time_s < 3600 * arguments.hours, district.journeys()))
    passings = sorted(passing for journey in journeys for passing in journey if passing.reported)
    with serving(district_tables()) as (store, api):
        push_and_settle(store, map(gateways.report, passings))
        print(f"Simulated: {len(journeys)} vehicles and {len(passings)} reports")
        for interval_s in (300, 900):
            print_median_errors(api, journeys, interval_s, arguments.hours)
        after = link_intervals(api, JAMMED, 300, arguments.hours)[JAM_S[0] // 300 - 1 :][:4]
        print(
            "The jammed link's medians, from the interval before the jam:", [one["median_s"] for one in after]
        )
        table, truth = (
            api.get("/v1/origin-destination").json(),
            Counter((j[0].camera, j[-1].camera) for j in journeys),
        )
        for kind in ("share", "corrected_share"):
            shares = {(flow["origin"], flow["destination"]): flow[kind] for flow in table["flows"]}
            worst = max(abs(shares.get(ends, 0) - truth[ends] / len(journeys)) for ends in {*shares, *truth})
            print(f"Worst error in origin-destination {kind}: {100 * worst:.1f} points")
        print(f"Estimated detection rate: {table['detection_rate']}, and truly 0.9")


if __name__ == "__main__":
    main()

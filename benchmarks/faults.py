"""Simulated reports in a calm run, and while processes are killed at random. It fails if they differ."""

import argparse
import base64
import json
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import httpx
from apart import KEY, Process, redis_servers, roles
from websockets.sync.client import connect

from resight.common.reports import Report
from resight.common.times import to_rfc3339
from resight.simulation.district import District, Gateways, district_tables

START_US = 1_767_600_000_000_000
BATCH = 10
PATIENCE_S = 300
COMPARED = ("status", "matched_report", "probability", "travel_time_s", "candidates", "model")


class Gateway(httpx.Client):
    """It asks until it gets an answer, and meanwhile starts what has died."""

    def __init__(self, port: int, processes: Sequence[Process]) -> None:
        headers = {"Authorization": f"Bearer {KEY}"}
        super().__init__(base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False, timeout=30)
        self._processes = processes

    def insist(self, method: str, path: str, **options: Any) -> Any:
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            for process in self._processes:
                process.tend()
            try:
                if (response := self.request(method, path, **options)).status_code not in (429, 503):
                    return response.raise_for_status().json()
            except httpx.TransportError:
                pass
            time.sleep(0.1)
        raise TimeoutError(f"{method} {path} got no answer")

    def wait_until(self, most_waiting: int) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while self.insist("GET", "/v1/status")["backlog"] > most_waiting:
            if time.monotonic() > deadline:
                raise TimeoutError("the backlog does not drain")
            time.sleep(0.1)

    def listed(self, path: str) -> list[Any]:
        page = self.insist("GET", path, params={"limit": 1000})
        items = page["items"]
        while page["next"]:
            items += (page := self.insist("GET", path, params={"limit": 1000, "cursor": page["next"]}))[
                "items"
            ]
        return list(items)

    def first_decisions(self) -> Counter[str]:
        """How often subscribers were told that each report is decided."""
        last, made = self.insist("GET", "/v1/status")["last_event_id"], Counter[str]()
        address = f"ws://127.0.0.1:{self.base_url.port}/v1/events?after=0"
        with connect(address, additional_headers={"Authorization": f"Bearer {KEY}"}, proxy=None) as socket:
            while True:
                if (event := json.loads(socket.recv(timeout=60)))["type"] == "resight.decision.made":
                    made[event["subject"]] += 1
                if event["id"] == last:
                    return made


def simulate(count: int, seed: int) -> list[Report]:
    journeys = islice(District(seed, (1200, 1800), mean_gap_s=5).journeys(), count)
    passings = sorted(passing for journey in journeys for passing in journey if passing.reported)[:count]
    return list(map(Gateways(seed, START_US).report, passings))


def run(reports: list[Report], masters: int, workers: int, kills: int, seed: int) -> dict[str, Any]:
    """Each report's settled decision."""
    chance, batches = random.Random(seed), [reports[at : at + BATCH] for at in range(0, len(reports), BATCH)]
    before = Counter(chance.randrange(1, len(batches)) for _ in range(kills))
    with (
        tempfile.TemporaryDirectory() as name,
        redis_servers(folder := Path(name), masters) as (url, servers),
    ):
        (site := folder / "site.toml").write_text(district_tables())
        with (
            roles(folder, site, url, workers) as (port, started),
            Gateway(port, servers + started) as gateway,
        ):
            for link in gateway.listed("/v1/links"):
                pins = {"model_pinned": True, "window_pinned": True}
                gateway.insist("PATCH", f"/v1/links/{link['from']}/{link['to']}", json=pins)
            victims = _victims(servers + started, chance)
            for number, batch in enumerate(batches):
                if before[number + 3]:  # so that the workers have started, and are at work when it comes
                    gateway.wait_until(len(started) * 32)
                answer = gateway.insist("POST", "/v1/reports/batch", json={"items": list(map(_item, batch))})
                if any(item["result"] == "rejected" for item in answer["items"]):
                    raise ValueError(answer)
                for victim in islice(victims, before[number]):
                    time.sleep(chance.uniform(0, 0.03))
                    print(f"  killing {victim.name} after {(number + 1) * BATCH} reports", file=sys.stderr)
                    victim.kill()
            gateway.wait_until(0)
            made, stored = gateway.first_decisions(), gateway.listed("/v1/reports")
    return {
        one["id"]: {"announced": made[one["id"]], **{name: one["decision"][name] for name in COMPARED}}
        for one in stored
    }


def _victims(processes: list[Process], chance: random.Random) -> Iterator[Process]:
    """Every kind has its turn before any has another."""
    while True:
        for kind in chance.sample(("redis", "api", "builder", "matcher"), 4):
            yield chance.choice([one for one in processes if one.name.startswith(kind)])


def _item(report: Report) -> dict[str, str]:
    image = base64.b64encode(report.crops[0]).decode()
    return {"id": report.id, "camera": report.camera, "time": to_rfc3339(report.time_us), "image": image}


def faults_in(reports: list[Report], decisions: dict[str, Any], calm: dict[str, Any]) -> dict[str, int]:
    matched = [one["matched_report"] for one in decisions.values() if one["matched_report"]]
    return {
        "lost": sum(report.id not in decisions for report in reports),
        "not decided once": sum(one["announced"] != 1 for one in decisions.values()),
        "matched twice": len(matched) - len(set(matched)),
        "unlike the calm run": sum(decisions.get(id) != one for id, one in calm.items()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=5000)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--masters", type=int, nargs="+", default=[1, 3], help="a run for each; 3 is a cluster"
    )
    arguments = parser.parse_args()
    reports = simulate(arguments.reports, arguments.seed)
    calm, faults = run(reports, 1, 1, 0, arguments.seed), 0
    matches = sum(one["status"] == "matched" for one in calm.values())
    print(f"Simulated, calm: {len(calm)} reports, {matches} matched", flush=True)
    for masters in arguments.masters:
        found = faults_in(reports, run(reports, masters, 2, arguments.kills, arguments.seed), calm)
        counts = ", ".join(f"{count} {name}" for name, count in found.items())
        print(
            f"{masters} Redis masters, two builders, two matchers, {arguments.kills} kills: {counts}",
            flush=True,
        )
        faults += sum(found.values())
    sys.exit(bool(faults or not matches))


if __name__ == "__main__":
    main()

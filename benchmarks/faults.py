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
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import httpx
from apart import KEY, Process, redis_servers, roles
from websockets.sync.client import connect

from resight.common.reports import Report
from resight.common.times import to_rfc3339
from resight.simulation.district import District, Gateways, district_tables

START_US = 1_767_600_000_000_000
JAM_S = (1200, 1800)
BATCH_SIZE = 10
PATIENCE_S = 300
COMPARED_FIELDS = ("status", "matched_report", "probability", "travel_time_s", "candidates", "model")
PROCESS_KINDS = ("redis", "api", "builder", "matcher")
TRY_AGAIN_STATUSES = (429, 503)

# Shortly before a kill the gateway lets the backlog shrink. The workers have then started,
# and still have work when the kill comes.
BATCHES_BEFORE_KILL = 3
BACKLOG_PER_PROCESS = 32

Decisions = dict[str, dict[str, Any]]  # by report id: COMPARED_FIELDS, and how often it was "announced"


class Gateway(httpx.Client):
    """An API client that repeats a request until it is answered, and meanwhile restarts dead processes."""

    def __init__(self, port: int, processes: Sequence[Process]) -> None:
        headers = {"Authorization": f"Bearer {KEY}"}
        super().__init__(base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False, timeout=30)
        self._processes = processes

    def call(self, method: str, path: str, **options: Any) -> Any:
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            for process in self._processes:
                process.restart_if_dead()
            with suppress(httpx.TransportError):
                response = self.request(method, path, **options)
                if response.status_code not in TRY_AGAIN_STATUSES:
                    return response.raise_for_status().json()
            time.sleep(0.1)
        raise TimeoutError(f"{method} {path} got no answer")

    def push(self, reports: list[Report]) -> None:
        answer = self.call("POST", "/v1/reports/batch", json={"items": [_item(report) for report in reports]})
        if any(item["result"] == "rejected" for item in answer["items"]):
            raise ValueError(answer)

    def pin_links(self) -> None:
        """Stop the links from learning, which would depend on the timing of the run."""
        pins = {"model_pinned": True, "window_pinned": True}
        for link in self.all_items("/v1/links"):
            self.call("PATCH", f"/v1/links/{link['from']}/{link['to']}", json=pins)

    def wait_for_backlog(self, at_most: int) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while self.call("GET", "/v1/status")["backlog"] > at_most:
            if time.monotonic() > deadline:
                raise TimeoutError("the backlog does not drain")
            time.sleep(0.1)

    def all_items(self, path: str) -> list[Any]:
        page = self.call("GET", path, params={"limit": 1000})
        items = list(page["items"])
        while page["next"]:
            page = self.call("GET", path, params={"limit": 1000, "cursor": page["next"]})
            items += page["items"]
        return items

    def count_announcements(self) -> Counter[str]:
        """Count, for each report, how often subscribers were told of its first decision."""
        last_event_id = self.call("GET", "/v1/status")["last_event_id"]
        counts: Counter[str] = Counter()
        address = f"ws://127.0.0.1:{self.base_url.port}/v1/events?after=0"
        with connect(address, additional_headers={"Authorization": f"Bearer {KEY}"}, proxy=None) as socket:
            while True:
                event = json.loads(socket.recv(timeout=60))
                if event["type"] == "resight.decision.made":
                    counts[event["subject"]] += 1
                if event["id"] == last_event_id:
                    return counts

    def decisions(self) -> Decisions:
        announcements = self.count_announcements()
        decisions = {}
        for report in self.all_items("/v1/reports"):
            compared = {field: report["decision"][field] for field in COMPARED_FIELDS}
            decisions[report["id"]] = {"announced": announcements[report["id"]], **compared}
        return decisions


def simulate(count: int, seed: int) -> list[Report]:
    """Return the first reports of the simulated district."""
    journeys = islice(District(seed, JAM_S, mean_gap_s=5).journeys(), count)
    passings = sorted(passing for passing in chain.from_iterable(journeys) if passing.reported)
    gateways = Gateways(seed, START_US)
    return [gateways.report(passing) for passing in passings[:count]]


def run(reports: list[Report], *, masters: int, workers: int, kills: int, seed: int) -> Decisions:
    """Push the reports to a new service while killing its processes, and return the final decisions."""
    chance = random.Random(seed)
    batches = [reports[start : start + BATCH_SIZE] for start in range(0, len(reports), BATCH_SIZE)]
    kills_after_batch = Counter(chance.randrange(1, len(batches)) for _ in range(kills))
    with tempfile.TemporaryDirectory() as folder_name:
        folder = Path(folder_name)
        site_file = folder / "site.toml"
        site_file.write_text(district_tables())
        with (
            redis_servers(folder, masters) as (redis_url, servers),
            roles(folder, site_file, redis_url, workers) as (port, role_processes),
            Gateway(port, servers + role_processes) as gateway,
        ):
            gateway.pin_links()
            victims = _victims(servers + role_processes, chance)
            for number, batch in enumerate(batches):
                if kills_after_batch[number + BATCHES_BEFORE_KILL]:
                    gateway.wait_for_backlog(len(role_processes) * BACKLOG_PER_PROCESS)
                gateway.push(batch)
                pushed = (number + 1) * BATCH_SIZE
                for victim in islice(victims, kills_after_batch[number]):
                    time.sleep(chance.uniform(0, 0.03))
                    print(f"  killing {victim.name} after {pushed} reports", file=sys.stderr)
                    victim.kill()
            gateway.wait_for_backlog(0)
            return gateway.decisions()


def _victims(processes: list[Process], chance: random.Random) -> Iterator[Process]:
    """Yield processes to kill at random, in rounds that take one of each kind."""
    while True:
        for kind in chance.sample(PROCESS_KINDS, len(PROCESS_KINDS)):
            yield chance.choice([process for process in processes if process.name.startswith(kind)])


def _item(report: Report) -> dict[str, str]:
    image = base64.b64encode(report.crops[0]).decode()
    return {"id": report.id, "camera": report.camera, "time": to_rfc3339(report.time_us), "image": image}


def count_faults(reports: list[Report], decisions: Decisions, calm: Decisions) -> dict[str, int]:
    matched_ids = [
        decision["matched_report"] for decision in decisions.values() if decision["matched_report"]
    ]
    return {
        "lost": sum(report.id not in decisions for report in reports),
        "not decided once": sum(decision["announced"] != 1 for decision in decisions.values()),
        "matched twice": len(matched_ids) - len(set(matched_ids)),
        "unlike the calm run": sum(decisions.get(report_id) != calm[report_id] for report_id in calm),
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
    calm = run(reports, masters=1, workers=1, kills=0, seed=arguments.seed)
    matches = sum(decision["status"] == "matched" for decision in calm.values())
    print(f"Simulated, calm: {len(calm)} reports, {matches} matched", flush=True)

    total_faults = 0
    for masters in arguments.masters:
        decisions = run(reports, masters=masters, workers=2, kills=arguments.kills, seed=arguments.seed)
        faults = count_faults(reports, decisions, calm)
        counts = ", ".join(f"{count} {name}" for name, count in faults.items())
        print(
            f"{masters} Redis masters, two builders, two matchers, {arguments.kills} kills: {counts}",
            flush=True,
        )
        total_faults += sum(faults.values())
    if total_faults or not matches:
        sys.exit(1)


if __name__ == "__main__":
    main()

"""Simulated reports in a calm run, and while processes are killed at random. It fails if they differ.

The calm run keeps all in Redis. The others move their data to an S3 server, which is killed too.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from apart import Process, free_ports, redis_servers, roles
from patient_gateway import BATCH_SIZE, PATIENCE_S, START_US, Gateway, Killable, simulate
from seaweedfs import CREDENTIALS, PORTS, SeaweedFS

from resight.common.reports import Report
from resight.common.times import HOUR_US
from resight.simulation.district import district_tables
from resight.site import read_site
from resight_service.storage import StorageError, Store
from resight_service.workers.mover import POOL

COMPARED_FIELDS = ("status", "matched_report", "probability", "travel_time_s", "candidates", "model")
VICTIM_KINDS = ("redis", "api", "builder", "matcher", "mover", "s3")

# Camera time is shortened, so that windows close and reports move within seconds. It also jumps to a new
# hour now and then, so that past hours settle and go to the history's files.
SPEED_UP = 100
JUMP_EVERY_US = 600_000_000

# Shortly before a kill the gateway lets the backlog shrink. The workers have then started,
# and still have work when the kill comes.
BATCHES_BEFORE_KILL = 3
SMALL_BACKLOG = 160
WAIT_FOR_MOVE_S = 5  # to kill the mover or the S3 server in the middle of one


class Outcome(NamedTuple):
    """What a run has ended with."""

    decisions: dict[str, dict[str, Any]]  # by report id: COMPARED_FIELDS, and how often it was "announced"
    crops: dict[str, bytes]  # by report id, as the API gives them
    volumes: dict[str, int]  # by camera
    blobs: dict[str, bytes]


def hurried(report: Report) -> Report:
    elapsed_us = report.time_us - START_US
    return replace(report, time_us=START_US + elapsed_us // SPEED_UP + elapsed_us // JUMP_EVERY_US * HOUR_US)


def hurried_site() -> str:
    site = tomlkit.parse(district_tables()).unwrap()
    for link in site["links"]:
        link["travel_time_s"] = [time_s / SPEED_UP for time_s in link["travel_time_s"]]
        link["length_m"] /= SPEED_UP
    return tomlkit.dumps({"lateness_s": 0, **site})


def run(reports: list[Report], *, masters: int, workers: int, kills: int, seed: int) -> Outcome:
    """Push the reports to a new service while killing its processes, and return the outcome."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        site_text = hurried_site()
        processes: list[Killable] = []
        if kills:
            s3 = stack.enter_context(SeaweedFS(folder, free_ports(len(PORTS))))
            site_text += s3.table()
            processes.append(s3)
        site_file = folder / "site.toml"
        site_file.write_text(site_text)
        redis_url, servers = stack.enter_context(redis_servers(folder, masters))
        store = stack.enter_context(closing(Store(redis_url, read_site(site_file))))
        port, role_processes = stack.enter_context(roles(folder, site_file, redis_url, workers))
        processes += [*servers, *role_processes]
        gateway = stack.enter_context(Gateway(port, processes))

        gateway.pin_links()
        _push_and_kill(gateway, reports, _victims(store, processes, random.Random(seed)), kills, seed)
        gateway.wait_for_backlog(0)
        if store.blobs:
            _wait_for_mover(gateway, store)
        return _read_outcome(gateway, store)


def _push_and_kill(
    gateway: Gateway, reports: list[Report], victims: Iterator[Killable], kills: int, seed: int
) -> None:
    chance = random.Random(seed)
    batches = [reports[start : start + BATCH_SIZE] for start in range(0, len(reports), BATCH_SIZE)]
    kills_after_batch = Counter(chance.randrange(1, len(batches)) for _ in range(kills))
    for number, batch in enumerate(batches):
        if kills_after_batch[number + BATCHES_BEFORE_KILL]:
            gateway.wait_for_backlog(SMALL_BACKLOG)
        gateway.push(batch)
        for victim in islice(victims, kills_after_batch[number]):
            time.sleep(chance.uniform(0, 0.01))
            victim.kill()


def _victims(store: Store, processes: Sequence[Killable], chance: random.Random) -> Iterator[Killable]:
    """Yield processes to kill at random, in rounds that take one of each kind."""
    while True:
        for kind in chance.sample(VICTIM_KINDS, len(VICTIM_KINDS)):
            mover = _mover(store, processes) if kind == "mover" else None
            is_moving = kind in ("mover", "s3") and _wait_for_move(store)
            name = "builder" if kind == "mover" else kind
            victim = mover or chance.choice([one for one in processes if one.name.startswith(name)])
            print(f"  killing {victim.name}{' during a move' if is_moving else ''}", file=sys.stderr)
            yield victim


def _mover(store: Store, processes: Sequence[Killable]) -> Killable | None:
    """Return the builder that holds the mover's lease, if any does."""
    with suppress(StorageError):
        owner = store.leases(POOL).owner(POOL) or ""
        return next((one for one in processes if isinstance(one, Process) and f"-{one.pid}-" in owner), None)
    return None


def _wait_for_move(store: Store) -> bool:
    deadline_s = time.monotonic() + WAIT_FOR_MOVE_S
    with suppress(StorageError):
        while time.monotonic() < deadline_s:
            if store.catalogue.any_stale():
                return True
            time.sleep(0.002)
    return False


def _wait_for_mover(gateway: Gateway, store: Store) -> None:
    """Wait until every report has moved, and what the kills have left behind is deleted."""
    deadline_s = time.monotonic() + PATIENCE_S
    while True:
        status = gateway.call("GET", "/v1/status")["storage"]
        is_tidy = not store.catalogue.any_stale() and not store.catalogue.unused(for_s=0, limit=1)
        if is_tidy and status["state"] == "ok" and not status["reports_in_redis"]:
            assert store.blobs
            stray_count = len(store.blobs.sizes("segments")) - status["segments"]
            if not stray_count:
                return
            print(f"  waiting for the mover to find {stray_count} stray segments", file=sys.stderr)
            time.sleep(10)
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"the mover does not finish: {status}")
        time.sleep(0.2)


def _read_outcome(gateway: Gateway, store: Store) -> Outcome:
    announcements = gateway.count_announcements()
    decisions = {}
    crops = {}
    for report in gateway.all_items("/v1/reports"):
        compared = {field: report["decision"][field] for field in COMPARED_FIELDS}
        decisions[report["id"]] = {"announced": announcements[report["id"]], **compared}
        crops[report["id"]] = gateway.answer("GET", report["crop_url"]).content
    volumes = {
        item["camera"]: item["summary"]["count"] for item in gateway.call("GET", "/v1/volumes")["items"]
    }
    blobs = {key: store.blobs.get(key) or b"" for key in store.blobs.sizes()} if store.blobs else {}
    return Outcome(decisions, crops, volumes, blobs)


def count_faults(reports: list[Report], outcome: Outcome, calm: Outcome) -> dict[str, int]:
    decisions = outcome.decisions
    matched_ids = [one["matched_report"] for one in decisions.values() if one["matched_report"]]
    segments = b"".join(content for key, content in outcome.blobs.items() if key.startswith("segments/"))
    reported = Counter(report.camera for report in reports)
    return {
        "lost": sum(outcome.crops.get(report.id) != calm.crops[report.id] for report in reports),
        "not decided once": sum(decision["announced"] != 1 for decision in decisions.values()),
        "matched twice": len(matched_ids) - len(set(matched_ids)),
        "unlike the calm run": sum(decisions.get(id) != decision for id, decision in calm.decisions.items()),
        "not stored once": sum(segments.count(crop) != 1 for crop in calm.crops.values()),
        "miscounted": sum(abs(outcome.volumes[camera] - count) for camera, count in reported.items()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reports", type=int, default=5000)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--masters", type=int, nargs="+", default=[1, 3], help="a run for each; 3 is a cluster"
    )
    arguments = parser.parse_args()
    os.environ.update(CREDENTIALS)
    reports = [hurried(report) for report in simulate(arguments.reports, arguments.seed)]
    calm = run(reports, masters=1, workers=1, kills=0, seed=arguments.seed)
    matches = sum(decision["status"] == "matched" for decision in calm.decisions.values())
    print(f"Simulated, calm: {len(calm.decisions)} reports, {matches} matched", flush=True)

    total_faults = 0
    for masters in arguments.masters:
        outcome = run(reports, masters=masters, workers=2, kills=arguments.kills, seed=arguments.seed)
        faults = count_faults(reports, outcome, calm)
        counts = ", ".join(f"{count} {name}" for name, count in faults.items())
        kinds = Counter(key.partition("/")[0] for key in outcome.blobs)
        print(f"{masters} Redis masters, two builders, two matchers, {arguments.kills} kills: {counts}")
        print(f"  in {kinds['segments']} segments and {kinds['history']} Parquet files", flush=True)
        total_faults += sum(faults.values())
    if total_faults or not matches:
        sys.exit(1)


if __name__ == "__main__":
    main()

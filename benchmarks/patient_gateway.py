"""A gateway that outlasts every fault of the service, and simulated reports for it to push."""

import base64
import json
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any, Protocol

import httpx
from apart import KEY
from websockets.sync.client import connect

from resight.common.reports import Report
from resight.common.times import to_rfc3339
from resight.simulation.district import District, Gateways

START_US = 1_767_600_000_000_000
JAM_S = (1200, 1800)
BATCH_SIZE = 10
PATIENCE_S = 300
TRY_AGAIN_STATUSES = (429, 503)


class Killable(Protocol):
    """A process that can be killed and started again."""

    name: str

    def restart_if_dead(self) -> None: ...
    def kill(self) -> None: ...


class Gateway(httpx.Client):
    """An API client that repeats a request until it is answered, and meanwhile restarts dead processes."""

    def __init__(self, port: int, processes: Sequence[Killable]) -> None:
        headers = {"Authorization": f"Bearer {KEY}"}
        super().__init__(base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False, timeout=30)
        self._processes = processes

    def call(self, method: str, path: str, **options: Any) -> Any:
        return self.answer(method, path, **options).raise_for_status().json()

    def answer(self, method: str, path: str, **options: Any) -> httpx.Response:
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            for process in self._processes:
                process.restart_if_dead()
            with suppress(httpx.TransportError):
                response = self.request(method, path, **options)
                if response.status_code not in TRY_AGAIN_STATUSES:
                    return response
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


def simulate(count: int, seed: int) -> list[Report]:
    """Return the first reports of the simulated district."""
    journeys = islice(District(seed, JAM_S, mean_gap_s=5).journeys(), count)
    passings = sorted(passing for passing in chain.from_iterable(journeys) if passing.reported)
    gateways = Gateways(seed, START_US)
    return [gateways.report(passing) for passing in passings[:count]]


def _item(report: Report) -> dict[str, str]:
    image = base64.b64encode(report.crops[0]).decode()
    return {"id": report.id, "camera": report.camera, "time": to_rfc3339(report.time_us), "image": image}

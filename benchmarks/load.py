"""Driving `resight serve` from outside, with real crops that never repeat byte for byte."""

import base64
import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from resight.datasets.labelled import LabelledVehicle
from resight.imaging.crops import encode_crop

KEY = "benchmark"
RESIGHT = [sys.executable, "-m", "resight_service"]
ENVIRONMENT = os.environ | {"RESIGHT_ADMIN_KEY": KEY}
START_S, WINDOW_S, BATCH = 1_767_600_000, (20, 80), 25

Item = dict[str, Any]


class Service:
    def __init__(self, process: subprocess.Popen[bytes], port: int, ready_s: float) -> None:
        self.process, self.port, self.ready_s = process, port, ready_s

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def call(
        self, path: str, body: bytes | None = None, over: http.client.HTTPConnection | None = None
    ) -> Any:
        connection = over or self.connect()
        connection.request("POST" if body else "GET", path, body, {"Authorization": f"Bearer {KEY}"})
        response = connection.getresponse()
        answer = json.loads(response.read())
        if not over:
            connection.close()
        if response.status >= 300:
            raise RuntimeError(answer)
        return answer

    def seconds_per_report(self, items: Sequence[Item]) -> float:
        """From the first push until all are decided."""
        bodies = [
            json.dumps({"items": items[at : at + BATCH]}).encode() for at in range(0, len(items), BATCH)
        ]
        began = time.perf_counter()
        with closing(self.connect()) as connection:
            for body in bodies:
                self.call("/v1/reports/batch", body, connection)
            while self.call("/v1/status", over=connection)["backlog"]:
                time.sleep(0.05)
        return (time.perf_counter() - began) / len(items)

    def resident_mb(self) -> list[float]:
        """The peak of each role."""
        children = Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text().split()
        roles = (
            Path("/proc", pid)
            for pid in children
            if b"spawn_main" in Path("/proc", pid, "cmdline").read_bytes()
        )
        return [
            int((one / "status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6 for one in roles
        ]


@contextmanager
def serve(site: Path | str) -> Iterator[Service]:
    """From a site file, or its text."""
    with tempfile.TemporaryDirectory() as name, (log := Path(name, "log")).open("w") as output:
        if isinstance(site, str):
            Path(name, "site.toml").write_text(site)
        config = site if isinstance(site, Path) else Path(name, "site.toml")
        command = [*RESIGHT, "serve", "--config", str(config), "--port", "0", "--data-dir", f"{name}/data"]
        began = time.perf_counter()
        with subprocess.Popen(command, env=ENVIRONMENT, stderr=output) as process:
            try:
                while not (ready := re.search(r"Ready at .*:(\d+)\n", log.read_text())):
                    if process.poll() is not None:
                        raise RuntimeError(log.read_text())
                    time.sleep(0.02)
                yield Service(process, int(ready[1]), time.perf_counter() - began)
            finally:
                process.terminate()


def pairs_site(cameras: int) -> str:
    """Each even camera is linked to the next. Lessons are off, as they would take the idle time."""
    link = '[[links]]\nfrom = "c{}"\nto = "c{}"\ntravel_time_s = {}\nlearn_model = false\n'
    tables = [f'[[cameras]]\nid = "c{number}"\n' for number in range(cameras)]
    return "".join(tables + [link.format(n, n + 1, list(WINDOW_S)) for n in range(0, cameras, 2)])


class Traffic:
    """On every link at once, in time order. A fifth of the vehicles turn off, and a fifth join."""

    def __init__(self, vehicles: Sequence[LabelledVehicle], cameras: int, candidates: int) -> None:
        self._jpegs = [(encode_crop(one.earlier[0]), encode_crop(one.later[0])) for one in vehicles]
        self._links, self._random = cameras // 2, np.random.default_rng(0)
        self._gap_s = 0.8 * (WINDOW_S[1] - WINDOW_S[0]) / candidates / self._links
        self._clock_s, self._due = float(START_S), list[tuple[float, int, int, int]]()
        self._turns, self._ids = count(), count()

    @property
    def reports_in_a_window(self) -> int:
        """So many must have passed before every link has its full number of candidates."""
        return round(1.6 * WINDOW_S[1] / self._gap_s)

    def take(self, wanted: int) -> list[Item]:
        while len(self._due) < wanted + self.reports_in_a_window:
            self._clock_s += self._random.exponential(self._gap_s)
            (turn, link), route = divmod(next(self._turns), self._links), self._random.random()
            travel_s = float(np.clip(self._random.lognormal(np.log(42), 0.25), 21, 79))
            for end in [0] * (route > 0.2) + [1] * (route < 0.8):
                self._due.append(
                    (self._clock_s + end * travel_s, link, end, (turn + link) % len(self._jpegs))
                )
        self._due.sort()
        taken, self._due = self._due[:wanted], self._due[wanted:]
        return [self._item(*one) for one in taken]

    def _item(self, time_s: float, link: int, end: int, vehicle: int) -> Item:
        number = next(self._ids)
        image = base64.b64encode(self._jpegs[vehicle][end] + number.to_bytes(4)).decode()  # after its end
        return {"id": f"r{number}", "camera": f"c{2 * link + end}", "time": round(time_s, 3), "image": image}

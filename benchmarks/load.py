"""Drives `resight serve` from outside, with real crops that never repeat byte for byte."""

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
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from resight.datasets.labelled import LabelledVehicle
from resight.imaging.crops import encode_crop

KEY = "benchmark"
RESIGHT = [sys.executable, "-m", "resight_service"]
ENVIRONMENT = os.environ | {"RESIGHT_ADMIN_KEY": KEY}
START_S = 1_767_600_000
BATCH_SIZE = 25

WINDOW_S = (20, 80)
MEDIAN_TRAVEL_S = 42
TRAVEL_TIME_SPREAD = 0.25  # the standard deviation of its logarithm
TRAVEL_RANGE_S = (21, 79)
SEEN_SHARE = 0.8  # of a link's vehicles, by each of its cameras
JOINING_SHARE = 0.2
REPORTS_PER_VEHICLE = 2 * SEEN_SHARE
UPSTREAM = 0
DOWNSTREAM = 1

Item = dict[str, Any]  # a report, as a gateway submits it


class Service:
    """A running `resight serve`, and a light client of its API."""

    def __init__(self, process: subprocess.Popen[bytes], port: int, ready_s: float) -> None:
        self.process = process
        self.port = port
        self.ready_s = ready_s  # how long it took to start

    def get(self, path: str) -> Any:
        """Request a path over a new connection."""
        with closing(self._connect()) as connection:
            return _call(connection, "GET", path)

    def post(self, path: str, body: Any) -> Any:
        with closing(self._connect()) as connection:
            return _call(connection, "POST", path, json.dumps(body).encode())

    def cpu_s(self) -> float:
        """Return the processor time that the roles and Redis have used so far."""
        return sum(self.cpu_s_by_process())

    def cpu_s_by_process(self) -> list[float]:
        """The same for each process, in the order in which they were started."""
        pid = self.process.pid
        times_s = []
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            _, _, after_name = Path("/proc", child, "stat").read_text().rpartition(")")
            user_ticks, system_ticks = after_name.split()[11:13]
            times_s.append((int(user_ticks) + int(system_ticks)) / os.sysconf("SC_CLK_TCK"))
        return times_s

    def seconds_per_report(self, items: Sequence[Item]) -> float:
        """Push the items, and return the time until all are decided, divided by their number."""
        batches = [items[start : start + BATCH_SIZE] for start in range(0, len(items), BATCH_SIZE)]
        bodies = [json.dumps({"items": batch}).encode() for batch in batches]
        start_s = time.perf_counter()
        with closing(self._connect()) as connection:
            for body in bodies:
                _call(connection, "POST", "/v1/reports/batch", body)
            while _call(connection, "GET", "/v1/status")["backlog"]:
                time.sleep(0.05)
        return (time.perf_counter() - start_s) / len(items)

    def peak_resident_mb(self) -> list[float]:
        """Return the peak memory of each role's process."""
        pid = self.process.pid
        peaks_mb = []
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            is_role = b"spawn_main" in Path("/proc", child, "cmdline").read_bytes()
            if is_role:
                peaks_mb.append(memory_kib(int(child), "VmHWM") * 1024 / 1e6)
        return peaks_mb

    def _connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)


def _call(connection: http.client.HTTPConnection, method: str, path: str, body: bytes | None = None) -> Any:
    connection.request(
        method, path, body, {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
    )
    response = connection.getresponse()
    answer = json.loads(response.read())
    if response.status >= 300:
        raise RuntimeError(answer)
    return answer


def memory_kib(pid: int | None, field: str) -> int:
    """Read one of the memory figures in a process's status, such as VmRSS."""
    _, _, after_name = Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")
    return int(after_name.split()[0])


@contextmanager
def serve(site: Path | str, environment: dict[str, str] = ENVIRONMENT) -> Iterator[Service]:
    """Run `resight serve` on a site file, given as its path or as its text."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(site, Path):
            site_file = site
        else:
            site_file = Path(folder, "site.toml")
            site_file.write_text(site)
        command = [
            *RESIGHT,
            "serve",
            "--config",
            str(site_file),
            "--port",
            "0",
            "--data-dir",
            f"{folder}/data",
        ]
        log = Path(folder, "log")
        start_s = time.perf_counter()
        with log.open("w") as output, subprocess.Popen(command, env=environment, stderr=output) as process:
            try:
                port = _wait_for_port(process, log)
                yield Service(process, port, ready_s=time.perf_counter() - start_s)
            finally:
                process.terminate()


def _wait_for_port(process: subprocess.Popen[bytes], log: Path) -> int:
    while True:
        ready = re.search(r"Ready at .*:(\d+)\n", log.read_text())
        if ready:
            return int(ready[1])
        if process.poll() is not None:
            raise RuntimeError(log.read_text())
        time.sleep(0.02)


def pairs_site(cameras: int) -> str:
    """Return a site file that links each even camera to the next.

    Self-training is off, as it would take the idle time.
    """
    tables = [f'[[cameras]]\nid = "c{number}"\n' for number in range(cameras)]
    for number in range(0, cameras, 2):
        tables.append(
            f'[[links]]\nfrom = "c{number}"\nto = "c{number + 1}"\n'
            f"travel_time_s = {list(WINDOW_S)}\nlearn_model = false\n"
        )
    return "".join(tables)


class _Crossing(NamedTuple):
    """A vehicle passing one of a link's cameras. These sort by time."""

    time_s: float
    link: int
    end: int  # UPSTREAM or DOWNSTREAM
    vehicle: int


class Traffic:
    """Endless traffic on every link of a `pairs_site`. A fifth of the vehicles turn off, and a fifth join."""

    def __init__(self, vehicles: Sequence[LabelledVehicle], cameras: int, candidates: int) -> None:
        self._jpegs = [
            (encode_crop(vehicle.earlier[0]), encode_crop(vehicle.later[0])) for vehicle in vehicles
        ]
        self._link_count = cameras // 2
        self._random = np.random.default_rng(0)
        shortest_s, longest_s = WINDOW_S
        self._mean_gap_s = SEEN_SHARE * (longest_s - shortest_s) / candidates / self._link_count
        self._clock_s = float(START_S)
        self._upcoming: list[_Crossing] = []
        self._vehicle_count = 0
        self._report_count = 0

    @property
    def reports_in_a_window(self) -> int:
        """How many reports must have passed before every link has its full number of candidates."""
        _, longest_s = WINDOW_S
        return round(REPORTS_PER_VEHICLE * longest_s / self._mean_gap_s)

    def take(self, count: int) -> list[Item]:
        """Return the next reports, in time order."""
        while len(self._upcoming) < count + self.reports_in_a_window:
            self._add_vehicle()
        self._upcoming.sort()
        taken = self._upcoming[:count]
        del self._upcoming[:count]
        return [self._item(crossing) for crossing in taken]

    def _add_vehicle(self) -> None:
        """Start a vehicle on the link whose turn it is."""
        round_number, link = divmod(self._vehicle_count, self._link_count)
        self._vehicle_count += 1
        vehicle = (round_number + link) % len(self._jpegs)
        self._clock_s += self._random.exponential(self._mean_gap_s)
        route = self._random.random()
        drawn_s = self._random.lognormal(np.log(MEDIAN_TRAVEL_S), TRAVEL_TIME_SPREAD)
        arrival_s = self._clock_s + float(np.clip(drawn_s, *TRAVEL_RANGE_S))
        if route > JOINING_SHARE:
            self._upcoming.append(_Crossing(time_s=self._clock_s, link=link, end=UPSTREAM, vehicle=vehicle))
        if route < SEEN_SHARE:
            self._upcoming.append(_Crossing(time_s=arrival_s, link=link, end=DOWNSTREAM, vehicle=vehicle))

    def _item(self, crossing: _Crossing) -> Item:
        number = self._report_count
        self._report_count += 1
        # Bytes after a JPEG's end change no pixel, but make each crop a new one for the service.
        jpeg = self._jpegs[crossing.vehicle][crossing.end] + number.to_bytes(4)
        return {
            "id": f"r{number}",
            "camera": f"c{2 * crossing.link + crossing.end}",
            "time": round(crossing.time_s, 3),
            "image": base64.b64encode(jpeg).decode(),
        }

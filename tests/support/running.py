"""Running the real commands and workers."""

import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread

import httpx
from websockets.sync.client import connect

from resight_service.api.app import create_app, serve_app
from resight_service.operations.site_operations import Operations
from resight_service.runtime.processes import address_of, listen
from resight_service.workers.builder import Builder
from resight_service.workers.loop import work_once
from resight_service.workers.matcher import Matcher

KEY = "key-for-tests"
RESIGHT = [sys.executable, "-m", "resight_service"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("RESIGHT_")} | {
    "RESIGHT_ADMIN_KEY": KEY
}


def resight(*arguments, check=True):
    result = subprocess.run(
        [*RESIGHT, *map(str, arguments)], env=ENVIRONMENT, capture_output=True, text=True, timeout=300
    )
    assert not check or result.returncode == 0, result.stderr
    return result


def refusal(*arguments):
    """The one line with which a command turns down a mistake."""
    result = resight(*arguments, check=False)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    return line


def judge(script, *arguments):
    return json.loads(
        subprocess.check_output([sys.executable, script, *map(str, arguments)], env=ENVIRONMENT)
    )


def everything_stored(client, store):
    """Each of the site's keys, with its content as text."""
    readers = {
        b"string": client.get,
        b"hash": client.hgetall,
        b"set": client.smembers,
        b"zset": lambda key: client.zrange(key, 0, -1),
        b"list": lambda key: client.lrange(key, 0, -1),
        b"stream": client.xrange,
        b"none": lambda key: "",
    }
    return {key.decode(): repr(readers[client.type(key)](key)) for key in client.keys(f"*{store.site.name}*")}


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def eventually(condition, limit_s=180):
    deadline = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


def accept(store, reports):
    return Operations(store).intake.accept(reports)


def drain(store):
    operations = Operations(store)
    builder = Builder(store)
    matcher = Matcher(store)
    while (backlog := operations.backlog()).total > backlog.to_play:
        if backlog.to_build or backlog.to_match:
            worker = builder if backlog.to_build else matcher
            work_once(worker.queue, worker.handle, Event())
        else:
            operations.erasure.carry_on(Event())
            matcher.when_idle()
    matcher.when_idle()


def unsigned(value):
    """An answer without its crop addresses' signatures, which change with the time."""
    return json.loads(re.sub(r"&expires=\d+&signature=[\w-]+", "", json.dumps(value)))


class Api(httpx.Client):
    def __init__(self, address, key=KEY):
        super().__init__(
            base_url=address, headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=60
        )

    def events(self, query=""):
        address = f"ws://{self.base_url.host}:{self.base_url.port}/v1/events?{query}"
        return connect(
            address, additional_headers={"Authorization": self.headers["Authorization"]}, proxy=None
        )

    def wait_until_idle(self):
        eventually(lambda: self.get("/v1/status").json().get("backlog") == 0)

    def decisions(self):
        items = self.get("/v1/reports", params={"limit": 1000}).json()["items"]
        return {item["id"]: item["decision"] for item in items}


@contextmanager
def api_on(store, key=KEY, workers_are_warm=lambda: True):
    """The real server with no workers: a test calls `drain` when it wants decisions."""
    store.access.set_up(key)
    stop, listener = Event(), listen("127.0.0.1", 0)
    address, server = (
        address_of(listener),
        Thread(target=serve_app, args=(create_app(store, workers_are_warm), listener, stop)),
    )
    server.start()
    try:
        with Api(address, key) as client:
            yield client
    finally:
        stop.set()
        server.join()


def receive(socket):
    deadline = time.monotonic() + 120
    while True:
        event = json.loads(socket.recv(timeout=deadline - time.monotonic()))
        if event["type"] != "resight.stream.heartbeat":
            return event


class Running:
    def __init__(self, process, log):
        self.process, self._log = process, log

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, pattern):
        eventually(lambda: re.search(pattern, self.output) or self.process.poll() is not None)
        found = re.search(pattern, self.output)
        assert found, self.output
        return found

    def api(self, key=KEY):
        return Api(self.wait_for(r"Ready at (\S+)\n")[1], key)

    def children(self):
        """The command lines of its live child processes, by process id."""
        return {
            pid: command for pid, (parent, command) in live_processes().items() if parent == self.process.pid
        }


def live_processes():
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            state, parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            if state != "Z":
                found[int(folder.name)] = int(parent), (folder / "cmdline").read_text(errors="replace")
        except OSError:  # it ended meanwhile
            continue
    return found


@contextmanager
def running(*arguments, **environment):
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            [*RESIGHT, *map(str, arguments)],
            env=ENVIRONMENT | environment,
            stdout=log,
            stderr=log,
            process_group=0,
        )
        try:
            yield Running(process, Path(log.name))
        finally:
            process.terminate()
            process.wait(60)


def serving(site_file, data_dir, **environment):
    return running("serve", "--config", site_file, "--port", 0, "--data-dir", data_dir, **environment)


def assert_serve_decides_as_match(site_file, folder):
    """Over REST and on the WebSocket. Returns the rows that `resight match` wrote to matches.csv."""
    with (
        serving(site_file, folder / "data") as service,
        service.api() as api,
        api.events("after=0") as socket,
    ):
        resight("match", "--config", site_file, "--out", folder / "matches.csv")
        api.wait_until_idle()
        served, heard = api.decisions(), {}
        for _ in range(int(api.get("/v1/status").json()["last_event_id"])):
            if "decision" in (data := receive(socket)["data"]):
                heard[data["id"]] = data["decision"]["status"], data["decision"]["matched_report"] or ""
    rows = read_csv(folder / "matches.csv")
    assert heard == {row["id"]: (row["status"], row["matched_report"]) for row in rows}
    columns = ("status", "matched_report", "probability", "travel_time_s")
    assert {id: [str(decision[column] or "") for column in columns] for id, decision in served.items()} == {
        row["id"]: [row[column] for column in columns] for row in rows
    }
    return rows

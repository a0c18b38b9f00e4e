"""The roles as processes of their own, on one Redis or a cluster, for the runs that kill them."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import redis

from resight_service.storage.binary import find_redis_server

KEY = "benchmark"
SLOTS = 16_384


class Process:
    """It is started again whenever it is found dead, as a container would be."""

    def __init__(self, name: str, command: list[str], folder: Path, **environment: str) -> None:
        self.name, self._command, self._log = name, command, folder / f"{name}.log"
        self._environment = os.environ | environment
        self._start()

    def tend(self) -> None:
        if self._process.poll() is not None:
            self._start()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _start(self) -> None:
        with self._log.open("a") as log:
            self._process = subprocess.Popen(self._command, env=self._environment, stdout=log, stderr=log)


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


@contextmanager
def redis_servers(folder: Path, masters: int) -> Iterator[tuple[str, list[Process]]]:
    """A cluster, if there are several."""
    ports, servers = free_ports(2 * masters), []
    with ExitStack() as stack:
        for number in range(masters):
            (own := folder / f"redis-{number}").mkdir()
            settings = f"--bind 127.0.0.1 --port {ports[number]} --appendonly yes --appendfsync always"
            if masters > 1:
                settings += f" --cluster-enabled yes --cluster-port {ports[masters + number]}"
            command = [str(find_redis_server()), *settings.split(), "--dir", str(own), "--save", ""]
            servers.append(Process(own.name, command, folder))
            stack.callback(servers[-1].kill)
        clients = [
            stack.enter_context(redis.Redis.from_url(f"redis://127.0.0.1:{port}")) for port in ports[:masters]
        ]
        for number, client in enumerate(clients):
            while not _answers(client):
                time.sleep(0.05)
            if masters > 1:
                own_slots = number * SLOTS // masters, (number + 1) * SLOTS // masters - 1
                client.execute_command("CLUSTER", "ADDSLOTSRANGE", *own_slots)
                client.execute_command("CLUSTER", "MEET", "127.0.0.1", ports[0], ports[masters])
        while masters > 1 and not all(
            b"cluster_state:ok" in one.execute_command("CLUSTER", "INFO") for one in clients
        ):
            time.sleep(0.1)
        yield f"redis://127.0.0.1:{ports[0]}", servers


@contextmanager
def roles(folder: Path, site: Path, redis_url: str, workers: int) -> Iterator[tuple[int, list[Process]]]:
    """The API's port, and the processes: an API, and so many builders and matchers."""
    (port,), started = free_ports(1), []
    wanted = {"api": ["api", "--port", str(port)]}
    wanted |= {f"{role}-{number}": [role] for role in ("builder", "matcher") for number in range(workers)}
    settings = {"RESIGHT_CONFIG": str(site), "RESIGHT_REDIS_URL": redis_url, "RESIGHT_ADMIN_KEY": KEY}
    with ExitStack() as stack:
        for name, arguments in wanted.items():
            started.append(
                Process(name, [sys.executable, "-m", "resight_service", *arguments], folder, **settings)
            )
            stack.callback(started[-1].kill)
        yield port, started


def _answers(client: redis.Redis) -> bool:
    try:
        return bool(client.ping())
    except redis.RedisError:
        return False

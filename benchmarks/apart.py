"""Runs each role as a process of its own, on one Redis or a cluster, so that `faults.py` can kill them."""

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
CLUSTER_SLOTS = 16_384


class Process:
    """A child process that can be killed and started again, as a container can."""

    def __init__(self, name: str, command: list[str], folder: Path, **environment: str) -> None:
        self.name = name
        self._command = command
        self._log = folder / f"{name}.log"
        self._environment = os.environ | environment
        self._start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def restart_if_dead(self) -> None:
        if self._process.poll() is not None:
            self._start()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def _start(self) -> None:
        with self._log.open("a") as log:
            self._process = subprocess.Popen(self._command, env=self._environment, stdout=log, stderr=log)


def free_ports(count: int) -> list[int]:
    ports = []
    with ExitStack() as stack:  # each socket stays open until the end, so that the ports differ
        for _ in range(count):
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            ports.append(listener.getsockname()[1])
    return ports


@contextmanager
def redis_servers(folder: Path, masters: int) -> Iterator[tuple[str, list[Process]]]:
    """Start Redis servers, and yield their URL and their processes. Several masters form a cluster."""
    is_cluster = masters > 1
    ports = free_ports(2 * masters)
    client_ports = ports[:masters]
    cluster_ports = ports[masters:]
    urls = [f"redis://127.0.0.1:{port}" for port in client_ports]
    servers = []
    with ExitStack() as stack:
        for number in range(masters):
            data_dir = folder / f"redis-{number}"
            data_dir.mkdir()
            settings = f"--bind 127.0.0.1 --port {client_ports[number]} --appendonly yes --appendfsync always"
            if is_cluster:
                settings += f" --cluster-enabled yes --cluster-port {cluster_ports[number]}"
            command = [str(find_redis_server()), *settings.split(), "--dir", str(data_dir), "--save", ""]
            server = Process(data_dir.name, command, folder)
            stack.callback(server.kill)
            servers.append(server)
        clients = [stack.enter_context(redis.Redis.from_url(url)) for url in urls]
        for client in clients:
            while not _answers(client):
                time.sleep(0.05)
        if is_cluster:
            _form_cluster(clients, client_ports[0], cluster_ports[0])
        yield urls[0], servers


@contextmanager
def roles(folder: Path, site: Path, redis_url: str, workers: int) -> Iterator[tuple[int, list[Process]]]:
    """Start an API, and `workers` each of builders and matchers. Yield the API's port and the processes."""
    (port,) = free_ports(1)
    arguments_by_name = {"api": ["api", "--port", str(port)]}
    for role in ("builder", "matcher"):
        for number in range(workers):
            arguments_by_name[f"{role}-{number}"] = [role]
    environment = {"RESIGHT_CONFIG": str(site), "RESIGHT_REDIS_URL": redis_url, "RESIGHT_ADMIN_KEY": KEY}
    processes = []
    with ExitStack() as stack:
        for name, arguments in arguments_by_name.items():
            command = [sys.executable, "-m", "resight_service", *arguments]
            process = Process(name, command, folder, **environment)
            stack.callback(process.kill)
            processes.append(process)
        yield port, processes


def _form_cluster(clients: list[redis.Redis], first_port: int, first_cluster_port: int) -> None:
    """Share the slots equally, introduce each server to the first, and wait until all agree."""
    for number, client in enumerate(clients):
        first_slot = number * CLUSTER_SLOTS // len(clients)
        last_slot = (number + 1) * CLUSTER_SLOTS // len(clients) - 1
        client.execute_command("CLUSTER", "ADDSLOTSRANGE", first_slot, last_slot)
        client.execute_command("CLUSTER", "MEET", "127.0.0.1", first_port, first_cluster_port)
    while not all(b"cluster_state:ok" in client.execute_command("CLUSTER", "INFO") for client in clients):
        time.sleep(0.1)


def _answers(client: redis.Redis) -> bool:
    try:
        return bool(client.ping())
    except redis.RedisError:
        return False

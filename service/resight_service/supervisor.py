"""Running every role on one machine, each as a process of its own."""

import ctypes
import logging
import math
import multiprocessing
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing import resource_tracker
from threading import Event, Thread

from resight.errors import InputError
from resight.site import Site
from resight.survey.pool import cores
from resight_service.logs import set_up_logging
from resight_service.processes import Worker, run_api, run_worker, stop_on_signals
from resight_service.storage.server import PrivateRedis

log = logging.getLogger(__name__)

STOP_WAIT_S = 15
STREAMS_PER_WORKER = 4  # until each core has an ingest worker
_SPAWN = multiprocessing.get_context("spawn")

Role = Callable[[Event, Callable[[], None]], None]  # given when to stop, and what to call once it is warm


class _Child:
    def __init__(self, name: str, role: Role) -> None:
        # A plain shared flag: a lock could be left held by a process that is killed.
        self.name, self._role, self.warm = name, role, _SPAWN.RawValue(ctypes.c_bool)
        self.start()

    def start(self) -> None:
        self.warm.value = False
        self.process = _SPAWN.Process(target=_run_child, args=(self._role, self.warm), name=self.name)
        resource_tracker.ensure_running()  # starting it would unblock the signal
        # Ctrl-C reaches the whole process group. The child holds it until it has a handler.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self.process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


class Supervisor:
    def __init__(self, redis: PrivateRedis | None) -> None:
        self._redis, self._children, self._was_ready = redis, list[_Child](), False

    @property
    def ready(self) -> bool:
        return _all_set([child.warm for child in self._children])

    def start(self, site: Site, redis_url: str, admin_digest: bytes, listener: socket.socket) -> None:
        workers: list[Worker] = ["builder", "matcher"]
        streams = math.ceil(len(site.cameras_of_kind("stream")) / STREAMS_PER_WORKER)
        for _ in range(min(cores(), max(streams, bool(site.cameras_of_kind("recording"))))):
            workers.append("ingest")
        for worker in workers:
            self._children.append(_Child(worker, partial(run_worker, worker, site, redis_url)))
        workers_are_warm = partial(_all_set, [child.warm for child in self._children])
        self._children.append(
            _Child("api", partial(run_api, site, redis_url, admin_digest, listener, workers_are_warm))
        )

    def wait_until_ready(self, stop: Event) -> bool:
        """False if told to stop first."""
        while not self.ready:
            if stop.wait(0.05):
                return False
            self.tend()
        self._was_ready = True
        return True

    def tend_until(self, stop: Event) -> None:
        while not stop.wait(0.5):
            self.tend()

    def tend(self) -> None:
        """Start again whatever has died. Ingest alone may end well, when its recordings do."""
        if self._redis and not self._redis.pid:
            log.error("Redis died; starting it again")
            self._redis.start()
        for child in self._children:
            status = child.process.exitcode
            if status is None or (status == 0 and child.name == "ingest"):
                continue
            if not self._was_ready:
                raise InputError(f"the {child.name} could not start (exit status {status})")
            log.error("The %s died (exit status %d); starting it again", child.name, status)
            child.start()

    def stop(self) -> None:
        for child in self._children:
            child.process.terminate()
        deadline = time.monotonic() + STOP_WAIT_S
        for child in self._children:
            child.process.join(max(0, deadline - time.monotonic()))
            child.process.kill()
            child.process.join()


@contextmanager
def supervise(
    site: Site, redis: PrivateRedis | str, admin_digest: bytes, listener: socket.socket
) -> Iterator[Supervisor]:
    supervisor = Supervisor(None if isinstance(redis, str) else redis)
    try:
        supervisor.start(site, redis if isinstance(redis, str) else redis.url, admin_digest, listener)
        yield supervisor
    finally:
        supervisor.stop()


def _all_set(flags: list[ctypes.c_bool]) -> bool:
    return all(flag.value for flag in flags)


def _run_child(role: Role, warm: ctypes.c_bool) -> None:
    set_up_logging()
    stop = stop_on_signals()
    Thread(target=_stop_with_parent, args=(stop,), daemon=True).start()
    try:
        role(stop, partial(setattr, warm, "value", True))
    except InputError as error:
        log.error("%s", error)
        sys.exit(1)


def _stop_with_parent(stop: Event) -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        stop.set()

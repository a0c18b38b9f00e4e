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
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import resource_tracker
from threading import Event, Thread

from resight.common.errors import InputError
from resight.common.pool import cores
from resight.site import Site, parse_site
from resight_service.runtime.processes import Worker, run_api, run_worker, stop_on_signals
from resight_service.storage import StorageError, Store
from resight_service.storage.server import PrivateRedis
from resight_service.telemetry.logs import name_role, set_up_logging

log = logging.getLogger(__name__)

STOP_WAIT_S = 15
WORKERS: tuple[Worker, ...] = ("builder", "matcher")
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
        self.process = _SPAWN.Process(
            target=_run_child, args=(self.name, self._role, self.warm), name=self.name
        )
        resource_tracker.ensure_running()  # starting it would unblock the signal
        # Ctrl-C reaches the whole process group. The child holds it until it has a handler.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            self.process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])


class Supervisor:
    def __init__(self, store: Store, redis: PrivateRedis | None) -> None:
        self._store, self._redis, self._children, self._was_ready = store, redis, list[_Child](), False
        self._revision = store.processes.revision()

    @property
    def ready(self) -> bool:
        return _all_set([child.warm for child in self._children])

    def start(self, listener: socket.socket) -> None:
        site, url = self._store.site, self._store.url
        self._children += [_Child(role, partial(run_worker, role, site, url)) for role in WORKERS]
        self._staff_ingest(site)
        workers_are_warm = partial(_all_set, [child.warm for child in self._children])
        self._children.append(_Child("api", partial(run_api, site, url, listener, workers_are_warm)))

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
        """Start again whatever has died, and any ingest workers that a reloaded site needs."""
        if self._redis and not self._redis.pid:
            log.error("Redis died; starting it again")
            try:
                self._redis.start()
            except InputError as error:  # such as a full disk, which may be mended
                log.error("%s", error)
                return
        for child in self._children:
            if (status := child.process.exitcode) is None:
                continue
            if not self._was_ready:
                raise InputError(f"the {child.name} could not start (exit status {status})")
            log.error("The %s died (exit status %d); starting it again", child.name, status)
            child.start()
        with suppress(StorageError):
            if self._store.processes.revision() != self._revision and (
                file := self._store.processes.site_file()
            ):
                self._revision = file.revision
                self._staff_ingest(parse_site(file.text, file.path))

    def _staff_ingest(self, site: Site) -> None:
        streams = math.ceil(len(site.cameras_of_kind("stream")) / STREAMS_PER_WORKER)
        wanted = min(cores(), max(streams, bool(site.cameras_of_kind("recording"))))
        for _ in range(wanted - sum(child.name == "ingest" for child in self._children)):
            self._children.append(_Child("ingest", partial(run_worker, "ingest", site, self._store.url)))

    def stop(self) -> None:
        for child in self._children:
            child.process.terminate()
        deadline = time.monotonic() + STOP_WAIT_S
        for child in self._children:
            child.process.join(max(0, deadline - time.monotonic()))
            child.process.kill()
            child.process.join()


@contextmanager
def supervise(store: Store, redis: PrivateRedis | None, listener: socket.socket) -> Iterator[Supervisor]:
    """`redis` is the server behind the store, if that is ours to start again."""
    supervisor = Supervisor(store, redis)
    try:
        supervisor.start(listener)
        yield supervisor
    finally:
        supervisor.stop()


def _all_set(flags: list[ctypes.c_bool]) -> bool:
    return all(flag.value for flag in flags)


def _run_child(name: str, role: Role, warm: ctypes.c_bool) -> None:
    name_role(name)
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

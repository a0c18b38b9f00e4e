"""Runs every role on one machine, each in a process of its own, and restarts those that die."""

import ctypes
import logging
import math
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from threading import Event

from resight.common.errors import InputError
from resight.common.pool import cores
from resight.site import Site, parse_site
from resight_service.runtime.child import Child
from resight_service.runtime.processes import Worker, run_api, run_worker
from resight_service.storage import StorageError, Store
from resight_service.storage.server import PrivateRedis

log = logging.getLogger(__name__)

STOP_WAIT_S = 15  # after this, children that have not ended are killed
START_UP_CHECK_INTERVAL_S = 0.05
CHECK_INTERVAL_S = 0.5
STREAMS_PER_WORKER = 4  # until each core has an ingest worker


class Supervisor:
    """The parent of the processes of `resight serve`: the API, a builder, a matcher, ingest and outputs."""

    def __init__(self, store: Store, redis: PrivateRedis | None) -> None:
        self._store = store
        self._redis = redis
        self._children: list[Child] = []
        self._was_ready = False
        self._redis_failure: str | None = None  # why it could not be started again
        self._site_revision = store.processes.revision()

    @property
    def ready(self) -> bool:
        return _all_set(self._warm_flags())

    def start(self, listener: socket.socket) -> None:
        site = self._store.site
        self._start_worker("builder", site)
        self._start_worker("matcher", site)
        self._fit_workers_to(site)
        workers_are_warm = partial(_all_set, self._warm_flags())
        run = partial(run_api, site, self._store.url, self._store.data_dir, listener, workers_are_warm)
        self._children.append(Child("api", run))

    def wait_until_ready(self, stop: Event) -> bool:
        """Wait until every role has warmed up. Return False if `stop` is set first."""
        while not self.ready:
            if stop.wait(START_UP_CHECK_INTERVAL_S):
                return False
            self.keep_alive()
        self._was_ready = True
        return True

    def run_until(self, stop: Event) -> None:
        while not stop.wait(CHECK_INTERVAL_S):
            self.keep_alive()

    def keep_alive(self) -> None:
        """Restart whatever has died, and start or stop the workers that a reloaded site calls for."""
        if self._redis and not self._redis.pid and not self._restart_redis(self._redis):
            return
        self._restart_dead_children()
        with suppress(StorageError):
            self._follow_reloaded_site()

    def stop(self) -> None:
        _stop_children(self._children)

    def _restart_redis(self, redis: PrivateRedis) -> bool:
        """Return whether Redis has started. A full disk may have room again at the next try."""
        if not self._redis_failure:
            fault = redis.disk_fault()
            log.error("Redis died%s; starting it again", f", as {fault}" if fault else "")
        try:
            redis.start()
        except (InputError, OSError) as error:
            if not self._was_ready:
                raise
            if str(error) != self._redis_failure:
                log.error("%s. Reports are refused until it can", error)
            self._redis_failure = str(error)
            return False
        if self._redis_failure:
            log.info("Redis is running again")
        self._redis_failure = None
        return True

    def _restart_dead_children(self) -> None:
        for child in self._children:
            status = child.process.exitcode
            if status is None:
                continue
            if not self._was_ready:
                raise InputError(f"the {child.role} could not start (exit status {status})")
            log.error("The %s died (exit status %d); starting it again", child.role, status)
            child.start()

    def _follow_reloaded_site(self) -> None:
        if self._store.processes.revision() == self._site_revision:
            return
        site_file = self._store.processes.site_file()
        if site_file:
            self._site_revision = site_file.revision
            self._fit_workers_to(parse_site(site_file.text, site_file.path))

    def _fit_workers_to(self, site: Site) -> None:
        self._start_missing_ingest_workers(site)
        senders = [child for child in self._children if child.role == "outputs"]
        if site.outputs and not senders:
            self._start_worker("outputs", site)
        elif senders and not site.outputs:
            self._children = [child for child in self._children if child not in senders]
            _stop_children(senders)

    def _start_missing_ingest_workers(self, site: Site) -> None:
        running_count = sum(child.role == "ingest" for child in self._children)
        for _ in range(_ingest_workers_needed(site) - running_count):
            self._start_worker("ingest", site)

    def _start_worker(self, role: Worker, site: Site) -> None:
        run = partial(run_worker, role, site, self._store.url, self._store.data_dir)
        self._children.append(Child(role, run))

    def _warm_flags(self) -> list[ctypes.c_bool]:
        return [child.warm_flag for child in self._children]


@contextmanager
def supervise(store: Store, redis: PrivateRedis | None, listener: socket.socket) -> Iterator[Supervisor]:
    """Start every role, and stop them all on leaving. Pass `redis` if it is ours to restart."""
    supervisor = Supervisor(store, redis)
    try:
        supervisor.start(listener)
        yield supervisor
    finally:
        supervisor.stop()


def _stop_children(children: list[Child]) -> None:
    for child in children:
        child.process.terminate()
    deadline = time.monotonic() + STOP_WAIT_S
    for child in children:
        child.process.join(max(0, deadline - time.monotonic()))
        child.process.kill()
        child.process.join()


def _ingest_workers_needed(site: Site) -> int:
    for_streams = math.ceil(len(site.cameras_of_kind("stream")) / STREAMS_PER_WORKER)
    for_the_rest = 1 if site.cameras_of_kind("recording") or site.inputs else 0
    return min(cores(), max(for_streams, for_the_rest))


def _all_set(flags: list[ctypes.c_bool]) -> bool:
    return all(flag.value for flag in flags)

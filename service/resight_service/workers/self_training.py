"""Decides when a link tries to learn a model, and starts the attempt. A site runs one attempt at a time."""

import multiprocessing
import time
from contextlib import suppress
from multiprocessing.process import BaseProcess

from resight.common.times import DAY_US
from resight.site import Link
from resight_service.operations.backlog import read_backlog
from resight_service.storage import StorageError, Store
from resight_service.storage.links import LastTraining
from resight_service.workers.training_process import run_training_process

FIRST_ATTEMPT_REPORTS = 150
MAX_DOUBLINGS = 8
MAX_UNREADY_DOUBLINGS = 4  # a link that is not ready has more to gain, so it waits less
BUSY_BACKLOG = 100  # with a backlog this long, no attempt starts
CHECK_INTERVAL_S = 3.0
LEASE_NAME = "lessons"  # stored in Redis, so it must not change


def reports_needed(attempts: int, is_ready: bool, since_last_attempt_us: int) -> int:
    """Return how many new reports a link needs before it trains again. Each attempt doubles the number."""
    if since_last_attempt_us > DAY_US:
        return FIRST_ATTEMPT_REPORTS
    max_doublings = MAX_DOUBLINGS if is_ready else MAX_UNREADY_DOUBLINGS
    doublings = min(attempts, max_doublings)
    return FIRST_ATTEMPT_REPORTS * int(2**doublings)


class SelfTrainingScheduler:
    """One builder's scheduler of self-training. Builders share a lease, so only one of them trains."""

    def __init__(self, store: Store) -> None:
        self._leases = store.leases(LEASE_NAME)
        self._checked_at = time.monotonic()
        self._process: BaseProcess | None = None

    def poll(self, store: Store) -> None:
        """Renew the lease while an attempt is running. Otherwise, start an attempt if a link is due."""
        if self._process and self._process.is_alive():
            self._renew_lease()
        elif time.monotonic() - self._checked_at > CHECK_INTERVAL_S:
            self._checked_at = time.monotonic()
            link = _most_overdue_link(store)
            if link and not _is_busy(store) and self._renew_lease():
                self._start_attempt(store, link)

    def close(self) -> None:
        """Kill any running attempt, and give up the lease."""
        if self._process:
            self._process.kill()
            self._process.join()
            with suppress(StorageError):
                self._leases.leave()

    def _renew_lease(self) -> bool:
        """Take or keep the lease, and return whether this builder has it."""
        return bool(self._leases.renew([LEASE_NAME], evenly=False))

    def _start_attempt(self, store: Store, link: Link) -> None:
        # Count the attempt first, so that one which crashes is not started over and over.
        previous = store.links.last_trainings()[link.key]
        newest_us = store.reports.newest_us(decided=True).get(link.to_camera, 0)
        store.links.put_training(link, LastTraining(time_us=newest_us, attempts=previous.attempts + 1))
        self._process = multiprocessing.get_context("spawn").Process(
            target=run_training_process, args=(store.url, store.data_dir, store.site, link)
        )
        self._process.start()


def _most_overdue_link(store: Store) -> Link | None:
    """Of the links with enough new reports, return the one whose last attempt is longest ago."""
    links = [link for link in store.site.links if link.self_trains]
    if not links:
        return None
    last_trainings = store.links.last_trainings()
    histories = store.links.link_versions().histories
    newest_us = store.reports.newest_us(decided=True)
    count_starts = {link.key: (link.to_camera, last_trainings[link.key].time_us + 1) for link in links}
    new_report_counts = store.reports.fresh_counts(count_starts.values())

    for link in sorted(links, key=lambda link: last_trainings[link.key].time_us):
        history = histories[link.key]
        if history.model_pinned:
            continue
        last_training = last_trainings[link.key]
        needed = reports_needed(
            attempts=last_training.attempts,
            is_ready=history.timings[-1].state == "ready",
            since_last_attempt_us=newest_us.get(link.to_camera, 0) - last_training.time_us,
        )
        if new_report_counts[count_starts[link.key]] >= needed:
            return link
    return None


def _is_busy(store: Store) -> bool:
    backlog = read_backlog(store.site, store.cameras, store.links, store.progress)
    return backlog.total >= BUSY_BACKLOG

"""The mover: a builder's thread that moves data from Redis to the blob store, and looks after it there."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from threading import Event

from resight_service.operations.site_operations import Operations
from resight_service.storage import StorageError
from resight_service.storage.blobs import BlobStoreError
from resight_service.storage.storage_health import Health

log = logging.getLogger(__name__)

POOL = "mover"
INTERVAL_S = 1.0  # between rounds with nothing to do, and between renewals of the lease
WAIT_AFTER_FAILURE_S = 3.0

Step = Callable[[], bool]  # does a little work, and says whether there may be more


def steps(operations: Operations) -> list[Step]:
    """Return the steps of a round. Each is safe to interrupt, and safe beside a mover that lost its lease."""
    assert operations.moving
    store = operations.store
    return [*operations.moving.steps, lambda: store.history.write_files(store.arrivals.now_ms())]


def move_once(operations: Operations) -> tuple[bool, Health]:
    """Make one round, and return whether there may be more to do, and how it went.

    A step that fails does not stop the next, as deleting may be what a full store needs.
    """
    assert operations.store.blobs
    has_more = False
    health = Health("ok")
    try:
        operations.store.blobs.check()
    except BlobStoreError as error:
        return False, Health("failing", str(error))
    for step in steps(operations):
        try:
            has_more |= step()
        except BlobStoreError as error:
            health = Health("failing", str(error))
        except StorageError:
            raise
        except Exception:
            log.exception("The mover failed, and will try again")
            health = Health("failing", "the mover failed; a builder's log has the cause")
    return has_more, health


def run_mover(current_operations: Callable[[], Operations], stop: Event) -> None:
    """Move data until `stop` is set. Of all the builders, the one that holds the lease does it."""
    mover = _Mover(current_operations)
    with ThreadPoolExecutor(max_workers=1) as pool:
        while not stop.is_set():
            if mover.is_due() and mover.renew_lease():
                mover.follow(pool.submit(move_once, current_operations()))
            else:
                stop.wait(INTERVAL_S)
    mover.leave()


class _Mover:
    """One builder's lease on the moving, and what its last round found."""

    def __init__(self, current_operations: Callable[[], Operations]) -> None:
        self._current_operations = current_operations
        self._leases = current_operations().store.leases(POOL)
        self._health = Health("unknown")
        self._next_round_s = 0.0

    def is_due(self) -> bool:
        return bool(self._current_operations().store.blobs) and time.monotonic() >= self._next_round_s

    def renew_lease(self) -> bool:
        try:
            return bool(self._leases.renew([POOL], evenly=False))
        except StorageError:  # the builder's main thread logs the outage
            return False

    def follow(self, running_round: Future[tuple[bool, Health]]) -> None:
        """Keep the lease until the round ends, and then note how it went."""
        while wait([running_round], INTERVAL_S).not_done:
            if self.renew_lease():
                self._publish_health()
        try:
            has_more, health = running_round.result()
        except StorageError:
            self._next_round_s = time.monotonic() + INTERVAL_S
            return
        if health.error and not self._health.error:
            log.warning("Data stays in Redis for now: %s", health.error)
        elif self._health.error and not health.error:
            log.info("The storage works again")
        self._health = health
        self._publish_health()
        if not has_more:
            self._next_round_s = time.monotonic() + (WAIT_AFTER_FAILURE_S if health.error else INTERVAL_S)

    def leave(self) -> None:
        with suppress(StorageError):
            self._leases.leave()

    def _publish_health(self) -> None:
        with suppress(StorageError):
            self._current_operations().store.storage_health.put(self._health)

"""Does the builder's background work: checking clocks, deletions, expiry, and starting self-training."""

import logging
import time
from collections.abc import Callable
from contextlib import closing, suppress
from threading import Event

from resight_service.operations.site_operations import Operations
from resight_service.storage import StorageError
from resight_service.storage.blobs import BlobStoreError
from resight_service.workers.self_training import SelfTrainingScheduler

log = logging.getLogger(__name__)

SWEEP_INTERVAL_S = 0.5
TIDY_INTERVAL_S = 600.0
CLOCKS_INTERVAL_S = 2.0
WAIT_AFTER_FAILURE_S = 30


def run_upkeep(current_operations: Callable[[], Operations], stop: Event) -> None:
    """Do the upkeep until `stop` is set. Any number of builders may do it at once."""
    tidied_at = time.monotonic()
    clocks_checked_at = tidied_at
    with closing(SelfTrainingScheduler(current_operations().store)) as scheduler:
        while not stop.wait(SWEEP_INTERVAL_S):
            try:
                operations = current_operations()
                store = operations.store
                if time.monotonic() - clocks_checked_at > CLOCKS_INTERVAL_S:
                    clocks_checked_at = time.monotonic()
                    with suppress(BlobStoreError):
                        operations.clock_checks.check()
                with suppress(BlobStoreError):  # the requests wait for it, but expiry must not
                    operations.erasure.finish_requests(stop)
                while operations.retention.sweep() and not stop.is_set():
                    scheduler.poll(store)  # so that its lease does not run out during a long sweep
                if time.monotonic() - tidied_at > min(TIDY_INTERVAL_S, store.site.retention.reports_s):
                    tidied_at = time.monotonic()
                    operations.retention.tidy()
                scheduler.poll(store)
            except StorageError:
                continue  # the builder's main thread logs the outage
            except Exception:
                log.exception("Upkeep failed, and will be tried again")
                stop.wait(WAIT_AFTER_FAILURE_S)

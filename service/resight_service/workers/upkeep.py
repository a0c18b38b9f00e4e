"""The builder's other work: expiry, deletions, and starting the links' lessons."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from threading import Event

from resight_service.operations.site_operations import Operations
from resight_service.storage import StorageError
from resight_service.workers.self_training import SelfTrainingScheduler

log = logging.getLogger(__name__)

SWEEP_S, TIDY_S = 0.5, 600.0


def keep_up(current: Callable[[], Operations], stop: Event) -> None:
    """Any number of builders may do this at once."""
    tidied_at = time.monotonic()
    with closing(SelfTrainingScheduler(current().store)) as tutor:
        while not stop.wait(SWEEP_S):
            try:
                operations = current()
                store = operations.store
                operations.erasure.carry_on(stop)
                while operations.retention.sweep() and not stop.is_set():
                    tutor.tend(store)
                if time.monotonic() - tidied_at > min(TIDY_S, store.site.retention.reports_s):
                    tidied_at = time.monotonic()
                    operations.retention.tidy()
                tutor.tend(store)
            except StorageError:
                continue  # the builder itself says so
            except Exception:
                log.exception("Upkeep failed, and will be tried again")
                stop.wait(30)

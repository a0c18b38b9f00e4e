"""The builder's other work: expiry, deletions, and starting the links' lessons."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from threading import Event

from resight_service.storage import StorageError, Store
from resight_service.workers.self_training import SelfTrainingScheduler

log = logging.getLogger(__name__)

SWEEP_S, TIDY_S = 0.5, 600.0


def keep_up(current: Callable[[], Store], stop: Event) -> None:
    """Any number of builders may do this at once."""
    tidied_at = time.monotonic()
    with closing(SelfTrainingScheduler(current())) as tutor:
        while not stop.wait(SWEEP_S):
            try:
                store = current()
                store.erasure.carry_on(stop)
                while store.retention.sweep() and not stop.is_set():
                    tutor.tend(store)
                if time.monotonic() - tidied_at > min(TIDY_S, store.site.retention.reports_s):
                    tidied_at = time.monotonic()
                    store.retention.tidy()
                tutor.tend(store)
            except StorageError:
                continue  # the builder itself says so
            except Exception:
                log.exception("Upkeep failed, and will be tried again")
                stop.wait(30)

"""Waiting out a Redis outage."""

import logging
from collections.abc import Callable
from threading import Event

from resight_service.storage import StorageError
from resight_service.telemetry import metrics

log = logging.getLogger(__name__)

RETRY_S = 1.0


def until_stored(action: Callable[[], object], stop: Event) -> bool:
    """Repeat an action for as long as Redis fails it. Return True once it works, or False if stopped."""
    has_warned = False
    while True:
        try:
            action()
        except StorageError as error:
            if not has_warned:
                log.warning("Waiting for Redis: %s", error)
                metrics.REDIS_OUTAGES.inc()
            has_warned = True
            if stop.wait(RETRY_S):
                return False
        else:
            return True

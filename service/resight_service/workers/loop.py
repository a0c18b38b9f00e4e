"""The loop that builders and matchers share."""

import logging
from collections.abc import Callable, Sequence
from threading import Event

from resight_service.operations.retry import until_stored
from resight_service.storage import StorageError
from resight_service.storage.queues import Entry, Queue
from resight_service.telemetry import metrics

log = logging.getLogger(__name__)

BATCH = 32  # raising it saves round trips under load, and delays the first decision of a batch

Handler = Callable[[Sequence[Entry]], None]  # finishes its entries, and can safely run twice


def work_once(queue: Queue, handle: Handler, stop: Event) -> int:
    """Handle one batch, and return its size."""
    if entries := queue.take(BATCH):
        with metrics.BATCH_SECONDS.time():
            until_stored(lambda: _isolating_faults(queue, handle, entries), stop)
        metrics.HANDLED.inc(len(entries))
    return len(entries)


def _isolating_faults(queue: Queue, handle: Handler, entries: Sequence[Entry]) -> None:
    """An entry that cannot be handled goes to the dead letters, and holds up no other."""
    try:
        handle(entries)
    except StorageError:
        raise
    except Exception as error:
        if len(entries) == 1:
            log.exception("Gave up on report %r", entries[0].report_id)
            queue.give_up(entries[0], repr(error))
        else:
            for entry in entries:
                _isolating_faults(queue, handle, [entry])

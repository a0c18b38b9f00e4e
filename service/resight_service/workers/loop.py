"""Takes a batch of entries from a queue and handles it, for builders and matchers alike."""

import logging
from collections.abc import Callable, Sequence
from threading import Event

from resight_service.operations.retry import until_stored
from resight_service.storage import StorageError
from resight_service.storage.blobs import BlobStoreError
from resight_service.storage.queues import Entry, Queue
from resight_service.telemetry import metrics

log = logging.getLogger(__name__)

BATCH_SIZE = 64  # raising it saves round trips under load, and delays the first decision of a batch

# A handler must mark its entries as finished, and must be safe to run twice on the same entries.
Handler = Callable[[Sequence[Entry]], None]


def work_once(queue: Queue, handle: Handler, stop: Event) -> int:
    """Handle one batch, and return its size."""
    entries = queue.take(BATCH_SIZE)
    if entries:
        with metrics.BATCH_SECONDS.time():
            until_stored(lambda: _handle_or_give_up(queue, handle, entries), stop)
        metrics.HANDLED.inc(len(entries))
    return len(entries)


def _handle_or_give_up(queue: Queue, handle: Handler, entries: Sequence[Entry]) -> None:
    """Handle the entries. If that fails, try each alone.

    One that needs the blob store while it is down is deferred. Any other that fails becomes a dead letter.
    """
    try:
        handle(entries)
    except Exception as error:
        needs_blobs = isinstance(error, BlobStoreError)
        if isinstance(error, StorageError) and not needs_blobs:
            raise
        if len(entries) > 1:
            for entry in entries:
                _handle_or_give_up(queue, handle, [entry])
        elif needs_blobs:
            queue.defer(entries[0])
        else:
            log.exception("Gave up on report %r", entries[0].report_id)
            queue.give_up(entries[0], repr(error))

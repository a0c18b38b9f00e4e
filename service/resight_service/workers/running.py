"""Runs a builder or a matcher until it is told to stop."""

import gc
import time
from collections.abc import Callable, Sequence
from threading import Event, Thread

from resight_service.operations.reloading import Reloading
from resight_service.operations.retry import until_stored
from resight_service.storage import Store
from resight_service.storage.queues import Entry
from resight_service.workers.builder import Builder
from resight_service.workers.loop import BATCH_SIZE, work_once
from resight_service.workers.matcher import Matcher
from resight_service.workers.mover import run_mover
from resight_service.workers.upkeep import run_upkeep
from resight_service.workers.watchlist import run_calibration

MIN_BATCH_INTERVAL_S = 0.025  # so that reports which come one at a time still share their round trips
# Scoring makes thousands of pairs at a time, which hold no cycles. By default Python would search for
# cycles after every 700.
OBJECTS_PER_COLLECTION = 30_000


def run_builder(store: Store, stop: Event, on_ready: Callable[[], None]) -> None:
    builder = Reloading(store, "builder", Builder)
    threads = [
        Thread(target=run_upkeep, args=(lambda: builder.value.operations, stop)),
        Thread(target=run_mover, args=(lambda: builder.value.operations, stop)),
        Thread(target=run_calibration, args=(lambda: builder.store, stop)),
    ]
    for thread in threads:
        thread.start()
    try:
        _work_until_stopped(builder, stop, on_ready)
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def run_matcher(store: Store, stop: Event, on_ready: Callable[[], None]) -> None:
    _work_until_stopped(Reloading(store, "matcher", Matcher), stop, on_ready)


def _work_until_stopped(
    worker: Reloading[Builder] | Reloading[Matcher], stop: Event, on_ready: Callable[[], None]
) -> None:
    def handle(entries: Sequence[Entry]) -> None:
        # Check for a new site only now, so that ours is never older than the one that accepted the entries.
        worker.current().handle(entries)

    def step() -> None:
        next_batch_at = time.monotonic() + MIN_BATCH_INTERVAL_S
        handled_count = work_once(worker.value.queue, handle, stop)
        if handled_count == 0:
            worker.current().when_idle()
        elif handled_count < BATCH_SIZE:
            time.sleep(max(0, next_batch_at - time.monotonic()))

    gc.set_threshold(OBJECTS_PER_COLLECTION)
    until_stored(worker.current, stop)
    on_ready()
    while not stop.is_set():
        until_stored(step, stop)
    worker.leave()

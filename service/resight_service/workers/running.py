"""A builder's or a matcher's whole life."""

import time
from collections.abc import Callable
from threading import Event, Thread

from resight_service.operations.reloading import Reloading
from resight_service.operations.retry import until_stored
from resight_service.storage import Store
from resight_service.workers.builder import Builder
from resight_service.workers.loop import BATCH, work_once
from resight_service.workers.matcher import Matcher
from resight_service.workers.upkeep import keep_up

MIN_TURN_S = 0.025  # so that reports which come one at a time still share their round trips


def run_builder(store: Store, stop: Event, warm: Callable[[], None]) -> None:
    builder = Reloading(store, "builder", Builder)
    upkeep = Thread(target=keep_up, args=(lambda: builder.made.operations, stop))
    upkeep.start()
    try:
        _work(builder, stop, warm)
    finally:
        stop.set()
        upkeep.join()


def run_matcher(store: Store, stop: Event, warm: Callable[[], None]) -> None:
    _work(Reloading(store, "matcher", Matcher), stop, warm)


def _work(worker: Reloading[Builder] | Reloading[Matcher], stop: Event, warm: Callable[[], None]) -> None:
    """The site is looked at after entries are taken, so it is never older than that which accepted them."""

    def turn() -> None:
        began = time.monotonic()
        handled = work_once(worker.made.queue, lambda entries: worker.current().handle(entries), stop)
        if not handled:
            worker.current().when_idle()
        elif handled < BATCH:
            time.sleep(max(0, began + MIN_TURN_S - time.monotonic()))

    until_stored(worker.current, stop)
    warm()
    while not stop.is_set():
        until_stored(turn, stop)
    worker.leave()

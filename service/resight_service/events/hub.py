"""Sharing one reader of the event log among all of a process's subscribers."""

import asyncio
from bisect import bisect_right
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from resight_service.storage import StorageError
from resight_service.storage.events import Event, Events, Gap
from resight_service.storage.records import Deletion

MAX_CACHED_EVENTS = 2000  # a subscriber that is further behind reads Redis for itself
RETRY_S = 0.5
READ_PAUSE_S = 0.002  # lets the subscribers send, before the reader's thread competes with them again


@dataclass
class CachedEvent:
    """An event with its JSON, which the first subscriber that sends it makes for all the others."""

    event: Event
    json: str = ""
    signing_step: int | None = None  # of the crop URLs in `json`


def number_after(item: CachedEvent | Gap) -> int:
    """Return the event number that a subscriber has reached once it has passed this item."""
    return item.resumed if isinstance(item, Gap) else item.event.number


class Hub:
    """A cache of the newest events, which one task fills while there are subscribers.

    Each subscriber keeps its own position, so a slow one holds up no other.
    """

    def __init__(self, events: Events) -> None:
        self.subscribers = 0
        self._events = events
        self._cache: list[CachedEvent] = []
        self._cached_after: int | None = None  # the cache holds every event after this number
        self._epoch = 0  # rises when the events' numbers start again, as after Redis has lost its data
        self._cache_changed = asyncio.Event()
        self._reader: asyncio.Task[None] | None = None

    async def follow(self, after: int, quiet_s: float) -> AsyncGenerator[Sequence[CachedEvent | Gap]]:
        """Yield the events after a number, in batches. After `quiet_s` with none, yield an empty batch."""
        self.subscribers += 1
        if self._reader is None or self._reader.done():
            self._reader = asyncio.create_task(self._fill_cache())
        try:
            # Only Redis can tell whether `after` is still valid, so each epoch begins with a read from it.
            checked_epoch = None
            while True:
                cache_changed = self._cache_changed
                epoch = self._epoch
                batch: Sequence[CachedEvent | Gap] = []
                if checked_epoch == epoch and not self._is_behind_cache(after):
                    batch = self._read_cache(after)
                else:
                    with suppress(StorageError):
                        batch = await self._read_redis(after)
                        checked_epoch = epoch

                if batch:
                    after = number_after(batch[-1])
                    yield batch
                    await asyncio.sleep(0)  # Give the other subscribers a turn.
                    continue
                try:
                    async with asyncio.timeout(quiet_s):
                        await cache_changed.wait()
                except TimeoutError:
                    yield []
        finally:
            self.subscribers -= 1

    def _is_behind_cache(self, after: int) -> bool:
        return self._cached_after is not None and after < self._cached_after

    def _read_cache(self, after: int) -> list[CachedEvent]:
        start = bisect_right(self._cache, after, key=number_after)
        return self._cache[start:]

    async def _read_redis(self, after: int) -> list[CachedEvent | Gap]:
        items = await asyncio.to_thread(self._events.after, after)
        return [item if isinstance(item, Gap) else CachedEvent(item) for item in items]

    async def _fill_cache(self) -> None:
        last_number = None
        try:
            while self.subscribers:
                try:
                    if last_number is None:
                        last_number = await asyncio.to_thread(self._events.last_number)
                        self._cached_after = last_number
                        self._wake_subscribers()
                    elif items := await asyncio.to_thread(self._events.wait_after, last_number):
                        last_number = self._add_to_cache(items, last_number)
                        self._wake_subscribers()
                        await asyncio.sleep(READ_PAUSE_S)
                except StorageError:
                    await asyncio.sleep(RETRY_S)
        finally:
            self._clear_cache(cached_after=None)

    def _add_to_cache(self, items: Sequence[Event | Gap], last_number: int) -> int:
        """Add what was read after `last_number`, and return the number to read after next."""
        for item in items:
            if isinstance(item, Gap):
                if item.resumed < last_number:
                    self._epoch += 1
                last_number = item.resumed
                self._clear_cache(cached_after=last_number)
                continue
            if isinstance(item.change, Deletion):  # The cached events may name the deleted reports.
                self._clear_cache(cached_after=last_number)
            self._cache.append(CachedEvent(item))
            last_number = item.number

        excess = len(self._cache) - MAX_CACHED_EVENTS
        if excess > 0:
            self._cached_after = self._cache[excess - 1].event.number
            self._cache = self._cache[excess:]
        return last_number

    def _clear_cache(self, cached_after: int | None) -> None:
        self._cache = []
        self._cached_after = cached_after

    def _wake_subscribers(self) -> None:
        self._cache_changed.set()
        self._cache_changed = asyncio.Event()

"""One Redis reader for all of a process's subscribers. Each has its own place, and waits for no other."""

import asyncio
from bisect import bisect_right
from collections.abc import AsyncGenerator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from resight_service.storage import StorageError
from resight_service.storage.events import Event, Events, Gap
from resight_service.storage.records import Deletion

RECENT = 2000  # events in memory. A subscriber that is further behind reads Redis for itself.
RETRY_S = 0.5
MIN_TURN_S = 0.002  # in which the subscribers send, before a thread competes with them again


@dataclass
class Shared:
    """An event, and the text that the first subscriber to send it has made for the rest."""

    event: Event
    texts: dict[int, str] = field(default_factory=dict)  # by signing step


class Hub:
    def __init__(self, events: Events) -> None:
        self._events, self.subscribers = events, 0
        self._recent: list[Shared] = []
        self._start: int | None = None  # `_recent` holds every event after this number
        self._restarts = 0  # of the numbering
        self._news = asyncio.Event()
        self._reader: asyncio.Task[None] | None = None

    async def follow(self, after: int, quiet_s: float) -> AsyncGenerator[Sequence[Shared | Gap]]:
        """The events in order, some at a time. After `quiet_s` with none, it gives an empty list."""
        self.subscribers += 1
        if not self._reader or self._reader.done():
            self._reader = asyncio.create_task(self._read())
        try:
            restarts = None  # Redis is asked first, as only it can tell if `after` is still good
            while True:
                news, batch = self._news, list[Shared | Gap]()
                if restarts != self._restarts or (self._start is not None and after < self._start):
                    with suppress(StorageError):
                        before, stored = self._restarts, await asyncio.to_thread(self._events.after, after)
                        restarts, batch = (
                            before,
                            [one if isinstance(one, Gap) else Shared(one) for one in stored],
                        )
                else:
                    batch += self._recent[
                        bisect_right(self._recent, after, key=lambda one: one.event.number) :
                    ]
                if batch:
                    after = batch[-1].resumed if isinstance(batch[-1], Gap) else batch[-1].event.number
                    yield batch
                    await asyncio.sleep(0)
                    continue
                try:
                    async with asyncio.timeout(quiet_s):
                        await news.wait()
                except TimeoutError:
                    yield []
        finally:
            self.subscribers -= 1

    async def _read(self) -> None:
        try:
            last = None
            while self.subscribers:
                try:
                    if last is None:
                        last = self._start = await asyncio.to_thread(self._events.last_number)
                        self._announce()
                    elif read := await asyncio.to_thread(self._events.wait_after, last):
                        last = self._take(read, last)
                        await asyncio.sleep(MIN_TURN_S)
                except StorageError:
                    await asyncio.sleep(RETRY_S)
        finally:
            self._recent, self._start = [], None

    def _take(self, read: Sequence[Event | Gap], last: int) -> int:
        for one in read:
            if isinstance(one, Gap):
                self._restarts += one.resumed < last
                self._recent, self._start, last = [], one.resumed, one.resumed
                continue
            if isinstance(one.change, Deletion):  # what is in memory may name the report
                self._recent, self._start = [], last
            self._recent.append(Shared(one))
            last = one.number
        if len(self._recent) > RECENT:
            self._start, self._recent = self._recent[-RECENT - 1].event.number, self._recent[-RECENT:]
        self._announce()
        return last

    def _announce(self) -> None:
        news, self._news = self._news, asyncio.Event()
        news.set()

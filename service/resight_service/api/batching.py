"""Running one blocking job for many requests at once."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from fastapi.concurrency import run_in_threadpool

MIN_BATCH_INTERVAL_S = 0.012  # under load, so that the next batch has time to fill

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """A queue that hands its items to a job in batches. The job returns one result for each item.

    Items that arrive while the job runs form the next batch, so that they share one write to disk.
    """

    def __init__(self, job: Callable[[list[Item]], Sequence[Result]]) -> None:
        self._job = job
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []
        self._task: asyncio.Task[None] | None = None

    async def submit(self, item: Item) -> Result:
        """Add an item to the next batch, and wait for its result."""
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((item, future))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run_until_empty())
        return await future

    async def _run_until_empty(self) -> None:
        while self._waiting:
            batch = self._waiting
            self._waiting = []
            interval = asyncio.create_task(asyncio.sleep(MIN_BATCH_INTERVAL_S))
            await self._run_batch(batch)
            # A single caller that waits for each answer gains nothing from a pause.
            is_busy = len(batch) > 1 or bool(self._waiting)
            if is_busy:
                await interval
            interval.cancel()

    async def _run_batch(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        items = [item for item, _ in batch]
        futures = [future for _, future in batch]
        try:
            results = await run_in_threadpool(self._job, items)
            for future, result in zip(futures, results, strict=True):
                if not future.done():  # Its request may have been cancelled.
                    future.set_result(result)
        except Exception as error:
            for future in futures:
                if not future.done():
                    future.set_exception(error)

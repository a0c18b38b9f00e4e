"""Doing one job for many requests at once."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from fastapi.concurrency import run_in_threadpool

MIN_TURN_S = 0.012

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """Items that come while the job runs are given to it together next time, and share one write to disk."""

    def __init__(self, job: Callable[[list[Item]], Sequence[Result]]) -> None:
        self._job, self._waiting = job, list[tuple[Item, asyncio.Future[Result]]]()
        self._running: asyncio.Task[None] | None = None

    async def submit(self, item: Item) -> Result:
        self._waiting.append((item, future := asyncio.get_running_loop().create_future()))
        if not self._running or self._running.done():
            self._running = asyncio.create_task(self._run())
        result: Result = await future
        return result

    async def _run(self) -> None:
        while taken := self._waiting:
            self._waiting, turn = [], asyncio.create_task(asyncio.sleep(MIN_TURN_S))
            try:
                results = await run_in_threadpool(self._job, [item for item, _ in taken])
                for (_, future), result in zip(taken, results, strict=True):
                    if not future.done():
                        future.set_result(result)
            except Exception as error:
                for future in (future for _, future in taken if not future.done()):
                    future.set_exception(error)
            if len(taken) > 1 or self._waiting:  # a lone caller, who waits for each answer, is never held up
                await turn
            turn.cancel()

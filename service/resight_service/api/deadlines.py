"""Asking Redis with a deadline, for the route that must answer while Redis hangs."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

# The routes' own threads may all be waiting for Redis.
_threads = ThreadPoolExecutor(max_workers=8, thread_name_prefix="deadline")


async def call_within(seconds: float, function: Callable[[], Result]) -> Result:
    """Call a function in a thread, and raise TimeoutError if it takes longer. The thread then runs on."""
    return await asyncio.wait_for(asyncio.wrap_future(_threads.submit(function)), seconds)

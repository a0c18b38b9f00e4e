"""The memory that the statistics may use in one API process, shared among the queries under way."""

from collections.abc import AsyncIterator
from threading import Condition
from typing import Annotated

from fastapi import Depends, HTTPException
from starlette.requests import HTTPConnection

from resight.common.errors import InputError
from resight_service.api.context import service_of

MB = 1_000_000
# What a query needs at its peak. `benchmarks/history.py --limits` checks these.
REPORT_BYTES = 100
REPORT_WITH_ID_BYTES = 600
LEAST_SHARE = 0.1  # that a query takes, for reading a file and for its answer
WAIT_S = 30.0


class QueryMemory:
    """The bytes that the queries under way have reserved."""

    def __init__(self) -> None:
        self.reserved_bytes = 0
        self.changed = Condition()


class Reservation:
    """One query's part of the memory."""

    def __init__(self, memory: QueryMemory, limit_mb: float) -> None:
        self._memory = memory
        self._limit_mb = limit_mb
        self._limit_bytes = round(limit_mb * MB)
        self._held_bytes = 0
        self._used_bytes = 0

    def room_for(self, bytes_each: int) -> int:
        """Return how many things of this size the query could still take, if it ran alone."""
        return (self._limit_bytes - self._used_bytes) // bytes_each

    def take(self, count: int, bytes_each: int, things: str, advice: str) -> None:
        """Reserve memory for some things, waiting for other queries if need be. Too many are refused."""
        if count > self.room_for(bytes_each):
            raise InputError(
                f"that query needs over {self.room_for(bytes_each):,} {things}, which is all that fits in "
                f"the site's query_memory_mb of {self._limit_mb:g}: {advice}, or raise that setting",
                "period_too_long",
            )
        self._used_bytes += count * bytes_each
        needed_bytes = max(self._used_bytes, round(LEAST_SHARE * self._limit_bytes))
        if needed_bytes <= self._held_bytes:
            return
        memory = self._memory
        with memory.changed:
            self.release()  # so that two queries which both need more do not wait for each other
            if not memory.changed.wait_for(
                lambda: memory.reserved_bytes + needed_bytes <= self._limit_bytes, WAIT_S
            ):
                raise HTTPException(
                    503, "other queries are using the memory; try again", {"Retry-After": "5"}
                )
            memory.reserved_bytes += needed_bytes
            self._held_bytes = needed_bytes

    def give_back(self, count: int, bytes_each: int) -> None:
        """Let this query use some of its memory again."""
        self._used_bytes -= count * bytes_each

    def release(self) -> None:
        with self._memory.changed:
            self._memory.reserved_bytes -= self._held_bytes
            self._held_bytes = 0
            self._memory.changed.notify_all()


async def _reservation(connection: HTTPConnection) -> AsyncIterator[Reservation]:
    reservation = Reservation(
        connection.app.state.query_memory, service_of(connection).store.site.query_memory_mb
    )
    try:
        yield reservation
    finally:
        reservation.release()


# It ends with the route's function, so a slow download holds up no other query.
Memory = Annotated[Reservation, Depends(_reservation, scope="function")]

"""A stream of report ids that a group of workers shares. Every entry is handled at least once."""

import os
import socket
from collections.abc import Sequence
from typing import NamedTuple

import redis

from resight_service.storage.connection import Client

GROUP = "workers"
WAIT_MS = 250  # how long a read blocks, and so how soon an idle worker can stop
RECLAIM_AFTER_MS = 10_000
MAX_DELIVERIES = 10  # an entry that has outlived this many workers is taken to be what kills them


class Entry(NamedTuple):
    id: bytes
    report_id: str


class Queue:
    """Finished entries are deleted, never trimmed, so the stream's length is its backlog."""

    def __init__(self, client: Client, stream: str, dead_letters: str, following: str | None = None) -> None:
        self._client, self._stream, self._dead_letters, self._following = (
            client,
            stream,
            dead_letters,
            following,
        )
        self._consumer = f"{socket.gethostname()}-{os.getpid()}"

    def take(self, count: int) -> list[Entry]:
        """An entry that a dead worker left, or else new ones."""
        try:
            return self._reclaim() or self._read(count)
        except redis.ResponseError as error:
            if not str(error).startswith(("NOGROUP", "UNBLOCKED")):
                raise
        try:  # the first start, or Redis has come back empty
            self._client.xgroup_create(self._stream, GROUP, id="0", mkstream=True)
        except redis.ResponseError as error:
            if not str(error).startswith("BUSYGROUP"):
                raise
        return self._read(count)

    def pass_on(self, entries: Sequence[Entry]) -> None:
        transaction = self._client.pipeline()
        for entry in entries:
            transaction.xadd(self._following, {"report": entry.report_id})
        self.finish(transaction, entries)
        transaction.execute()

    def give_up(self, entry: Entry, reason: str) -> None:
        transaction = self._client.pipeline()
        transaction.xadd(
            self._dead_letters, {"report": entry.report_id, "stream": self._stream, "reason": reason}
        )
        self.finish(transaction, [entry])
        transaction.execute()

    def finish(self, transaction: Client, entries: Sequence[Entry]) -> None:
        ids = [entry.id for entry in entries]
        transaction.xack(self._stream, GROUP, *ids).xdel(self._stream, *ids)

    def _read(self, count: int) -> list[Entry]:
        streams = self._client.xreadgroup(GROUP, self._consumer, {self._stream: ">"}, count, WAIT_MS)
        return [
            Entry(entry_id, fields[b"report"].decode()) for _, read in streams for entry_id, fields in read
        ]

    def _reclaim(self) -> list[Entry]:
        """One at a time, so that an entry which crashes workers takes no others with it."""
        for stale in self._client.xpending_range(self._stream, GROUP, "-", "+", 1, idle=RECLAIM_AFTER_MS):
            claimed = self._client.xclaim(
                self._stream, GROUP, self._consumer, RECLAIM_AFTER_MS, [stale["message_id"]]
            )
            for entry_id, fields in claimed:
                entry = Entry(entry_id, fields[b"report"].decode())
                if stale["times_delivered"] < MAX_DELIVERIES:
                    return [entry]
                self.give_up(entry, f"{MAX_DELIVERIES} workers took it up and none finished")
        return []

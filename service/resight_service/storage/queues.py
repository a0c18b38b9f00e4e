"""Streams of report ids that a group of workers shares. Every entry is handled at least once."""

import os
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import redis

from resight_service.storage.client import Client, Transaction, pipeline_of

GROUP = "workers"
WAIT_MS = 250  # how long a read blocks, and so how soon an idle worker can stop
RECLAIM_AFTER_MS = 10_000
MAX_DELIVERIES = 10  # an entry that has outlived this many workers is taken to be what kills them
GONE_AFTER_MS = 3_600_000


class Entry(NamedTuple):
    id: bytes
    report_id: str
    stream: str


class Queue:
    """Finished entries are deleted, never trimmed, so a stream's length is its backlog."""

    def __init__(
        self, client: Client, streams: Sequence[str], dead_letters: str, following: str | None = None
    ) -> None:
        """Of the streams, the first that has entries is served."""
        self._client, self._streams = client, streams
        self._dead_letters, self._following = dead_letters, following
        self._consumer = f"{socket.gethostname()}-{os.getpid()}"
        self._none_left_at = -float("inf")

    def take(self, count: int) -> list[Entry]:
        """An entry that a dead worker left, or else new ones."""
        try:
            return self._reclaim() or self._read(count)
        except redis.ResponseError as error:
            if not str(error).startswith(("NOGROUP", "UNBLOCKED")):
                raise
        for stream in self._streams:  # the first start, or Redis has come back empty
            try:
                self._client.xgroup_create(stream, GROUP, id="0", mkstream=True)
            except redis.ResponseError as error:
                if not str(error).startswith("BUSYGROUP"):
                    raise
        return self._read(count)

    def pass_on(self, transaction: Transaction, entries: Sequence[Entry]) -> None:
        pipeline = pipeline_of(transaction)
        for entry in entries:
            pipeline.xadd(self._following, {"report": entry.report_id})
        self.finish(transaction, entries)

    def give_up(self, entry: Entry, reason: str) -> None:
        transaction = self._client.pipeline()
        transaction.xadd(
            self._dead_letters, {"report": entry.report_id, "stream": entry.stream, "reason": reason}
        )
        self.finish(Transaction(transaction), [entry])
        transaction.execute()

    def finish(self, transaction: Transaction, entries: Sequence[Entry]) -> None:
        pipeline = pipeline_of(transaction)
        for stream in {entry.stream for entry in entries}:
            ids = [entry.id for entry in entries if entry.stream == stream]
            pipeline.xack(stream, GROUP, *ids).xdel(stream, *ids)

    def forget_gone_workers(self) -> None:
        """Redis remembers every process that has ever read. One that holds entries must stay."""
        for stream in self._streams:
            with suppress(redis.ResponseError):  # there is no group yet
                self._client.eval(_FORGET, 1, stream, GROUP, GONE_AFTER_MS)

    def _read(self, count: int) -> list[Entry]:
        for stream in self._streams:
            wait_ms = WAIT_MS if stream == self._streams[-1] else None
            for _, read in self._client.xreadgroup(GROUP, self._consumer, {stream: ">"}, count, wait_ms):
                return [Entry(entry_id, fields[b"report"].decode(), stream) for entry_id, fields in read]
        return []

    def _reclaim(self) -> list[Entry]:
        """One at a time, so that an entry which crashes workers takes no others with it."""
        if time.monotonic() - self._none_left_at < RECLAIM_AFTER_MS / 10_000:
            return []
        for stream in self._streams:
            for stale in self._client.xpending_range(stream, GROUP, "-", "+", 1, idle=RECLAIM_AFTER_MS):
                claimed = self._client.xclaim(
                    stream, GROUP, self._consumer, RECLAIM_AFTER_MS, [stale["message_id"]]
                )
                for entry_id, fields in claimed:
                    entry = Entry(entry_id, fields[b"report"].decode(), stream)
                    if stale["times_delivered"] < MAX_DELIVERIES:
                        return [entry]
                    self.give_up(entry, f"{MAX_DELIVERIES} workers took it up and none finished")
                return []
        self._none_left_at = time.monotonic()
        return []


_FORGET = """#!lua flags=allow-oom
for _, worker in ipairs(redis.call('XINFO', 'CONSUMERS', KEYS[1], ARGV[1])) do
    local _, name, _, pending, _, idle_ms = unpack(worker)
    if pending == 0 and idle_ms >= tonumber(ARGV[2]) then
        redis.call('XGROUP', 'DELCONSUMER', KEYS[1], ARGV[1], name)
    end
end
"""

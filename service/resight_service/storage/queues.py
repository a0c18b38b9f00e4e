"""Streams of report ids that a group of workers shares. Every entry is handled at least once."""

import os
import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import redis

from resight_service.storage.client import Client, StreamEntry, Transaction, pipeline_of
from resight_service.storage.keys import Keys

GROUP = "workers"
WAIT_MS = 250  # how long a read blocks, and so how soon an idle worker can stop
RECLAIM_AFTER_MS = 10_000  # an entry that a worker has held for this long goes to another
RECLAIM_CHECKS = 10  # how often in that time a worker looks for such entries
MAX_DELIVERIES = 10  # an entry that has outlived this many workers is taken to be what kills them
GONE_AFTER_MS = 3_600_000  # a worker that has been idle for this long is forgotten

_FORGET_IDLE_WORKERS = """#!lua flags=allow-oom
local stream = KEYS[1]
local group, gone_after_ms = unpack(ARGV)
for _, worker in ipairs(redis.call('XINFO', 'CONSUMERS', stream, group)) do
    -- The reply has each field's name before its value.
    local _, name, _, pending, _, idle_ms = unpack(worker)
    if pending == 0 and idle_ms >= tonumber(gone_after_ms) then
        redis.call('XGROUP', 'DELCONSUMER', stream, group, name)
    end
end
"""


class Entry(NamedTuple):
    """A report's place in a queue."""

    id: bytes
    report_id: str
    stream: str
    is_scored: bool = False  # its stored pairs still hold, so it needs only to be decided again
    scores: bytes = b""  # those that the builder has worked out ahead


class Queue:
    """A queue of reports. Finished entries are deleted, never trimmed, so its length is its backlog."""

    def __init__(
        self, client: Client, streams: Sequence[str], keys: Keys, following: str | None = None
    ) -> None:
        """`streams` are in order of priority. `following` is the stream that `pass_on` adds to."""
        self._client = client
        self._streams = streams
        self._dead_letters = keys.dead_letters
        self._deferred = keys.deferred
        self._following = following
        self._consumer = f"{socket.gethostname()}-{os.getpid()}"
        self._nothing_to_reclaim_at_s = -float("inf")

    def take(self, count: int) -> list[Entry]:
        """Take one entry that a dead worker left, or else up to `count` new ones."""
        try:
            return self._reclaim() or self._read(count)
        except redis.ResponseError as error:
            if not str(error).startswith(("NOGROUP", "UNBLOCKED")):
                raise
        self._create_groups()  # this is the first start, or Redis has come back empty
        return self._read(count)

    def has_priority(self, entry: Entry) -> bool:
        """Whether the entry is from a stream that goes before the last one."""
        return entry.stream != self._streams[-1]

    def following_count(self) -> int:
        """Return how many entries wait in the following queue."""
        return int(self._client.xlen(self._following))

    def pass_on(
        self, transaction: Transaction, entries: Sequence[Entry], scores: Mapping[str, bytes]
    ) -> None:
        """Finish the entries, and add their reports to the following queue with any scores that they have."""
        pipeline = pipeline_of(transaction)
        for entry in entries:
            fields: dict[str, str | bytes] = {"report": entry.report_id}
            if its_scores := scores.get(entry.report_id):
                fields["scores"] = its_scores
            pipeline.xadd(self._following, fields)
        self.finish(transaction, entries)

    def give_up(self, entry: Entry, reason: str) -> None:
        """Finish an entry, and make a dead letter of it."""
        transaction = self._client.pipeline()
        transaction.xadd(
            self._dead_letters, {"report": entry.report_id, "stream": entry.stream, "reason": reason}
        )
        self.finish(Transaction(transaction), [entry])
        transaction.execute()

    def defer(self, entry: Entry) -> None:
        """Set an entry aside until the blob store works again. `Deferred` puts it back."""
        transaction = self._client.pipeline()
        transaction.xadd(self._deferred, {"report": entry.report_id, "stream": entry.stream})
        self.finish(Transaction(transaction), [entry])
        transaction.execute()

    def finish(self, transaction: Transaction, entries: Sequence[Entry]) -> None:
        pipeline = pipeline_of(transaction)
        for stream in {entry.stream for entry in entries}:
            ids = [entry.id for entry in entries if entry.stream == stream]
            pipeline.xack(stream, GROUP, *ids)
            pipeline.xdel(stream, *ids)

    def forget_gone_workers(self) -> None:
        """Delete long-idle workers that hold no entries, as Redis remembers every process that has read."""
        for stream in self._streams:
            with suppress(redis.ResponseError):  # there is no group yet
                self._client.eval(_FORGET_IDLE_WORKERS, 1, stream, GROUP, GONE_AFTER_MS)

    def _create_groups(self) -> None:
        for stream in self._streams:
            try:
                self._client.xgroup_create(stream, GROUP, id="0", mkstream=True)
            except redis.ResponseError as error:
                if not str(error).startswith("BUSYGROUP"):  # which means that the group exists
                    raise

    def _read(self, count: int) -> list[Entry]:
        """Read new entries from the first stream that has any. Only the last stream is waited on."""
        for stream in self._streams:
            wait_ms = WAIT_MS if stream == self._streams[-1] else None
            replies = self._client.xreadgroup(
                GROUP, self._consumer, {stream: ">"}, count=count, block=wait_ms
            )
            if replies:
                _, stream_entries = replies[0]
                return [_parse_entry(stream, stream_entry) for stream_entry in stream_entries]
        return []

    def _reclaim(self) -> list[Entry]:
        """Take over at most one abandoned entry, so that one which crashes workers takes no others along."""
        check_every_s = RECLAIM_AFTER_MS / 1000 / RECLAIM_CHECKS
        if time.monotonic() - self._nothing_to_reclaim_at_s < check_every_s:
            return []
        for stream in self._streams:
            abandoned = self._client.xpending_range(stream, GROUP, "-", "+", count=1, idle=RECLAIM_AFTER_MS)
            if abandoned:
                return self._claim(stream, abandoned[0]["message_id"], abandoned[0]["times_delivered"])
        self._nothing_to_reclaim_at_s = time.monotonic()
        return []

    def _claim(self, stream: str, entry_id: bytes, deliveries: int) -> list[Entry]:
        """Return an abandoned entry, unless another worker was quicker or it has been tried too often."""
        claimed = self._client.xclaim(stream, GROUP, self._consumer, RECLAIM_AFTER_MS, [entry_id])
        if not claimed:
            return []
        entry = _parse_entry(stream, claimed[0])
        if deliveries >= MAX_DELIVERIES:
            self.give_up(entry, f"{MAX_DELIVERIES} workers took it up and none finished")
            return []
        return [entry]


def _parse_entry(stream: str, stream_entry: StreamEntry) -> Entry:
    entry_id, fields = stream_entry
    return Entry(
        id=entry_id,
        report_id=fields[b"report"].decode(),
        stream=stream,
        is_scored=b"scored" in fields,
        scores=fields.get(b"scores", b""),
    )

"""What Redis knows of each segment: its reports, and whether it must be packed again or deleted.

A segment is listed here before its blob is stored, and its blob is deleted only after it is unlisted.
Each report has one current segment. Any other that holds a copy of it is *stale*, and so is a segment
that is unfinished or that holds something erased. The mover packs stale segments again.
"""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from resight_service.storage.client import Client, Commands, Transaction, pipeline_of
from resight_service.storage.connection import lowest_scored, now_ms
from resight_service.storage.keys import Keys

JUST_DELETED_S = 300  # longer than a reader takes between reading a pointer and following it

# All of these run on a full Redis too, since moving is what empties it.
_PRELUDE = """#!lua flags=allow-oom
local segments, contents, homes, stale, tainted, small, damaged, unused, to_move = unpack(KEYS)

local function reports_of(segment)
    return cjson.decode(redis.call('HGET', contents, segment) or '[]')
end

local function unlist(segment)
    for _, report in ipairs(reports_of(segment)) do
        if redis.call('HGET', homes, report) == segment then
            redis.call('HDEL', homes, report)
        end
    end
    redis.call('HDEL', contents, segment)
    redis.call('ZREM', segments, segment)
    redis.call('ZREM', small, segment)
    redis.call('SREM', stale, segment)
    redis.call('SREM', damaged, segment)
    redis.call('ZADD', unused, 'NX', redis.call('TIME')[1] * 1000, segment)
end
"""
_BEGIN = """
local segment, reports_json, arrived_ms, is_small = unpack(ARGV)
redis.call('HSET', contents, segment, reports_json)
redis.call('ZADD', segments, arrived_ms, segment)
redis.call('SADD', stale, segment)
if is_small == '1' then
    redis.call('ZADD', small, arrived_ms, segment)
end
for _, report in ipairs(reports_of(segment)) do
    local former = redis.call('HGET', homes, report)
    if former then
        redis.call('SADD', stale, former)
    end
    redis.call('HSET', homes, report, segment)
end
"""
_FINISH = """
local segment = ARGV[1]
if not redis.call('ZSCORE', segments, segment) then  -- another mover has taken over, and replaced it
    unlist(segment)
    return
end
local reports = reports_of(segment)
for _, report in ipairs(reports) do
    if redis.call('HGET', homes, report) ~= segment then  -- another mover is at work on the same reports
        return
    end
end
for _, report in ipairs(reports) do
    redis.call('ZREM', to_move, report)
end
if redis.call('SISMEMBER', tainted, segment) == 0 then
    redis.call('SREM', stale, segment)
end
for index = 2, #ARGV do
    unlist(ARGV[index])
end
"""
_UNLIST = """
for _, segment in ipairs(ARGV) do
    unlist(segment)
end
"""
_TAINT = """
for _, report in ipairs(ARGV) do
    local segment = redis.call('HGET', homes, report)
    if segment then
        redis.call('SADD', stale, segment)
    end
end
redis.call('SUNIONSTORE', tainted, tainted, stale)  -- one that was already stale may hold a copy too
"""
_MARK_DAMAGED = """
return redis.call('ZSCORE', segments, ARGV[1]) and redis.call('SADD', damaged, ARGV[1])
"""
_MARK_DELETED = """#!lua flags=allow-oom
for _, key in ipairs(KEYS) do
    redis.call('SET', key, 1, 'EX', ARGV[1])
end
"""


class SegmentCounts(NamedTuple):
    """How many segments there are."""

    listed: int
    damaged: int


class Catalogue:
    """The store of the list of segments."""

    def __init__(self, client: Client, keys: Keys) -> None:
        self._client = client
        self._keys = keys

    def begin(self, segment: str, reports: Sequence[str], arrived_ms: float, is_small: bool) -> None:
        """List a new segment as stale. Do this before its parts are read, so that an erasure finds it."""
        self._run(self._client, _BEGIN, segment, json.dumps(reports), arrived_ms, int(is_small))

    def finish(self, segment: str, replaced: Collection[str]) -> None:
        """Note that all its reports' parts now point into a segment, and unlist those that it replaces."""
        self._run(self._client, _FINISH, segment, *replaced)

    def unlist(self, segments: Collection[str]) -> None:
        """Hand over for deletion segments that nothing points into."""
        self._run(self._client, _UNLIST, *segments)

    def taint(self, transaction: Transaction, reports: Collection[str]) -> None:
        """Note that these reports' segments hold something that the transaction erases."""
        self._run(pipeline_of(transaction), _TAINT, *reports)

    def mark_damaged(self, segment: str) -> bool:
        """Note that a listed segment cannot be read whole, and return whether that is news."""
        return bool(self._run(self._client, _MARK_DAMAGED, segment))

    def reports_of(self, segments: Collection[str]) -> dict[str, list[str]]:
        """Return the report ids of those of the segments that are listed."""
        if not segments:
            return {}
        stored = zip(segments, self._client.hmget(self._keys.segment_reports, list(segments)), strict=True)
        return {segment: json.loads(reports) for segment, reports in stored if reports}

    def segments_of(self, reports: Collection[str]) -> set[str]:
        """Return the current segments of those reports that have one."""
        if not reports:
            return set()
        stored = self._client.hmget(self._keys.report_segments, list(reports))
        return {segment.decode() for segment in stored if segment}

    def any_stale(self) -> str | None:
        segment = self._client.srandmember(self._keys.stale_segments)
        return segment.decode() if segment else None

    def oldest(self, until_ms: float, limit: int) -> dict[str, float]:
        """Return the oldest segments whose reports had all arrived by then, each with the last arrival."""
        return lowest_scored(self._client, self._keys.segments, until_ms, limit)

    def oldest_small(self, until_ms: float, limit: int) -> dict[str, float]:
        """Do as `oldest`, for the segments that are worth merging."""
        return lowest_scored(self._client, self._keys.small_segments, until_ms, limit)

    def leave_unmerged(self, segment: str) -> None:
        self._client.zrem(self._keys.small_segments, segment)

    def unused(self, for_s: float, limit: int) -> list[str]:
        """Return segments that were unlisted at least this long ago, and whose blobs may still exist."""
        until_ms = now_ms(self._client) - 1000 * for_s
        return list(lowest_scored(self._client, self._keys.unused_segments, until_ms, limit))

    def listed(self) -> set[str]:
        return {segment.decode() for segment in self._client.zrange(self._keys.segments, 0, -1)}

    def announce_deletion(self, segments: Collection[str]) -> None:
        """Let a slow reader tell these segments, which are about to be deleted, from lost ones."""
        keys = [self._keys.deleted_segment(segment) for segment in segments]
        self._client.eval(_MARK_DELETED, len(keys), *keys, JUST_DELETED_S)

    def was_just_deleted(self, segment: str) -> bool:
        return bool(self._client.exists(self._keys.deleted_segment(segment)))

    def forget(self, segments: Collection[str]) -> None:
        """Note that the segments' blobs are deleted."""
        self._client.srem(self._keys.tainted_segments, *segments)
        self._client.zrem(self._keys.unused_segments, *segments)

    def counts(self) -> SegmentCounts:
        listed = self._client.zcard(self._keys.segments)
        return SegmentCounts(listed=listed, damaged=self._client.scard(self._keys.damaged_segments))

    def _run(self, commands: Commands, script: str, *arguments: object) -> object:
        keys = self._keys
        script_keys = (
            keys.segments,
            keys.segment_reports,
            keys.report_segments,
            keys.stale_segments,
            keys.tainted_segments,
            keys.small_segments,
            keys.damaged_segments,
            keys.unused_segments,
            keys.to_move,
        )
        return commands.eval(_PRELUDE + script, len(script_keys), *script_keys, *arguments)

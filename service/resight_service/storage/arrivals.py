"""When each report arrived, by Redis's clock. Retention goes by this time, and not by the camera's."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain

from resight_service.storage.client import Client, Transaction, pipeline_of
from resight_service.storage.connection import lowest_scored, now_ms
from resight_service.storage.keys import Keys

_POSTPONE_MOVES = """#!lua flags=allow-oom
for index = 1, #ARGV, 2 do
    redis.call('ZADD', KEYS[1], 'XX', ARGV[index + 1], ARGV[index])
end
"""


class Arrivals:
    """The indexes of reports by arrival. `Reports.add` enters each report.

    A report is *fresh* while it has its crops and pair scores. It is *spared* if a person has confirmed
    it, in a review or a validation: its crops then stay for as long as it does.
    """

    def __init__(self, client: Client, keys: Keys) -> None:
        self._client = client
        self._keys = keys

    def now_ms(self) -> int:
        return now_ms(self._client)

    def times_ms(self, ids: Sequence[str]) -> dict[str, float | None]:
        """Return when each report arrived, or None for one that has gone."""
        return dict(zip(ids, self._client.zmscore(self._keys.arrivals, ids), strict=True))

    def until(self, until_ms: float, limit: int) -> dict[str, float]:
        """Return the oldest reports that had arrived by then, each with its time."""
        return lowest_scored(self._client, self._keys.arrivals, until_ms, limit)

    def fresh_until(self, until_ms: float, limit: int) -> list[str]:
        """Return the oldest fresh reports that had arrived by then."""
        listed = self._client.zrangebyscore(self._keys.fresh, 0, until_ms, start=0, num=limit)
        return [report_id.decode() for report_id in listed]

    def oldest_fresh(self, skip: int, limit: int) -> dict[str, float]:
        """Return the oldest fresh reports after the first `skip`, each with its time."""
        listed = self._client.zrange(self._keys.fresh, skip, skip + limit - 1, withscores=True)
        return {report_id.decode(): arrived_ms for report_id, arrived_ms in listed}

    def fresh_times_ms(self, ids: Collection[str]) -> dict[str, float]:
        """Return when each of the reports that are fresh arrived."""
        if not ids:
            return {}
        times_ms = zip(ids, self._client.zmscore(self._keys.fresh, list(ids)), strict=True)
        return {report_id: arrived_ms for report_id, arrived_ms in times_ms if arrived_ms}

    def with_crops(self, ids: Collection[str]) -> set[str]:
        """Return those of the reports that are fresh or spared."""
        return self.fresh_times_ms(ids).keys() | self.spared(list(ids)) if ids else set()

    def oldest_unmoved(self, skip: int, limit: int) -> dict[str, float]:
        """Do as `oldest_fresh`, for the reports that have not moved to the blob store."""
        listed = self._client.zrange(self._keys.to_move, skip, skip + limit - 1)
        return self.fresh_times_ms([report_id.decode() for report_id in listed])

    def to_move(self, until_ms: float, limit: int) -> dict[str, float]:
        """Return the oldest unmoved reports that had arrived by then. A postponed move has a later time."""
        return lowest_scored(self._client, self._keys.to_move, until_ms, limit)

    def count_unmoved(self) -> int:
        return int(self._client.zcard(self._keys.to_move))

    def postpone_moves(self, times_ms: Mapping[str, float]) -> None:
        if times_ms:
            self._client.eval(_POSTPONE_MOVES, 1, self._keys.to_move, *chain.from_iterable(times_ms.items()))

    def cancel_moves(self, ids: Collection[str]) -> None:
        if ids:
            self._client.zrem(self._keys.to_move, *ids)

    def spared(self, ids: Sequence[str]) -> set[str]:
        """Return those of the reports that are spared."""
        flags = self._client.smismember(self._keys.spared, ids)
        return {report_id for report_id, is_spared in zip(ids, flags, strict=True) if is_spared}

    def spare(self, ids: Sequence[str]) -> None:
        self._client.sadd(self._keys.spared, *ids)

    def postpone(self, ids: Sequence[str], arrived_ms: float) -> None:
        """Treat the reports as having arrived no earlier than this, so that they expire later."""
        self._client.zadd(self._keys.arrivals, dict.fromkeys(ids, arrived_ms), xx=True, gt=True)

    def delete(self, transaction: Transaction, ids: Sequence[str]) -> None:
        pipeline = pipeline_of(transaction)
        pipeline.zrem(self._keys.arrivals, *ids)
        pipeline.zrem(self._keys.fresh, *ids)
        pipeline.zrem(self._keys.to_move, *ids)
        pipeline.srem(self._keys.spared, *ids)

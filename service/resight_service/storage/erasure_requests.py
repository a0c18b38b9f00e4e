"""The deletions that have been asked for, and the tombstones that they leave."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from resight_service.storage.client import Client, Transaction, pipeline_of
from resight_service.storage.connection import now_ms
from resight_service.storage.keys import Keys

# The script that accepts a report makes the same digest. The fingerprint covers the crops, so an id cannot
# be found by trying likely ones.
_ADD_TOMBSTONES = """
local now_ms = redis.call('TIME')[1] * 1000
for index, id in ipairs(ARGV) do
    local fingerprint = redis.call('HGET', KEYS[index + 1], 'fingerprint')
    if fingerprint then
        redis.call('ZADD', KEYS[1], now_ms, redis.sha1hex(id .. fingerprint))
    end
end
"""


class ErasureRequests:
    """The store of each deletion's progress, from which any process can finish it.

    A report is first *requested*, then *erased* while events may still name it, and then forgotten.
    Only its *tombstone* stays: a digest, by which the same report is recognised if it is sent again.
    """

    def __init__(self, client: Client, keys: Keys) -> None:
        self._client = client
        self._keys = keys

    def request_report(self, report_id: str) -> None:
        self._client.sadd(self._keys.erasing, report_id)

    def requested_reports(self) -> list[str]:
        return [report_id.decode() for report_id in self._client.smembers(self._keys.erasing)]

    def add_tombstones(self, transaction: Transaction, ids: Collection[str]) -> None:
        """Keep the reports from being stored again. This must come before they are deleted."""
        script_keys = [self._keys.tombstones, *map(self._keys.report, ids)]
        pipeline_of(transaction).eval(_ADD_TOMBSTONES, len(script_keys), *script_keys, *ids)

    def expire_tombstones(self, until_ms: float) -> None:
        self._client.zremrangebyscore(self._keys.tombstones, 0, until_ms)

    def mark_erased(self, transaction: Transaction, ids: Collection[str]) -> None:
        pipeline = pipeline_of(transaction)
        pipeline.srem(self._keys.erasing, *ids)
        pipeline.sadd(self._keys.erased, *ids)

    def erased_reports(self) -> set[str]:
        return {report_id.decode() for report_id in self._client.smembers(self._keys.erased)}

    def is_any_erased(self, ids: Collection[str]) -> bool:
        return any(self._client.smismember(self._keys.erased, list(ids)))

    def forget_erased(self, transaction: Transaction, ids: Collection[str]) -> None:
        pipeline_of(transaction).srem(self._keys.erased, *ids)

    def request_camera(self, camera: str) -> None:
        self._client.zadd(self._keys.erasing_cameras, {camera: now_ms(self._client)})

    def requested_cameras(self) -> dict[str, float]:
        """Return each camera with the time of its request, oldest first."""
        listed = self._client.zrange(self._keys.erasing_cameras, 0, -1, withscores=True)
        return {camera.decode(): requested_ms for camera, requested_ms in listed}

    @contextmanager
    def finishing_camera(self, requested_ms: float) -> Iterator[Transaction]:
        """Give the transaction that ends a camera's request. A request that was renewed since then stays."""
        pipeline = self._client.pipeline()
        pipeline.zremrangebyscore(self._keys.erasing_cameras, requested_ms, requested_ms)
        yield Transaction(pipeline)
        pipeline.execute()

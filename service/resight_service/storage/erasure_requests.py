"""The deletions that have been asked for and are not finished."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from resight_service.storage.client import Client, Transaction, pipeline_of
from resight_service.storage.connection import now_ms
from resight_service.storage.keys import Keys


class ErasureRequests:
    """The store of each deletion's progress, from which any process can finish it.

    A report is first *requested*, then *erased* while events may still name it, and then forgotten.
    """

    def __init__(self, client: Client, keys: Keys) -> None:
        self._client = client
        self._keys = keys

    def request_report(self, report_id: str) -> None:
        self._client.sadd(self._keys.erasing, report_id)

    def requested_reports(self) -> list[str]:
        return [report_id.decode() for report_id in self._client.smembers(self._keys.erasing)]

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

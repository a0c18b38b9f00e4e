"""Expiry: first a report's crops and pair scores, then the report, and last its row in the archive."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import redis

from resight_service.storage.client import Client, Transaction, pipeline_of
from resight_service.storage.connection import now_ms
from resight_service.storage.keys import Keys
from resight_service.storage.memory import FULL, ROOMY, StorageFullError
from resight_service.storage.records import Record

if TYPE_CHECKING:
    from resight_service.storage.store import Store

CHUNK = 200  # reports at a time
LOOKED_AT, EVICTED_AT_ONCE, MAX_PASSED_OVER = 100, 10, 2000  # reports, when memory is tight
STUCK_S = 0.2
MIN_REWRITE_S = 60


class Retention:
    def __init__(self, client: Client, keys: Keys, store: "Store") -> None:
        self._client, self._keys, self._store = client, keys, store
        self._periods = store.site.retention
        self._stuck_until = 0.0

    def sweep(self) -> bool:
        """Remove some of what is due. True if there is more."""
        self._evict()
        at_ms = now_ms(self._client)
        stale = self._client.zrangebyscore(
            self._keys.fresh, 0, at_ms - 1000 * self._periods.crops_s, 0, CHUNK
        )
        self._retire([id.decode() for id in stale])
        expired = self._expire(at_ms - 1000 * self._periods.reports_s)
        self._store.history.expire(at_ms - 1000 * self._periods.statistics_s)
        self._store.events.expire(round(1000 * at_ms - 1e6 * self._periods.reports_s))
        for stream, period_s in (
            (self._keys.dead_letters, self._periods.reports_s),
            (self._keys.audit, self._periods.audit_s),
        ):
            self._client.xtrim(stream, minid=max(0, round(at_ms - 1000 * period_s)), approximate=False)
        return CHUNK in (len(stale), expired)

    def tidy(self) -> None:
        """What grows too slowly to look at often."""
        store, at_ms = self._store, now_ms(self._client)
        store.to_build.forget_gone_workers()
        store.to_match.forget_gone_workers()
        for link in store.site.links:
            oldest = self._client.zrange(self._keys.passes(link.to_camera), 0, 0, withscores=True)
            store.links.forget_before(link, int(oldest[0][1]) - link.bound_us[1] if oldest else 2**62)
        store.links.drop_unused_models()
        store.disk.ask_every(max(self._periods.crops_s, MIN_REWRITE_S))
        for camera in store.site.cameras:
            if camera.kind != "recording":  # whose spans say what has been played, and do not grow
                first_us = (store.history.extent([camera.id], watched_too=False) or (2**62,))[0]
                before_us = min(first_us, round(1000 * at_ms - 1e6 * self._periods.statistics_s))
                self._client.zremrangebyscore(self._keys.watched(camera.id), 0, f"({before_us}")

    def make_room(self, size: int) -> None:
        """Before reports are accepted. The oldest crops go before any is refused."""
        if self._evict(size) and self._store.memory.usage().share > FULL:
            self._stuck_until = 0
            if self._evict() and self._store.memory.usage().share > FULL:
                raise StorageFullError("Redis is full, and has no crops left that can go")

    def spare(self, records: Collection[Record]) -> None:
        """Their crops stay as long as they do, to train on."""
        periods, ids = self._periods, [record.id for record in records]
        lifetime_s = max(periods.confirmed_s or 0, periods.reports_s)
        self._store.crops.keep((digest for one in records for digest in one.crop_digests), lifetime_s)
        self._client.sadd(self._keys.spared, *ids)
        if lifetime_s > periods.reports_s:
            as_if_ms = now_ms(self._client) + 1000 * (lifetime_s - periods.reports_s)
            self._client.zadd(self._keys.arrivals, dict.fromkeys(ids, as_if_ms), xx=True, gt=True)

    def drop_bulk(self, records: Collection[Record], spared: Collection[str] = ()) -> None:
        self._store.templates.delete(digest for one in records for digest in one.crop_digests)
        self._store.crops.delete(
            digest for one in records if one.id not in spared for digest in one.crop_digests
        )
        self._store.signatures.delete(records)

    def drop_reports(self, transaction: Transaction, ids: Sequence[str], records: Collection[Record]) -> None:
        pipeline = pipeline_of(transaction)
        self._store.ledger.withdraw(transaction, records)
        self._store.ledger.drop_claims(transaction, ids)
        for record in records:
            self._store.reports.delete(transaction, record)
        pipeline.zrem(self._keys.arrivals, *ids).zrem(self._keys.fresh, *ids).srem(self._keys.spared, *ids)

    def _evict(self, adding: int = 0) -> bool:
        """True if memory was tight. When nothing could go, it does not look again at once."""
        if not self._store.memory.is_tight(adding):
            return False
        if time.monotonic() < self._stuck_until:
            return True
        needed = 0
        while needed < MAX_PASSED_OVER and (
            listed := self._client.zrange(self._keys.fresh, needed, needed + LOOKED_AT - 1, withscores=True)
        ):
            arrived_ms = {id.decode(): at_ms for id, at_ms in listed}
            staying = self._still_needed(arrived_ms)
            going, needed = [id for id in arrived_ms if id not in staying], needed + len(staying)
            for start in range(0, len(going), EVICTED_AT_ONCE):
                self._retire(going[start : start + EVICTED_AT_ONCE])
                if self._store.memory.usage().share <= ROOMY:
                    return True
        self._stuck_until = time.monotonic() + STUCK_S
        return True

    def _still_needed(self, arrived_ms: Mapping[str, float]) -> set[str]:
        """Those that wait for their decision, or whose vehicle may be on its way to the next camera."""
        store, at_ms, needed = self._store, now_ms(self._client), set[str]()
        reached_us, timelines = store.reports.newest_us(decided=True), store.links.link_versions().timelines
        for id, record in store.reports.get(arrived_ms).items():
            for link in store.site.links_from(record.camera):
                longest_us = timelines[link.key].widest_us(record.time_us)[1]
                is_recent = at_ms - arrived_ms[id] < longest_us / 1000 + 1000 * store.site.lateness_s
                if is_recent and reached_us.get(link.to_camera, 0) < record.time_us + longest_us:
                    needed.add(id)
            if record.decision.status == "pending":
                needed.add(id)
        return needed - store.dead_letters.among(needed) if needed else needed

    def _retire(self, ids: Sequence[str]) -> None:
        """With no transaction, which a full Redis would refuse. Any step can be done twice."""
        if not ids:
            return
        records, ledger = self._store.reports.get(ids).values(), self._store.ledger
        spared = self._client.smismember(self._keys.spared, ids)
        self.drop_bulk(records, {id for id, is_spared in zip(ids, spared, strict=True) if is_spared})
        pipeline = self._client.pipeline(transaction=False)
        ledger.withdraw(Transaction(pipeline), records)
        pipeline.zrem(self._keys.fresh, *ids).incr(self._keys.ledger_version)  # now no matcher adds a pair
        ledger.drop_pairs(Transaction(pipeline), ids)
        with suppress(redis.OutOfMemoryError):  # only the count was refused, and no matcher can commit either
            pipeline.execute()

    def _expire(self, before_ms: float) -> int:
        def due() -> dict[str, float]:
            listed = self._client.zrangebyscore(self._keys.arrivals, 0, before_ms, 0, CHUNK, withscores=True)
            return {id.decode(): arrived_ms for id, arrived_ms in listed}

        def move_to_archive(transaction: Transaction) -> None:
            if arrived_ms := due():
                records = self._store.reports.get(arrived_ms).values()
                self.drop_bulk(records)
                self._store.history.archive(transaction, records, arrived_ms)
                self._store.ledger.drop_pairs(transaction, arrived_ms)
                self.drop_reports(transaction, list(arrived_ms), records)

        if count := len(due()):
            self._store.ledger.transact(move_to_archive)
        return count

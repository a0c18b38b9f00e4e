"""Deleting a report, or all of a camera's data, on request. A request that is stored is carried out."""

from collections.abc import Collection, Sequence
from threading import Event
from typing import TYPE_CHECKING

from resight.association.assignment import Decision
from resight.association.reviews import Review
from resight.association.revision import revise
from resight_service.storage.client import Client, Transaction, pipeline_of
from resight_service.storage.connection import now_ms
from resight_service.storage.keys import Keys, member_id
from resight_service.storage.records import DecisionChanged, Deletion
from resight_service.telemetry.clock import wall_time_us

if TYPE_CHECKING:
    from resight_service.storage.store import Store

CHUNK = 200


class Erasure:
    def __init__(self, client: Client, keys: Keys, store: "Store") -> None:
        self._client, self._keys, self._store = client, keys, store

    def delete_report(self, report_id: str) -> None:
        self._client.sadd(self._keys.erasing, report_id)
        self._erase([report_id], announce=True)
        self._purge_logs()

    def request_camera(self, camera: str) -> None:
        """What has arrived by now. `carry_on` does the work."""
        self._client.zadd(self._keys.erasing_cameras, {camera: now_ms(self._client)})

    def carry_on(self, stop: Event) -> None:
        """Finish all that was asked for, whoever began it."""
        for id in self._client.smembers(self._keys.erasing):
            self._erase([id.decode()], announce=True)
        for camera, asked_ms in self._client.zrange(self._keys.erasing_cameras, 0, -1, withscores=True):
            self._erase_camera(camera.decode(), asked_ms, stop)
        self._purge_logs()
        self._store.disk.rewrite_if_due()

    def _erase_camera(self, camera: str, asked_ms: float, stop: Event) -> None:
        store, place = self._store, b"-"
        while members := self._client.zrangebylex(self._keys.reports(camera), place, "+", 0, CHUNK):
            if stop.is_set():
                return
            ids, place = list(map(member_id, members)), b"(" + members[-1]
            arrived_ms = self._client.zmscore(self._keys.arrivals, ids)
            spared = self._client.smismember(self._keys.spared, ids)  # whose arrival may have been put off
            rows = zip(ids, arrived_ms, spared, strict=True)
            if due := [id for id, at_ms, is_spared in rows if is_spared or (at_ms or 0) <= asked_ms]:
                self._erase(due, announce=False)
        store.history.delete_camera(camera)
        store.snapshots.delete(camera)
        if not store.reports.counts([camera])[camera]:
            self._client.zrem(self._keys.newest, camera)
        if camera not in {
            one.id for one in store.site.cameras_of_kind("recording")
        }:  # or it would play again
            self._client.delete(self._keys.watched(camera))
        transaction = self._client.pipeline().zremrangebyscore(self._keys.erasing_cameras, asked_ms, asked_ms)
        store.events.publish(transaction, Deletion(camera=camera, wall_time_us=wall_time_us()))
        store.disk.ask_for_rewrite(transaction)
        transaction.execute()

    def _erase(self, ids: Sequence[str], announce: bool) -> None:
        store, ledger, gone = self._store, self._store.ledger, set(ids)
        reviewed = [
            later for later, review in ledger.all_reviews().items() if _without(gone, review) != review
        ]

        def erase(transaction: Transaction) -> None:
            pipeline = pipeline_of(transaction)
            records = store.reports.get(ids).values()
            store.retention.drop_bulk(records)
            reviews = {later: _without(gone, one) for later, one in ledger.reviews(reviewed).items()}
            affected = gone.union(reviews, *ledger.claimants(ids).values())
            revision = revise(ledger, affected, [], store.links.link_versions().timelines, reviews, gone)
            ledger.put_revision(transaction, revision, gone)
            ledger.drop_from_partners(transaction, records)
            ledger.drop_pairs(transaction, ids)
            store.retention.drop_reports(transaction, ids, records)
            pipeline.srem(self._keys.erasing, *ids).sadd(self._keys.erased, *ids)
            for record in records if announce else ():
                deletion = Deletion(camera=record.camera, report=record.id, wall_time_us=wall_time_us())
                store.events.publish(transaction, deletion)

        ledger.transact(erase)

    def _purge_logs(self) -> None:
        """An event of another report that names a deleted one is given again, without it."""
        store, gone = self._store, {id.decode() for id in self._client.smembers(self._keys.erased)}
        if not gone:
            return
        numbers, previous = list[int](), dict[str, Decision]()
        for number, change in store.events.since(0, naming=gone):
            if isinstance(change, DecisionChanged) and not gone.isdisjoint(_named(change)):
                numbers.append(number)
                previous[change.record.id] = _unnamed(gone, change.previous)
        store.dead_letters.delete(gone)

        def replace(transaction: Transaction) -> None:
            pipeline = pipeline_of(transaction)
            if any(self._client.smismember(self._keys.erased, list(gone))):  # or another process has done it
                for record in store.reports.get(previous).values():
                    change = DecisionChanged(
                        record=record, previous=previous[record.id], wall_time_us=wall_time_us()
                    )
                    store.events.publish(transaction, change)
            if numbers:
                store.events.delete(transaction, numbers)
            store.disk.ask_for_rewrite(pipeline.srem(self._keys.erased, *gone))

        store.ledger.transact(replace)


def _without(gone: Collection[str], review: Review) -> Review:
    return Review(
        confirmed=None if review.confirmed and review.confirmed.earlier in gone else review.confirmed,
        rejected=tuple(id for id in review.rejected if id not in gone),
        continues_none=review.continues_none,
        overruled=tuple(claim for claim in review.overruled if claim.earlier not in gone),
    )


def _named(change: DecisionChanged) -> set[str]:
    candidates = *change.record.decision.candidates, *change.previous.candidates
    return {change.record.id, *(candidate.report for candidate in candidates)}


def _unnamed(gone: Collection[str], decision: Decision) -> Decision:
    changes: dict[str, object] = {"candidates": tuple(c for c in decision.candidates if c.report not in gone)}
    if decision.matched_report in gone:
        changes |= {"matched_report": None, "travel_time_s": None}
    return decision.model_copy(update=changes)

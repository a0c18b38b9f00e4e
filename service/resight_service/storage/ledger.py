"""Pair scores, claims and decisions, which the matchers change in whole transactions."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeVar

import redis
from pydantic import TypeAdapter

from resight.association.assignment import Decision
from resight.association.claims import Claim, Pair
from resight.association.reviews import Review
from resight.association.revision import Revision
from resight.identification.evidence import Evidence
from resight.site import Link, Site
from resight_service.storage.bulk import CROP_LIFETIME_S
from resight_service.storage.connection import Client, ask_each
from resight_service.storage.events import Events
from resight_service.storage.keys import Keys, index_member, member_id
from resight_service.storage.queues import Entry, Queue
from resight_service.storage.records import Change, Record
from resight_service.storage.reports import Reports

Linked = TypeVar("Linked", Pair, Claim)
_PAIR, _PAIRS, _CLAIMS = TypeAdapter(Pair), TypeAdapter(list[Pair]), TypeAdapter(list[Claim])


class RedisLedger:
    def __init__(
        self, client: Client, keys: Keys, site: Site, reports: Reports, events: Events, queue: Queue
    ) -> None:
        self._client, self._keys, self._site = client, keys, site
        self._reports, self._events, self._queue = reports, events, queue
        self._links = {link.key for link in site.links}

    def links_changed(self, description: str) -> bool:
        """Record the links, and say whether reports have been decided under others."""
        before = self._client.set(self._keys.links, description, get=True)
        return before not in (None, description.encode()) and bool(
            self._client.exists(self._keys.ledger_version)
        )

    def offer(self, records: Iterable[Record]) -> list[tuple[Link, str, str]]:
        """Enter reports as candidates, and return the pairs they form with those already entered.

        Entering and looking are one step, so whichever of two reports comes second finds the first.
        """
        transaction, lookups = self._client.pipeline(), list[tuple[int, Link, str, bool]]()
        for record in records:
            for is_later in (True, False):
                for link in (self._site.links_to if is_later else self._site.links_from)(record.camera):
                    low, high = sorted(record.time_us + (-us if is_later else us) for us in link.window_us)
                    index = self._keys.offered(link.from_camera if is_later else link.to_camera)
                    lookups.append((len(transaction), link, record.id, is_later))
                    transaction.zrangebylex(index, f"[{index_member(low)}", f"({index_member(high + 1)}")
            transaction.zadd(self._keys.offered(record.camera), {index_member(record.time_us, record.id): 0})
        replies = transaction.execute()
        found = (
            (link, other, report_id) if is_later else (link, report_id, other)
            for position, link, report_id, is_later in lookups
            for other in map(member_id, replies[position])
        )
        return list(dict.fromkeys(found))

    def reached_us(self, cameras: Iterable[str]) -> dict[str, int]:
        """The newest time that has been entered of each camera, or 0."""
        newest = ask_each(
            self._client, cameras, lambda to, camera: to.zrange(self._keys.offered(camera), -1, -1)
        )
        return {camera: int(last[0].partition(b":")[0]) if last else 0 for camera, last in newest.items()}

    def incoming(self, later: Collection[str]) -> dict[str, list[Pair]]:
        return self._pairs(later, self._keys.incoming)

    def outgoing(self, earlier: Collection[str]) -> dict[str, list[Pair]]:
        return self._pairs(earlier, self._keys.outgoing)

    def claims(self, later: Collection[str]) -> dict[str, list[Claim]]:
        stored = ask_each(self._client, later, lambda to, report_id: to.get(self._keys.claims(report_id)))
        return {
            report_id: self._on_links(_CLAIMS.validate_json(claims or "[]"))
            for report_id, claims in stored.items()
        }

    def claimants(self, earlier: Collection[str]) -> dict[str, set[str]]:
        stored = ask_each(
            self._client, earlier, lambda to, report_id: to.smembers(self._keys.claimants(report_id))
        )
        return {report_id: {member.decode() for member in members} for report_id, members in stored.items()}

    def reviews(self, later: Collection[str]) -> dict[str, Review]:
        ids = list(later)
        stored = zip(ids, self._client.hmget(self._keys.reviews, ids) if ids else [], strict=True)
        reviews = {report_id: Review.model_validate_json(review) for report_id, review in stored if review}
        return {
            id: one for id, one in reviews.items() if not one.confirmed or one.confirmed.link in self._links
        }

    def evidence(self, later: str, earlier: str) -> Evidence | None:
        stored = self._client.hget(self._keys.evidence(later), earlier)
        return Evidence.model_validate_json(stored) if stored else None

    def commit(
        self,
        entries: Sequence[Entry],
        pairs: Sequence[Pair],
        evidence: Mapping[Pair, Evidence],
        revise: Callable[[], Revision],
    ) -> None:
        """Store pairs with all that follows from them, and finish the entries, or do none of it.

        If another matcher commits meanwhile, `revise` runs again on what it stored.
        """
        while True:
            with self._client.pipeline() as transaction:
                try:
                    transaction.watch(self._keys.ledger_version)
                    revision = revise()
                    records = self._reports.get(revision.decisions)
                    transaction.multi()
                    self._put_pairs(transaction, pairs, evidence)
                    self._put_claims(transaction, revision)
                    for record in sorted(records.values(), key=lambda record: record.time_us):
                        self._put_decision(transaction, record, revision.decisions[record.id])
                    transaction.incr(self._keys.ledger_version)
                    if entries:
                        self._queue.finish(transaction, entries)
                    transaction.execute()
                except redis.WatchError:
                    continue
                return

    def _pairs(self, ids: Collection[str], key: Callable[[str], str]) -> dict[str, list[Pair]]:
        stored = ask_each(self._client, ids, lambda to, report_id: to.hvals(key(report_id)))
        lists = {report_id: b"[%b]" % b",".join(values) for report_id, values in stored.items()}
        return {report_id: self._on_links(_PAIRS.validate_json(pairs)) for report_id, pairs in lists.items()}

    def _on_links(self, stored: list[Linked]) -> list[Linked]:
        """The site may have lost a link since these were stored."""
        return [item for item in stored if item.link in self._links]

    def _put_pairs(
        self, transaction: Client, pairs: Sequence[Pair], evidence: Mapping[Pair, Evidence]
    ) -> None:
        for pair in pairs:
            stored = _PAIR.dump_json(pair)
            transaction.hset(self._keys.incoming(pair.later), pair.earlier, stored)
            transaction.hset(self._keys.outgoing(pair.earlier), pair.later, stored)
        for pair, shown in evidence.items():
            key = self._keys.evidence(pair.later)
            transaction.hset(key, pair.earlier, shown.model_dump_json()).expire(key, CROP_LIFETIME_S)

    def _put_claims(self, transaction: Client, revision: Revision) -> None:
        for later, review in revision.reviews.items():
            transaction.hset(self._keys.reviews, later, review.model_dump_json())
        for later, claims in revision.claims.items():
            transaction.set(self._keys.claims(later), _CLAIMS.dump_json(claims))
            for claim in revision.old_claims[later]:
                transaction.srem(self._keys.claimants(claim.earlier), later)
            for claim in claims:
                transaction.sadd(self._keys.claimants(claim.earlier), later)

    def _put_decision(self, transaction: Client, record: Record, decision: Decision) -> None:
        if decision == record.decision:
            return
        announced = _gist(decision) != _gist(record.decision)
        updated = record.model_copy(update={"decision": decision, "revision": record.revision + announced})
        self._reports.put_decision(transaction, updated, record.decision)
        if announced:
            change = Change(record=updated, previous=record.decision, wall_time_us=time.time_ns() // 1000)
            self._events.publish(transaction, change)


def _gist(decision: Decision) -> tuple[str, str | None, str | None, float]:
    """What a subscriber must hear of. Every new report nudges its neighbours' probabilities a little."""
    return decision.status, decision.matched_report, decision.review, round(decision.probability or 0, 1)

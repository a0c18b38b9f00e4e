"""Pair scores, claims and decisions, which change in whole transactions."""

import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import count

import redis

from resight.association.assignment import Decision
from resight.association.claims import Claim, Pair
from resight.association.link_version import Timeline
from resight.association.reviews import Review
from resight.association.revision import Revision
from resight.links.candidates import MAX_CANDIDATES
from resight.site import Link, Site
from resight.site.link import LinkKey
from resight_service.storage.client import Client, Pipeline, Transaction, pipeline_of
from resight_service.storage.connection import ask_each
from resight_service.storage.encoding import (
    decode_claims,
    decode_pair,
    decode_review,
    encode_claims,
    encode_pair,
    encode_review,
)
from resight_service.storage.events import Events
from resight_service.storage.keys import Keys, index_member, link_member, member_id, short_code
from resight_service.storage.records import DecisionChanged, Record
from resight_service.storage.reports import Reports
from resight_service.telemetry.clock import wall_time_us

TURN_MS = 3000


class RedisLedger:
    def __init__(self, client: Client, keys: Keys, site: Site, reports: Reports, events: Events) -> None:
        self._client, self._keys, self._site = client, keys, site
        self._reports, self._events = reports, events
        self._codes = {link: short_code(link_member(link)) for link in site.links_by_key}
        self._links = {code: link for link, code in self._codes.items()}

    def offer(
        self, records: Iterable[Record], timelines: Mapping[LinkKey, Timeline]
    ) -> list[tuple[Link, str, str]]:
        """Enter reports as candidates, and return the pairs they may form with those already entered.

        Entering and looking are one step, so whichever of two reports comes second finds the first.
        """
        transaction, lookups = self._client.pipeline(), list[tuple[int, Link, str, bool]]()
        for record in records:
            time_us = record.time_us
            for link in self._site.links_to(record.camera):
                shortest_us, longest_us = timelines[link.key].at(time_us).window_us
                ends = f"({index_member(time_us - shortest_us + 1)}", f"[{index_member(time_us - longest_us)}"
                lookups.append((len(transaction), link, record.id, True))
                transaction.zrevrangebylex(self._keys.offered(link.from_camera), *ends, 0, MAX_CANDIDATES)
            for link in self._site.links_from(record.camera):
                shortest_us, longest_us = timelines[link.key].widest_us(time_us)
                ends = f"[{index_member(time_us + shortest_us)}", f"({index_member(time_us + longest_us + 1)}"
                lookups.append((len(transaction), link, record.id, False))
                transaction.zrangebylex(self._keys.offered(link.to_camera), *ends, 0, MAX_CANDIDATES)
            transaction.zadd(self._keys.offered(record.camera), {index_member(time_us, record.id): 0})
        replies = transaction.execute()
        found = {
            (other, report_id) if is_later else (report_id, other): link
            for position, link, report_id, is_later in lookups
            for other in map(member_id, replies[position])
        }
        return [(link, *ends) for ends, link in found.items()]

    def withdraw(self, transaction: Transaction, records: Iterable[Record]) -> None:
        """They are candidates no longer."""
        pipeline = pipeline_of(transaction)
        for record in records:
            pipeline.zrem(self._keys.offered(record.camera), index_member(record.time_us, record.id))

    def scored_until_us(self, links: Collection[LinkKey]) -> dict[LinkKey, int]:
        reached = self._client.zmscore(self._keys.reached, [link[1] for link in links]) if links else []
        return {link: int(time_us or 0) for link, time_us in zip(links, reached, strict=True)}

    def incoming(self, later: Collection[str]) -> dict[str, list[Pair]]:
        stored = ask_each(self._client, later, lambda to, id: to.hgetall(self._keys.incoming(id)))
        pairs: dict[str, list[Pair]] = {later_id: [] for later_id in stored}
        for later_id, fields in stored.items():
            for earlier_id, packed in fields.items():
                if pair := decode_pair(packed, earlier_id.decode(), later_id, self._links):
                    pairs[later_id].append(pair)
        return pairs

    def outgoing(self, earlier: Collection[str]) -> dict[str, list[Pair]]:
        stored = ask_each(self._client, earlier, lambda to, id: to.hgetall(self._keys.outgoing(id)))
        pairs: dict[str, list[Pair]] = {earlier_id: [] for earlier_id in stored}
        for earlier_id, fields in stored.items():
            for later_id, packed in fields.items():
                if pair := decode_pair(packed, earlier_id, later_id.decode(), self._links):
                    pairs[earlier_id].append(pair)
        return pairs

    def claims(self, later: Collection[str]) -> dict[str, list[Claim]]:
        stored = self._client.mget([self._keys.claims(id) for id in later]) if later else []
        return {id: decode_claims(content) for id, content in zip(later, stored, strict=True)}

    def claimants(self, earlier: Collection[str]) -> dict[str, set[str]]:
        stored = ask_each(self._client, earlier, lambda to, id: to.smembers(self._keys.claimants(id)))
        return {report_id: {member.decode() for member in members} for report_id, members in stored.items()}

    def reviews(self, later: Collection[str]) -> dict[str, Review]:
        ids = list(later)
        stored = zip(ids, self._client.hmget(self._keys.reviews, ids) if ids else [], strict=True)
        return {report_id: decode_review(review) for report_id, review in stored if review}

    def transact(self, prepare: Callable[[Transaction], None]) -> None:
        """`prepare` reads through the store, and queues writes on the transaction that it is given.

        It runs again if anything is committed meanwhile, or a link gets a new version. After that others
        wait for it, so that quick transactions cannot starve a slow one.
        """
        keys, me, attempts = self._keys, secrets.token_bytes(8), count()

        def attempt(transaction: Pipeline) -> None:
            if next(attempts):
                while self._client.set(keys.ledger_turn, me, px=TURN_MS, nx=True, get=True) not in (None, me):
                    time.sleep(0.003)
                transaction.unwatch()
                transaction.watch(*watched)
            elif transaction.exists(keys.ledger_turn):
                raise redis.WatchError
            transaction.multi()
            prepare(Transaction(transaction))
            transaction.incr(keys.ledger_version)

        watched = keys.ledger_version, keys.histories_version
        try:
            self._client.transaction(attempt, *watched)
        finally:
            if next(attempts) > 1 and self._client.get(keys.ledger_turn) == me:
                self._client.delete(keys.ledger_turn)

    def put_pairs(self, transaction: Transaction, arrived: Iterable[Record], pairs: Sequence[Pair]) -> None:
        pipeline = pipeline_of(transaction)
        hashes: dict[str, dict[str, bytes]] = defaultdict(dict)
        for pair in pairs:
            packed = encode_pair(pair, self._codes[pair.link])
            hashes[self._keys.incoming(pair.later)][pair.earlier] = packed
            hashes[self._keys.outgoing(pair.earlier)][pair.later] = packed
        for key, fields in hashes.items():
            pipeline.hset(key, mapping=fields)
        times = [(pair.later_time_us, pair.link[1]) for pair in pairs]
        times += [(record.time_us, record.camera) for record in arrived]
        if times:
            pipeline.zadd(self._keys.reached, {camera: at for at, camera in sorted(times)}, gt=True)

    def put_revision(
        self, transaction: Transaction, revision: Revision, deleted: Collection[str] = ()
    ) -> None:
        pipeline = pipeline_of(transaction)
        for later, review in revision.reviews.items():
            pipeline.hset(self._keys.reviews, later, encode_review(review))
        for later, claims in revision.claims.items():
            pipeline.set(self._keys.claims(later), encode_claims(claims))
            before, now = ({claim.earlier for claim in own} for own in (revision.old_claims[later], claims))
            for earlier in before - now:
                pipeline.srem(self._keys.claimants(earlier), later)
            for earlier in now - before:
                pipeline.sadd(self._keys.claimants(earlier), later)
        records = self._reports.get(id for id in revision.decisions if id not in deleted)
        for record in sorted(records.values(), key=lambda record: record.time_us):
            self._put_decision(transaction, record, revision.decisions[record.id])

    def drop_pairs(self, transaction: Transaction, ids: Collection[str]) -> None:
        pipeline_of(transaction).delete(*map(self._keys.incoming, ids), *map(self._keys.outgoing, ids))

    def retire(self, ids: Sequence[str], records: Iterable[Record]) -> None:
        """Withdraw fresh reports as candidates, and drop their pairs.

        This is no Redis transaction, which a full Redis would refuse. Any step can be done twice.
        """
        pipeline = self._client.pipeline(transaction=False)
        self.withdraw(Transaction(pipeline), records)
        pipeline.zrem(self._keys.fresh, *ids)
        pipeline.incr(self._keys.ledger_version)  # now no matcher adds a pair
        self.drop_pairs(Transaction(pipeline), ids)
        with suppress(redis.OutOfMemoryError):  # only the count was refused, and no matcher can commit either
            pipeline.execute()

    def drop_from_partners(self, transaction: Transaction, records: Collection[Record]) -> None:
        """One whose own pairs have expired no longer lists its partners, so those are sought by time."""
        pipeline = pipeline_of(transaction)
        keys, fresh = self._keys, self._reports.fresh([record.id for record in records])
        ends = (
            (keys.incoming, keys.outgoing, self._site.links_to, 0),
            (keys.outgoing, keys.incoming, self._site.links_from, 1),
        )
        for own, theirs, links_at, other_end in ends:
            reading, owners = (
                self._client.pipeline(transaction=False),
                list[tuple[str, Callable[[bytes], str]]](),
            )
            for record in records:
                owners.append((record.id, bytes.decode))
                reading.hkeys(own(record.id))
                for link in links_at(record.camera) if record.id not in fresh else ():
                    low, high = (index_member(record.time_us + way * link.bound_us[1]) for way in (-1, 1))
                    owners.append((record.id, member_id))
                    reading.zrangebylex(keys.offered(link.key[other_end]), f"[{low}", f"({high[:-1]};")
            for (id, partner_id), partners in zip(owners, reading.execute(), strict=True):
                for partner in partners:
                    pipeline.hdel(theirs(partner_id(partner)), id)

    def drop_claims(self, transaction: Transaction, ids: Sequence[str]) -> None:
        """With their reviews."""
        pipeline = pipeline_of(transaction)
        for id, stored in zip(ids, self._client.mget(map(self._keys.claims, ids)), strict=True):
            for claim in decode_claims(stored):
                pipeline.srem(self._keys.claimants(claim.earlier), id)
        pipeline.delete(*map(self._keys.claims, ids)).hdel(self._keys.reviews, *ids)

    def all_reviews(self) -> dict[str, Review]:
        stored = self._client.hscan_iter(self._keys.reviews, count=1000)
        return {id.decode(): decode_review(review) for id, review in stored}

    def _put_decision(self, transaction: Transaction, record: Record, decision: Decision) -> None:
        if decision == record.decision:
            return
        announced = _gist(decision) != _gist(record.decision)
        updated = record.model_copy(update={"decision": decision, "revision": record.revision + announced})
        self._reports.put_decision(transaction, updated, record.decision)
        if announced:
            change = DecisionChanged(record=updated, previous=record.decision, wall_time_us=wall_time_us())
            self._events.publish(transaction, change)


def _gist(decision: Decision) -> tuple[str, str | None, str | None, float]:
    """What a subscriber must hear of. Every new report nudges its neighbours' probabilities a little."""
    return decision.status, decision.matched_report, decision.review, round(decision.probability or 0, 1)

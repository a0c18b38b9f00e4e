"""Pair scores, claims and decisions, which change in whole transactions."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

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
from resight_service.storage.connection import read_sets
from resight_service.storage.encoding import (
    decode_claims,
    decode_review,
    encode_claims,
    encode_review,
)
from resight_service.storage.events import Events
from resight_service.storage.keys import Keys, index_member, member_id, member_time_us
from resight_service.storage.pairs import Pairs
from resight_service.storage.records import PLATE_FIELD, DecisionChanged, Record
from resight_service.storage.reports import Reports
from resight_service.storage.transactions import run_transaction
from resight_service.telemetry.clock import wall_time_us


class _Lookup(NamedTuple):
    """A search on one link for the reports that may pair with a new one."""

    reply_index: int
    link: Link
    report_id: str
    is_later: bool  # whether the new report is at the link's last camera


class RedisLedger:
    """The `Ledger` of a running service: its candidates, pairs, claims and reviews."""

    def __init__(
        self, client: Client, keys: Keys, site: Site, reports: Reports, pairs: Pairs, events: Events
    ) -> None:
        self._client = client
        self._keys = keys
        self._site = site
        self._reports = reports
        self._events = events
        self._pairs = pairs

    def offer(
        self, records: Collection[Record], timelines: Mapping[LinkKey, Timeline]
    ) -> list[tuple[Link, str, str]]:
        """Enter reports as candidates, and return the pairs they may form with those already entered.

        Each pair is its link, its earlier id and its later id. Entering and looking are one step, so
        whichever of two reports comes second finds the first.
        """
        transaction = self._client.pipeline()
        lookups = []
        members_by_camera: dict[str, dict[str, int]] = defaultdict(dict)
        for record in records:
            for link in self._site.links_from(record.camera):
                lookups.append(_Lookup(len(transaction), link, record.id, is_later=False))
                self._look_for_later(transaction, link, timelines[link.key], record.time_us)
            members_by_camera[record.camera][index_member(record.time_us, record.id)] = 0
        for camera, members in members_by_camera.items():
            transaction.zadd(self._keys.offered(camera), members)
        # These searches come last, so they also find the pairs within the batch.
        for record in records:
            for link in self._site.links_to(record.camera):
                lookups.append(_Lookup(len(transaction), link, record.id, is_later=True))
                self._look_for_earlier(transaction, link, timelines[link.key], record.time_us)
        replies = transaction.execute()

        links_by_pair = {}
        for lookup in lookups:
            for member in replies[lookup.reply_index]:
                if lookup.is_later:
                    links_by_pair[member_id(member), lookup.report_id] = lookup.link
                else:
                    links_by_pair[lookup.report_id, member_id(member)] = lookup.link
        return [(link, earlier, later) for (earlier, later), link in links_by_pair.items()]

    def withdraw(self, transaction: Transaction, records: Iterable[Record]) -> None:
        """Stop offering the reports as candidates."""
        pipeline = pipeline_of(transaction)
        for record in records:
            pipeline.zrem(self._keys.offered(record.camera), index_member(record.time_us, record.id))

    def oldest_candidate_us(self, camera: str) -> int | None:
        """The time of the camera's oldest report that still has its pairs."""
        oldest = self._client.zrangebylex(self._keys.offered(camera), "-", "+", start=0, num=1)
        return member_time_us(oldest[0]) if oldest else None

    def scored_until_us(self, links: Collection[LinkKey]) -> dict[LinkKey, int]:
        if not links:
            return {}
        times_us = self._client.zmscore(self._keys.decided_until, [to_camera for _, to_camera in links])
        return {link: int(time_us or 0) for link, time_us in zip(links, times_us, strict=True)}

    def incoming(self, later: Collection[str]) -> dict[str, list[Pair]]:
        return self._pairs.incoming(later)

    def outgoing(self, earlier: Collection[str]) -> dict[str, list[Pair]]:
        return self._pairs.outgoing(earlier)

    def claims(self, later: Collection[str]) -> dict[str, list[Claim]]:
        if not later:
            return {}
        stored = self._client.mget([self._keys.claims(later_id) for later_id in later])
        return {later_id: decode_claims(content) for later_id, content in zip(later, stored, strict=True)}

    def claimants(self, earlier: Collection[str]) -> dict[str, set[str]]:
        stored = read_sets(self._client, earlier, self._keys.claimants)
        return {earlier_id: {member.decode() for member in members} for earlier_id, members in stored.items()}

    def reviews(self, later: Collection[str]) -> dict[str, Review]:
        if not later:
            return {}
        ids = list(later)
        stored = zip(ids, self._client.hmget(self._keys.reviews, ids), strict=True)
        return {later_id: decode_review(content) for later_id, content in stored if content}

    def all_reviews(self) -> dict[str, Review]:
        stored = self._client.hscan_iter(self._keys.reviews, count=1000)
        return {later_id.decode(): decode_review(content) for later_id, content in stored}

    def transact(self, prepare: Callable[[Transaction], None]) -> None:
        """Commit the writes that `prepare` queues on the transaction that it is given.

        `prepare` reads through the stores as usual. It runs again if anything is committed meanwhile, or
        if a link gets a new version.
        """
        run_transaction(self._client, self._keys, prepare)

    def put_pairs(self, transaction: Transaction, arrived: Iterable[Record], pairs: Sequence[Pair]) -> None:
        """Store pairs, and move on the time up to which each camera is decided."""
        self._pairs.put(transaction, pairs)

        times = []
        for pair in pairs:
            _, to_camera = pair.link
            times.append((pair.later_time_us, to_camera))
        times += [(one.time_us, one.camera) for one in arrived if not (one.is_leap or one.wrong_clock)]
        newest_us = {camera: time_us for time_us, camera in sorted(times)}  # each camera's last time stays
        if newest_us:
            pipeline_of(transaction).zadd(self._keys.decided_until, newest_us, gt=True)

    def put_revision(
        self,
        transaction: Transaction,
        revision: Revision,
        deleted: Collection[str] = (),
        ruled_on: str | None = None,
    ) -> None:
        """Store a revision's reviews, claims and decisions. Reports in `deleted` get no decision.

        The report `ruled_on` has a new verdict, which is worth an event even if its decision stays.
        """
        pipeline = pipeline_of(transaction)
        for later_id, review in revision.reviews.items():
            pipeline.hset(self._keys.reviews, later_id, encode_review(review))
        for later_id, claims in revision.claims.items():
            self._put_claims(pipeline, later_id, revision.old_claims[later_id], claims)
        records = self._reports.get(later_id for later_id in revision.decisions if later_id not in deleted)
        for record in sorted(records.values(), key=lambda record: record.time_us):
            self.put_decision(transaction, record, revision.decisions[record.id], record.id == ruled_on)

    def put_decision(
        self, transaction: Transaction, record: Record, decision: Decision, has_new_verdict: bool = False
    ) -> None:
        """Store a report's decision, with an event if the change is worth one."""
        if decision == record.decision and not has_new_verdict:
            return
        needs_event = has_new_verdict or _announced_part(decision) != _announced_part(record.decision)
        revision = record.revision + 1 if needs_event else record.revision
        updated = record.model_copy(update={"decision": decision, "revision": revision})
        self._reports.put_decision(transaction, updated, record.decision)
        if needs_event:
            change = DecisionChanged(record=updated, previous=record.decision, wall_time_us=wall_time_us())
            self._events.publish(transaction, change)

    def retire(self, ids: Sequence[str], records: Iterable[Record]) -> None:
        """Withdraw fresh reports as candidates, and drop their pairs and their plates' hashes.

        This is not a Redis transaction, which a full Redis would refuse. Any step can be done twice.
        """
        pipeline = self._client.pipeline(transaction=False)
        self.withdraw(Transaction(pipeline), records)
        for report_id in ids:
            pipeline.hdel(self._keys.report(report_id), PLATE_FIELD)
        pipeline.zrem(self._keys.fresh, *ids)
        pipeline.zrem(self._keys.to_move, *ids)
        pipeline.incr(self._keys.ledger_version)  # a matcher that is about to add a pair must now retry
        self.drop_pairs(Transaction(pipeline), ids)
        # A full Redis refuses only the increment, and then no matcher can commit either.
        with suppress(redis.OutOfMemoryError):
            pipeline.execute()

    def drop_pairs(self, transaction: Transaction, ids: Collection[str]) -> None:
        """Delete the reports' own copies of their pairs."""
        self._pairs.drop(transaction, ids)

    def drop_from_partners(self, transaction: Transaction, records: Collection[Record]) -> set[str]:
        """Delete the copies of the reports' pairs that their partners hold, and return the partners' ids."""
        fresh_ids = self._reports.fresh([record.id for record in records])
        return self._pairs.drop_from_partners(transaction, records, fresh_ids)

    def drop_claims(self, transaction: Transaction, ids: Sequence[str]) -> None:
        """Delete the reports' claims and reviews."""
        pipeline = pipeline_of(transaction)
        for later_id, claims in self.claims(ids).items():
            for claim in claims:
                pipeline.srem(self._keys.claimants(claim.earlier), later_id)
        pipeline.delete(*(self._keys.claims(later_id) for later_id in ids))
        pipeline.hdel(self._keys.reviews, *ids)

    def _look_for_earlier(self, pipeline: Pipeline, link: Link, timeline: Timeline, later_us: int) -> None:
        """Queue the search for the newest candidates in a later report's window."""
        shortest_us, longest_us = timeline.at(later_us).window_us
        low = f"[{index_member(later_us - longest_us)}"
        high = f"({index_member(later_us - shortest_us + 1)}"
        pipeline.zrevrangebylex(self._keys.offered(link.from_camera), high, low, start=0, num=MAX_CANDIDATES)

    def _look_for_later(self, pipeline: Pipeline, link: Link, timeline: Timeline, earlier_us: int) -> None:
        """Queue the search for the oldest later reports whose window may hold an earlier report."""
        shortest_us, longest_us = timeline.widest_us(earlier_us)
        low = f"[{index_member(earlier_us + shortest_us)}"
        high = f"({index_member(earlier_us + longest_us + 1)}"
        pipeline.zrangebylex(self._keys.offered(link.to_camera), low, high, start=0, num=MAX_CANDIDATES)

    def _put_claims(
        self, pipeline: Pipeline, later_id: str, old_claims: Sequence[Claim], new_claims: Sequence[Claim]
    ) -> None:
        pipeline.set(self._keys.claims(later_id), encode_claims(new_claims))
        claimed_before = {claim.earlier for claim in old_claims}
        claimed_now = {claim.earlier for claim in new_claims}
        for earlier_id in claimed_before - claimed_now:
            pipeline.srem(self._keys.claimants(earlier_id), later_id)
        for earlier_id in claimed_now - claimed_before:
            pipeline.sadd(self._keys.claimants(earlier_id), later_id)


def _announced_part(decision: Decision) -> tuple[str, str | None, str | None, float]:
    """Return the part of a decision whose change is worth an event.

    The probability is rounded, because every new report moves its neighbours' probabilities a little.
    """
    return decision.status, decision.matched_report, decision.review, round(decision.probability or 0, 1)

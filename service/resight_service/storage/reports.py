"""Storing reports, and finding them again."""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from resight.analytics.observations import ambiguous_link
from resight.association.assignment import PENDING, Decision
from resight.common.errors import InputError
from resight.common.reports import Report
from resight.common.spans import Span
from resight.links.sample import BestCandidate
from resight.site import Site
from resight_service.storage.client import Pipeline, Transaction, pipeline_of
from resight_service.storage.connection import Connections, ask_each
from resight_service.storage.crops import CropStore, crop_digest
from resight_service.storage.keys import Keys, index_member, member_id, pass_member, trip_member
from resight_service.storage.records import Record

Outcome = Literal["accepted", "duplicate", "conflict"]

MAX_SCANNED = 5000  # for one page; a filter that few reports pass gives a short page and a cursor

_ACCEPT = """#!lua
local report, all, of_camera, newest, queue, passes, arrivals, fresh = unpack(KEYS)
local id, fingerprint, record, member, camera, time_us, lateness_us, pass = unpack(ARGV, 1, 8)
local known = redis.call('HGET', report, 'fingerprint')
if known then return known == fingerprint and 'duplicate' or 'conflict' end
local late = {}
for index, other_us in ipairs(redis.call('ZMSCORE', newest, unpack(ARGV, 9))) do
    if other_us and tonumber(other_us) - tonumber(time_us) > tonumber(lateness_us) then
        table.insert(late, ARGV[8 + index])
    end
end
local now = redis.call('TIME')
local now_ms = now[1] * 1000 + now[2] / 1000
redis.call('XADD', queue, '*', 'report', id)
redis.call('ZADD', arrivals, now_ms, id)
redis.call('ZADD', fresh, now_ms, id)
redis.call('ZADD', all, 0, member)
redis.call('ZADD', of_camera, 0, member)
redis.call('ZADD', passes, time_us, pass)
redis.call('ZADD', newest, 'GT', time_us, camera)
late = #late > 0 and cjson.encode(late) or '[]'
redis.call('HSET', report, 'fingerprint', fingerprint, 'record', record, 'late', late)
return 'accepted'
"""
_ACCEPT_DIGEST = hashlib.sha1(_ACCEPT.encode(), usedforsecurity=False).hexdigest()


@dataclass(frozen=True)
class Query:
    camera: str | None = None
    among: Literal["reports", "matches", "reviews"] = "reports"
    since_us: int | None = None
    until_us: int | None = None  # exclusive
    newest_first: bool = True
    after: str | None = None  # a place that an earlier page gave
    limit: int = 100


def fingerprint(report: Report) -> str:
    described = repr((report.camera, report.time_us, report.centre, report.vehicle_class, report.heading_deg))
    return hashlib.sha256(described.encode() + b"".join(report.crops)).hexdigest()[:32]


class Reports:
    """The store of reports, with their decisions and the indexes of both."""

    def __init__(self, connections: Connections, keys: Keys, site: Site, crops: CropStore) -> None:
        self._connections = connections
        self._client = connections.home
        self._keys = keys
        self._site = site
        self._crops = crops

    def add(self, reports: Sequence[Report]) -> list[Outcome]:
        """Store reports with their crops, and queue them. Inputs call `Intake.accept`, which calls this.

        Each is stored whole or not at all. A report whose id is taken leaves only its crops.
        """
        digests_by_report = []
        crops: dict[str, bytes] = {}
        for report in reports:
            digests = tuple(crop_digest(report.id, crop) for crop in report.crops)
            digests_by_report.append(digests)
            crops.update(zip(digests, report.crops, strict=True))

        def put_crops(transaction: Transaction) -> None:
            self._crops.put(transaction, crops, self._site.retention.crops_s)

        def put_reports(transaction: Transaction) -> None:
            pipeline = pipeline_of(transaction)
            pipeline.script_load(_ACCEPT)
            for report, digests in zip(reports, digests_by_report, strict=True):
                self._queue_acceptance(pipeline, report, digests)

        _script_digest, *outcomes = self._connections.write(put_crops, put_reports)
        return [outcome.decode() for outcome in outcomes]

    def get(self, ids: Iterable[str]) -> dict[str, Record]:
        """The records of those that exist."""
        stored = ask_each(self._client, ids, lambda to, report_id: to.hgetall(self._keys.report(report_id)))
        return {report_id: _parse(fields) for report_id, fields in stored.items() if b"record" in fields}

    def require(self, report_id: str) -> Record:
        if not (record := self.get([report_id]).get(report_id)):
            raise InputError(f"there is no report {report_id!r}", "not_found")
        return record

    def fresh(self, ids: Collection[str]) -> set[str]:
        """Those whose crops and pair scores are still kept."""
        arrivals = self._client.zmscore(self._keys.fresh, list(ids)) if ids else []
        return {id for id, arrived_ms in zip(ids, arrivals, strict=True) if arrived_ms}

    def whole(self, ids: Iterable[str]) -> list[Report]:
        """Those that still have crops, with them."""
        records = self.get(ids).values()
        crops = self._crops.get(digest for record in records for digest in record.crop_digests)
        reports = [record.to_report(crops[digest] for digest in record.crop_digests) for record in records]
        return [report for report in reports if report.crops]

    def successor(self, earlier: str) -> str | None:
        """Return the id of the report that is matched to this one, if there is any."""
        later = self._client.srandmember(self._keys.successor(earlier))
        return later.decode() if later else None

    def fresh_ids(self, camera: str, span: Span, most: int) -> list[str]:
        """The newest in the span, in time order."""
        ends = f"({index_member(span[1])}", f"[{index_member(span[0])}"
        return list(map(member_id, self._client.zrevrangebylex(self._keys.offered(camera), *ends, 0, most)))[
            ::-1
        ]

    def fresh_counts(self, starts: Iterable[tuple[str, int]]) -> dict[tuple[str, int], int]:
        """Of each camera from a time on."""
        return ask_each(
            self._client,
            starts,
            lambda to, one: to.zlexcount(self._keys.offered(one[0]), f"[{index_member(one[1])}", "+"),
        )

    def put_decision(self, transaction: Transaction, record: Record, previous: Decision) -> None:
        stored = {
            "decision": record.decision.model_dump_json(exclude_defaults=True),
            "revision": record.revision,
        }
        pipeline_of(transaction).hset(self._keys.report(record.id), mapping=stored)
        self._index(transaction, record, record.decision, previous)

    def delete(self, transaction: Transaction, record: Record) -> None:
        pipeline = pipeline_of(transaction)
        keys, member = self._keys, index_member(record.time_us, record.id)
        self._index(transaction, record, PENDING, record.decision)
        pipeline.zrem(keys.reports(None), member).zrem(keys.reports(record.camera), member)
        pipeline.zrem(keys.passes(record.camera), pass_member(record.time_us, record.id, record.heading_deg))
        pipeline.delete(keys.report(record.id))

    def _index(
        self, transaction: Transaction, record: Record, decision: Decision, previous: Decision
    ) -> None:
        pipeline = pipeline_of(transaction)
        member, keys = index_member(record.time_us, record.id), self._keys
        if decision.review:
            pipeline.zadd(keys.reviewed, {member: 0})
        elif previous.review:
            pipeline.zrem(keys.reviewed, member)
        if link := ambiguous_link(previous, record.camera):
            pipeline.zrem(keys.doubts(link), record.id)
        if link := ambiguous_link(decision, record.camera):
            pipeline.zadd(keys.doubts(link), {record.id: record.time_us})
        if (lead := BestCandidate.of(previous)) and not lead.matched:
            trip = trip_member(record.id, lead.report, lead.travel_time_s)
            pipeline.zrem(keys.leads((lead.camera, record.camera)), trip)
        if (lead := BestCandidate.of(decision)) and not lead.matched:
            trip = trip_member(record.id, lead.report, lead.travel_time_s)
            pipeline.zadd(keys.leads((lead.camera, record.camera)), {trip: record.time_us})
        if decision.matched_report == previous.matched_report:
            return
        if previous.matched_report and previous.matched_camera:
            trip = trip_member(record.id, previous.matched_report, previous.travel_time_s)
            pipeline.zrem(keys.trips((previous.matched_camera, record.camera)), trip)
            pipeline.srem(keys.successor(previous.matched_report), record.id)
            pipeline.zrem(keys.matches(None), member).zrem(keys.matches(record.camera), member)
        if decision.matched_report and decision.matched_camera:
            trip = trip_member(record.id, decision.matched_report, decision.travel_time_s)
            pipeline.zadd(keys.trips((decision.matched_camera, record.camera)), {trip: record.time_us})
            pipeline.sadd(keys.successor(decision.matched_report), record.id)
            pipeline.zadd(keys.matches(None), {member: 0}).zadd(keys.matches(record.camera), {member: 0})

    def page(self, query: Query, keep: Callable[[Record], bool]) -> tuple[list[Record], str | None]:
        """Records in time order, and the place to go on from, if there may be more."""
        found, place = list[Record](), query.after
        for _ in range(0, MAX_SCANNED, query.limit + 1):
            members = self._members(query, place)
            records = self.get(map(member_id, members))
            for member in members:
                if (record := records.get(member_id(member))) and keep(record):
                    if len(found) == query.limit:
                        return found, place
                    found.append(record)
                place = member.decode()
            if len(members) <= query.limit:
                return found, None
        return found, place

    def ids_in_chunks(self, camera: str, size: int) -> Iterator[list[str]]:
        """Yield the ids of a camera's reports in time order. The caller may delete them as it goes."""
        start = b"-"
        while members := self._client.zrangebylex(self._keys.reports(camera), start, "+", 0, size):
            yield [member_id(member) for member in members]
            start = b"(" + members[-1]

    def oldest_us(self, camera: str) -> int | None:
        for _, time_us in self._client.zrange(self._keys.passes(camera), 0, 0, withscores=True):
            return int(time_us)
        return None

    def forget_newest(self, camera: str) -> None:
        """Take the camera out of `newest_us`."""
        self._client.zrem(self._keys.newest, camera)

    def counts(self, cameras: Iterable[str]) -> dict[str, int]:
        return ask_each(self._client, cameras, lambda to, camera: to.zcard(self._keys.reports(camera)))

    def newest_us(self, decided: bool = False) -> dict[str, int]:
        scored = self._client.zrange(
            self._keys.reached if decided else self._keys.newest, 0, -1, withscores=True
        )
        return {camera.decode(): int(time_us) for camera, time_us in scored}

    def undecided_us(self) -> dict[str, int]:
        """By how much each camera's newest decision trails its newest report."""
        newest, decided = self.newest_us(), self.newest_us(decided=True)
        firsts = ask_each(
            self._client,
            newest.keys() - decided.keys(),
            lambda to, camera: to.zrange(self._keys.passes(camera), 0, 0, withscores=True),
        )
        decided |= {camera: int(first[0][1]) for camera, first in firsts.items() if first}
        return {camera: max(0, at_us - decided.get(camera, at_us)) for camera, at_us in newest.items()}

    def totals(self) -> tuple[int, int]:
        """How many reports there are, and how many are matched."""
        both = self._client.pipeline(transaction=False).zcard(self._keys.reports(None))
        reports, matches = both.zcard(self._keys.matches(None)).execute()
        return reports, matches

    def _members(self, query: Query, place: str | None) -> list[bytes]:
        index = {
            "reports": self._keys.reports(query.camera),
            "matches": self._keys.matches(query.camera),
            "reviews": self._keys.reviewed,
        }[query.among]
        low = index_member(query.since_us or 0)
        high = "~" if query.until_us is None else index_member(query.until_us)
        if query.newest_first:
            return list(
                self._client.zrevrangebylex(
                    index, f"({min(high, place or high)}", f"({low}", 0, query.limit + 1
                )
            )
        return list(
            self._client.zrangebylex(index, f"({max(low, place or low)}", f"({high}", 0, query.limit + 1)
        )

    def _queue_acceptance(self, pipeline: Pipeline, report: Report, crop_digests: tuple[str, ...]) -> None:
        camera, keys = report.camera, self._keys
        record = Record(
            id=report.id,
            camera=camera,
            time_us=report.time_us,
            crop_digests=crop_digests,
            centre=report.centre,
            vehicle_class=report.vehicle_class,
            heading_deg=report.heading_deg,
        )
        links = *self._site.links_from(camera), *self._site.links_to(camera)
        linked = {camera, *(end for link in links for end in link.key)}
        touched = (
            keys.report(report.id),
            keys.reports(None),
            keys.reports(camera),
            keys.newest,
            keys.to_build,
            keys.passes(camera),
            keys.arrivals,
            keys.fresh,
        )
        stored = (report.id, fingerprint(report), record.model_dump_json(exclude_defaults=True))
        timing = (
            index_member(report.time_us, report.id),
            camera,
            report.time_us,
            round(self._site.lateness_s * 1e6),
            pass_member(report.time_us, report.id, report.heading_deg),
        )
        pipeline.evalsha(_ACCEPT_DIGEST, len(touched), *touched, *stored, *timing, *linked)


def _parse(fields: dict[bytes, bytes]) -> Record:
    record = Record.model_validate_json(fields[b"record"])
    if fields[b"late"] != b"[]":
        record.late_behind = tuple(json.loads(fields[b"late"]))
    if b"decision" in fields:
        record.decision, record.revision = (
            Decision.model_validate_json(fields[b"decision"]),
            int(fields[b"revision"]),
        )
    return record

"""Storing reports, and finding them again."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from resight.association.assignment import PENDING, Decision
from resight.common.errors import InputError
from resight.common.reports import Report
from resight.common.spans import Span
from resight.site import Site
from resight_service.storage.acceptance import load_script, queue_acceptance
from resight_service.storage.client import Pipeline, Transaction, pipeline_of
from resight_service.storage.connection import Connections, ask_each, read_hashes
from resight_service.storage.crops import CropStore, crop_digest
from resight_service.storage.decision_indexes import reindex_decision
from resight_service.storage.history.marks import mark_changed
from resight_service.storage.keys import Keys, first_score, index_member, member_id, member_time_us
from resight_service.storage.passes import parse_passes, pass_member
from resight_service.storage.records import TIMING_FIELD, WRONG_CLOCK, Record, parse_record
from resight_service.telemetry.clock import wall_time_us

AcceptResult = Literal["accepted", "duplicate", "conflict", "deleted"]

MAX_SCANNED = 5000  # for one page; a filter that few reports pass gives a short page and a cursor
_AFTER_ALL_MEMBERS = "~"  # a bound that sorts after every member of a time index


@dataclass(frozen=True)
class Query:
    """A request for one page of reports."""

    camera: str | None = None
    among: Literal["reports", "matches", "reviews"] = "reports"
    since_us: int | None = None
    until_us: int | None = None  # exclusive
    newest_first: bool = True
    after: str | None = None  # the cursor that the previous page gave
    limit: int = 100


def fingerprint(report: Report) -> str:
    """Return a digest of a report's content, which tells a duplicate from a conflict.

    It leaves out the plate, which could be guessed from a digest that has no secret.
    """
    described = repr((report.camera, report.time_us, report.centre, report.vehicle_class, report.heading_deg))
    if report.entry_line:  # A report without lines keeps the digest that format 1 stored.
        described += repr((report.entry_line, report.exit_line))
    return hashlib.sha256(described.encode() + b"".join(report.crops)).hexdigest()[:32]


class Reports:
    """The store of reports, with their decisions and the indexes of both."""

    def __init__(self, connections: Connections, keys: Keys, site: Site, crops: CropStore) -> None:
        self._connections = connections
        self._client = connections.home
        self._keys = keys
        self._site = site
        self._crops = crops

    def add(self, reports: Sequence[Report], arrived_us: int | None = None) -> list[AcceptResult]:
        """Store reports with their crops, and queue them. Inputs call `Intake.accept`, which calls this.

        Each is stored whole or not at all. A report whose id is taken leaves only its crops.
        """
        arrived_us = arrived_us or wall_time_us()
        records = [_new_record(report) for report in reports]
        crops: dict[str, bytes] = {}
        for report, record in zip(reports, records, strict=True):
            crops.update(zip(record.crop_digests, report.crops, strict=True))

        def put_crops(transaction: Transaction) -> None:
            self._crops.put(transaction, crops, self._site.retention.crops_s)

        def put_reports(transaction: Transaction) -> None:
            pipeline = pipeline_of(transaction)
            mark_changed(pipeline, self._keys, records)
            load_script(pipeline)
            for report, record in zip(reports, records, strict=True):
                queue_acceptance(pipeline, self._keys, self._site, record, fingerprint(report), arrived_us)

        replies = self._connections.write(put_crops, put_reports)
        return [outcome.decode() for outcome in replies[len(replies) - len(reports) :]]

    def get(self, ids: Iterable[str]) -> dict[str, Record]:
        """Return the records of those reports that exist."""
        stored = read_hashes(self._client, ids, self._keys.report)
        return {
            report_id: parse_record(fields) for report_id, fields in stored.items() if b"record" in fields
        }

    def require(self, report_id: str) -> Record:
        """Return a report's record, or raise an InputError if there is none."""
        record = self.get([report_id]).get(report_id)
        if not record:
            raise InputError(f"there is no report {report_id!r}", "not_found")
        return record

    def fresh(self, ids: Collection[str]) -> set[str]:
        """Return those of the reports whose crops and pair scores are still kept."""
        if not ids:
            return set()
        arrivals_ms = self._client.zmscore(self._keys.fresh, list(ids))
        return {report_id for report_id, arrived_ms in zip(ids, arrivals_ms, strict=True) if arrived_ms}

    def with_crops(self, ids: Iterable[str]) -> list[Report]:
        """Return the reports with their crops. Those whose crops have all expired are left out."""
        records = self.get(ids).values()
        crops = self._crops.get(digest for record in records for digest in record.crop_digests)
        reports = [record.to_report(crops[digest] for digest in record.crop_digests) for record in records]
        return [report for report in reports if report.crops]

    def best_crops(self, ids: Iterable[str]) -> dict[str, bytes]:
        """Return the best view of each report that still has it, by report id."""
        records = self.get(ids).values()
        crops_by_digest = self._crops.get(record.crop_digests[0] for record in records)
        return {record.id: crop for record in records if (crop := crops_by_digest[record.crop_digests[0]])}

    def successor(self, earlier: str) -> str | None:
        """Return the id of the report that is matched to this one, if there is any."""
        later = self._client.srandmember(self._keys.successor(earlier))
        return later.decode() if later else None

    def fresh_ids(self, camera: str, span: Span, most: int) -> list[str]:
        """Return the ids of the camera's newest candidates in the span, in time order."""
        start_us, end_us = span
        newest_first = self._client.zrevrangebylex(
            self._keys.offered(camera),
            f"({index_member(end_us)}",
            f"[{index_member(start_us)}",
            start=0,
            num=most,
        )
        return [member_id(member) for member in reversed(newest_first)]

    def newest_ids(self, windows: Iterable[tuple[str, Span]], most: int) -> dict[tuple[str, Span], list[str]]:
        """For each camera and span, return the ids of the camera's newest reports in it."""

        def read(pipeline: Pipeline, window: tuple[str, Span]) -> None:
            camera, (start_us, end_us) = window
            high = f"({index_member(end_us)}"
            low = f"[{index_member(start_us)}"
            pipeline.zrevrangebylex(self._keys.reports(camera), high, low, start=0, num=most)

        found = ask_each(self._client, windows, read)
        return {window: [member_id(member) for member in members] for window, members in found.items()}

    def fresh_counts(self, starts: Iterable[tuple[str, int]]) -> dict[tuple[str, int], int]:
        """For each camera and time, count the camera's candidates from that time on."""

        def count(pipeline: Pipeline, start: tuple[str, int]) -> None:
            camera, since_us = start
            pipeline.zlexcount(self._keys.offered(camera), f"[{index_member(since_us)}", "+")

        return ask_each(self._client, starts, count)

    def put_decision(self, transaction: Transaction, record: Record, previous: Decision) -> None:
        stored = {
            "decision": record.decision.model_dump_json(exclude_defaults=True),
            "revision": record.revision,
        }
        pipeline = pipeline_of(transaction)
        pipeline.hset(self._keys.report(record.id), mapping=stored)
        reindex_decision(pipeline, self._keys, record, old=previous, new=record.decision)

    def delete(self, transaction: Transaction, record: Record) -> None:
        pipeline = pipeline_of(transaction)
        keys = self._keys
        member = index_member(record.time_us, record.id)
        reindex_decision(pipeline, keys, record, old=record.decision, new=PENDING)
        pipeline.zrem(keys.reports(None), member)
        pipeline.zrem(keys.reports(record.camera), member)
        pipeline.zrem(keys.passes(record.camera), pass_member(record), pass_member(record, with_labels=False))
        pipeline.zrem(keys.clock_arrivals(record.camera), member)
        pipeline.delete(keys.report(record.id))
        mark_changed(pipeline, keys, [record])

    def set_aside(self, transaction: Transaction, record: Record) -> None:
        """Mark a report as timed by a wrong clock, and take it out of the statistics."""
        pipeline = pipeline_of(transaction)
        pipeline.hset(self._keys.report(record.id), TIMING_FIELD, WRONG_CLOCK)
        pipeline.zrem(self._keys.passes(record.camera), pass_member(record))
        mark_changed(pipeline, self._keys, [record])

    def rewind_newest(self, transaction: Transaction, gone: Collection[Record]) -> dict[str, int]:
        """Take each camera's newest and decided times back to those of its other reports.

        The result has the new time of each camera that loses its newest report, which is 0 if none is left.
        """
        counted = [record for record in gone if not record.wrong_clock]
        gone_ids = {record.id for record in counted}
        last_members = ask_each(
            self._client,
            (record.camera for record in counted),
            lambda pipeline, camera: pipeline.zrange(self._keys.passes(camera), -len(counted) - 1, -1),
        )
        times_us = {}
        for camera, members in last_members.items():
            last = parse_passes(camera, members)
            if last and last[-1].id in gone_ids:
                times_us[camera] = max((one.time_us for one in last if one.id not in gone_ids), default=0)

        pipeline = pipeline_of(transaction)
        for camera, time_us in times_us.items():
            for key in (self._keys.newest, self._keys.decided_until):
                if time_us:
                    pipeline.zadd(key, {camera: time_us}, xx=True, lt=True)
                else:
                    pipeline.zrem(key, camera)
        return times_us

    def page(self, query: Query, keep: Callable[[Record], bool]) -> tuple[list[Record], str | None]:
        """Return the query's records that `keep` accepts, and a cursor if there may be more."""
        page: list[Record] = []
        cursor = query.after
        batch_size = query.limit + 1  # the extra one shows whether there is a next page
        for _ in range(0, MAX_SCANNED, batch_size):
            members = self._index_members(query, cursor, batch_size)
            records = self.get(member_id(member) for member in members)
            for member in members:
                record = records.get(member_id(member))
                if record and keep(record):
                    if len(page) == query.limit:
                        return page, cursor
                    page.append(record)
                cursor = member.decode()
            if len(members) < batch_size:
                return page, None
        return page, cursor

    def count(self, query: Query) -> int:
        """Return how many records all the query's pages go through."""
        index, low, high = self._index_range(query)
        return int(self._client.zlexcount(index, f"({low}", f"({high}"))

    def time_at(self, query: Query, skip: int) -> int | None:
        """Return the time of the query's record that comes after the first `skip`, if there is one."""
        members = self._index_members(query, cursor=None, count=skip + 1)
        return member_time_us(members[skip]) if len(members) > skip else None

    def ids_in_chunks(self, camera: str, size: int) -> Iterator[list[str]]:
        """Yield the ids of a camera's reports in time order. The caller may delete them as it goes."""
        start = b"-"
        while members := self._client.zrangebylex(self._keys.reports(camera), start, "+", 0, size):
            yield [member_id(member) for member in members]
            start = b"(" + members[-1]

    def oldest_us(self, camera: str) -> int | None:
        """Return the time of the camera's oldest report that is kept."""
        return first_score(self._client.zrange(self._keys.passes(camera), 0, 0, withscores=True))

    def forget_newest(self, camera: str) -> None:
        """Take the camera out of `newest_us`."""
        self._client.zrem(self._keys.newest, camera)

    def counts(self, cameras: Iterable[str]) -> dict[str, int]:
        return ask_each(
            self._client, cameras, lambda pipeline, camera: pipeline.zcard(self._keys.reports(camera))
        )

    def newest_us(self, decided: bool = False) -> dict[str, int]:
        """Return the time of each camera's newest report, or of its newest decided one."""
        key = self._keys.decided_until if decided else self._keys.newest
        times_us = self._client.zrange(key, 0, -1, withscores=True)
        return {camera.decode(): int(time_us) for camera, time_us in times_us}

    def undecided_us(self) -> dict[str, int]:
        """Return by how much each camera's newest decision trails its newest report."""
        newest_us = self.newest_us()
        decided_us = self.newest_us(decided=True)

        # A camera with no decision yet trails from its oldest report.
        oldest_reports = ask_each(
            self._client,
            newest_us.keys() - decided_us.keys(),
            lambda pipeline, camera: pipeline.zrange(self._keys.passes(camera), 0, 0, withscores=True),
        )
        for camera, reply in oldest_reports.items():
            oldest_us = first_score(reply)
            decided_us[camera] = newest_us[camera] if oldest_us is None else oldest_us
        return {camera: max(0, time_us - decided_us[camera]) for camera, time_us in newest_us.items()}

    def totals(self) -> tuple[int, int]:
        """Return how many reports there are, and how many are matched."""
        pipeline = self._client.pipeline(transaction=False)
        pipeline.zcard(self._keys.reports(None))
        pipeline.zcard(self._keys.matches(None))
        reports, matches = pipeline.execute()
        return reports, matches

    def _index_range(self, query: Query) -> tuple[str, str, str]:
        """Return the key of the query's time index, and the bounds that its members lie between."""
        index = {
            "reports": self._keys.reports(query.camera),
            "matches": self._keys.matches(query.camera),
            "reviews": self._keys.reviewed,
        }[query.among]
        low = index_member(query.since_us or 0)
        high = _AFTER_ALL_MEMBERS if query.until_us is None else index_member(query.until_us)
        return index, low, high

    def _index_members(self, query: Query, cursor: str | None, count: int) -> list[bytes]:
        """Read the members of the query's time index that come next after the cursor."""
        index, low, high = self._index_range(query)
        if query.newest_first:
            if cursor:
                high = min(high, cursor)
            return list(self._client.zrevrangebylex(index, f"({high}", f"({low}", start=0, num=count))
        if cursor:
            low = max(low, cursor)
        return list(self._client.zrangebylex(index, f"({low}", f"({high}", start=0, num=count))


def _new_record(report: Report) -> Record:
    return Record(
        id=report.id,
        camera=report.camera,
        time_us=report.time_us,
        crop_digests=tuple(crop_digest(report.id, crop) for crop in report.crops),
        centre=report.centre,
        vehicle_class=report.vehicle_class,
        heading_deg=report.heading_deg,
        entry_line=report.entry_line,
        exit_line=report.exit_line,
        plate_hash=report.plate_hash,
    )

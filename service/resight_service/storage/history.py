"""Reading and archiving what the statistics are made from."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol

from resight.analytics.observations import Observations, Pass
from resight.common.errors import InputError
from resight.common.spans import Span
from resight.site import Site
from resight.site.link import LinkKey
from resight_service.storage.archive import Archive
from resight_service.storage.archive_rows import DecidedReports, Trip, with_archived
from resight_service.storage.cameras import Cameras
from resight_service.storage.client import Client, Transaction
from resight_service.storage.conditions import Conditions
from resight_service.storage.connection import ask_each
from resight_service.storage.keys import CameraHour, Keys, parse_members
from resight_service.storage.records import Record

DAY_US = 86_400_000_000
MAX_REPORTS = 500_000  # for one query


class HistoryStore(Protocol):
    """The source of the statistics: the reports that are kept, and an archive of those that have expired."""

    def observations(self, cameras: Collection[str], span: Span, archived: bool = True) -> Observations:
        """Return what the cameras saw in the span. Archived reports have made-up ids."""

    def extent(self, cameras: Collection[str], watched_too: bool = True) -> Span | None:
        """Return the span in which these cameras have reported, or watched within a day of that.

        The limit keeps today's heartbeat from stretching last year's recording.
        """

    def fits(self, cameras: Collection[str], span: Span) -> bool:
        """Return whether the span holds few enough reports for one call of `observations`."""

    def archive(
        self, transaction: Transaction, records: Iterable[Record], arrived_ms: Mapping[str, float]
    ) -> None:
        """Keep what the statistics need of the reports that the transaction deletes."""

    def delete_camera(self, camera: str) -> None:
        """Delete from the archive the camera's reports, and its part in other cameras' trips."""

    def expire(self, before_ms: float) -> None:
        """Delete from the archive the hours whose last report arrived before this time."""


class RedisHistoryStore:
    """A `HistoryStore` on the indexes of reports and decisions, with its archive in Redis too."""

    def __init__(
        self, client: Client, keys: Keys, site: Site, cameras: Cameras, conditions: Conditions
    ) -> None:
        self._client = client
        self._keys = keys
        self._site = site
        self._cameras = cameras
        self._conditions = conditions
        self._archive = Archive(client, keys)

    def extent(self, cameras: Collection[str], watched_too: bool = True) -> Span | None:
        reported_us, watched_us = self._read_ends_us(cameras)
        for time_us in self._archive.ends_us(cameras):
            reported_us += [time_us, time_us + 1]
        if reported_us:
            earliest_us = min(reported_us) - DAY_US
            latest_us = max(reported_us) + DAY_US
            watched_us = [time_us for time_us in watched_us if earliest_us < time_us < latest_us]

        ends_us = reported_us + watched_us if watched_too else reported_us
        if not ends_us:
            return None
        return min(ends_us), max(ends_us)

    def fits(self, cameras: Collection[str], span: Span) -> bool:
        counts = ask_each(
            self._client, cameras, lambda pipeline, camera: pipeline.zcount(self._keys.passes(camera), *span)
        )
        return bool(sum(counts.values()) + self._archive.count(cameras, span) <= MAX_REPORTS)

    def observations(self, cameras: Collection[str], span: Span, archived: bool = True) -> Observations:
        if not self.fits(cameras, span):
            raise InputError(f"that period holds over {MAX_REPORTS:,} reports: shorten it", "period_too_long")
        links = [link.key for camera in cameras for link in self._site.links_to(camera)]
        hours = self._archive.hours(cameras, span) if archived else []
        traffic = self._read_traffic(cameras, links, hours, span)
        watched = {camera: self._cameras.watched(camera, since_us=span[0]) for camera in cameras}
        usual_match_rates = {
            link: assessment.condition.usual_match_rate or 0
            for link, assessment in self._conditions.get(links).items()
        }
        return Observations(
            site=self._site,
            span=span,
            passes=traffic.passes,
            earlier=traffic.earlier,
            ambiguous=traffic.ambiguous,
            watched=watched,
            extent=self.extent(cameras) or span,
            usual_match_rates=usual_match_rates,
        )

    def archive(
        self, transaction: Transaction, records: Iterable[Record], arrived_ms: Mapping[str, float]
    ) -> None:
        self._archive.add(transaction, records, arrived_ms)

    def delete_camera(self, camera: str) -> None:
        self._archive.delete_camera(camera)

    def expire(self, before_ms: float) -> None:
        self._archive.expire(before_ms)

    def _read_ends_us(self, cameras: Collection[str]) -> tuple[list[int], list[int]]:
        """Return where each camera's kept reports begin and end, and where its watched spans do."""
        pipeline = self._client.pipeline(transaction=False)
        for camera in cameras:
            for key in (self._keys.passes(camera), self._keys.watched(camera)):
                pipeline.zrange(key, 0, 0, withscores=True)
                pipeline.zrange(key, -1, -1, withscores=True)
        replies = iter(pipeline.execute())

        reported_us = []
        watched_us = []
        for _camera in cameras:
            first_reports = next(replies)
            last_reports = next(replies)
            first_spans = next(replies)
            last_spans = next(replies)
            if first_reports:
                _, first_us = first_reports[0]
                _, last_us = last_reports[0]
                reported_us += [int(first_us), int(last_us) + 1]
            if first_spans:
                start_us, _ = first_spans[0]
                _, end_us = last_spans[0]
                watched_us += [int(start_us), int(end_us)]
        return reported_us, watched_us

    def _read_traffic(
        self, cameras: Collection[str], links: Sequence[LinkKey], hours: Sequence[CameraHour], span: Span
    ) -> DecidedReports:
        """Read the kept reports and the archived hours in one transaction, so none has two successors."""
        start_us, end_us = span
        before_end = f"({end_us}"
        transaction = self._client.pipeline()
        for camera in cameras:
            transaction.zrangebyscore(self._keys.passes(camera), start_us, before_end)
        for link in links:
            transaction.zrangebyscore(self._keys.trips(link), start_us, before_end)
            transaction.zrangebyscore(self._keys.ambiguous(link), start_us, before_end, withscores=True)
        for camera, hour in hours:
            transaction.get(self._keys.archive(camera, hour))
        replies = iter(transaction.execute())

        traffic = DecidedReports(passes={}, earlier={}, ambiguous={})
        for camera in cameras:
            traffic.passes[camera] = [
                Pass(time_us, report_id, camera, heading_deg)
                for time_us, report_id, heading_deg in parse_members(next(replies))
            ]
        trips: dict[LinkKey, list[Trip]] = {}
        for link in links:
            trips[link] = parse_members(next(replies))
            traffic.earlier.update({later: earlier for later, earlier, _ in trips[link]})
            traffic.ambiguous[link] = [int(time_us) for _, time_us in next(replies)]
        if not hours:
            return traffic
        return with_archived(traffic, trips, dict(zip(hours, replies, strict=True)), span)

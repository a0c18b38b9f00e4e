"""Reading and archiving what the statistics are made from."""

from collections.abc import Collection, Iterable, Mapping
from typing import Protocol

from resight.analytics.observations import Observations, Pass
from resight.common.errors import InputError
from resight.common.spans import Span
from resight.site import Site
from resight_service.storage.archive import Archive, with_archived
from resight_service.storage.cameras import Cameras
from resight_service.storage.client import Client, Transaction
from resight_service.storage.conditions import Conditions
from resight_service.storage.connection import ask_each
from resight_service.storage.keys import Keys, parse_members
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
        reported_us, watched_us, pipeline = list[int](), list[int](), self._client.pipeline(transaction=False)
        for camera in cameras:
            for key in (self._keys.passes(camera), self._keys.watched(camera)):
                pipeline.zrange(key, 0, 0, withscores=True).zrange(key, -1, -1, withscores=True)
        replies = iter(pipeline.execute())
        for first, last, first_watched, last_watched in zip(replies, replies, replies, replies, strict=True):
            reported_us += [int(first[0][1]), int(last[0][1]) + 1] if first else []
            watched_us += [int(first_watched[0][0]), int(last_watched[0][1])] if first_watched else []
        reported_us += [at + more for at in self._archive.ends_us(cameras) for more in (0, 1)]
        if reported_us:
            watched_us = [
                at for at in watched_us if min(reported_us) - DAY_US < at < max(reported_us) + DAY_US
            ]
        return (min(ends), max(ends)) if (ends := reported_us + watched_us * watched_too) else None

    def fits(self, cameras: Collection[str], span: Span) -> bool:
        counts = ask_each(
            self._client, cameras, lambda to, camera: to.zcount(self._keys.passes(camera), *span)
        )
        return bool(sum(counts.values()) + self._archive.count(cameras, span) <= MAX_REPORTS)

    def observations(self, cameras: Collection[str], span: Span, archived: bool = True) -> Observations:
        """Read in one transaction, so that no report has two successors."""
        if not self.fits(cameras, span):
            raise InputError(f"that period holds over {MAX_REPORTS:,} reports: shorten it", "period_too_long")
        links = [link.key for camera in cameras for link in self._site.links_to(camera)]
        hours = self._archive.hours(cameras, span) if archived else []
        transaction, bounds = self._client.pipeline(), (span[0], f"({span[1]}")
        for camera in cameras:
            transaction.zrangebyscore(self._keys.passes(camera), *bounds)
        for link in links:
            transaction.zrangebyscore(self._keys.trips(link), *bounds)
            transaction.zrangebyscore(self._keys.doubts(link), *bounds, withscores=True)
        for hour in hours:
            transaction.get(self._keys.archive(*hour))
        replies = iter(transaction.execute())
        passes = {
            camera: [
                Pass(time_us, id, camera, heading_deg)
                for time_us, id, heading_deg in parse_members(next(replies))
            ]
            for camera in cameras
        }
        trips, ambiguous = {}, {}
        for link in links:
            trips[link], ambiguous[link] = parse_members(next(replies)), [int(at) for _, at in next(replies)]
        earlier = {later: earlier for own in trips.values() for later, earlier, _ in own}
        if hours:
            passes, earlier = with_archived(passes, trips, ambiguous, zip(hours, replies, strict=True), span)
        watched = {camera: self._cameras.watched(camera, span[0]) for camera in cameras}
        rates = {
            link: one.condition.usual_match_rate or 0 for link, one in self._conditions.get(links).items()
        }
        return Observations(
            self._site, span, passes, earlier, ambiguous, watched, self.extent(cameras) or span, rates
        )

    def archive(
        self, transaction: Transaction, records: Iterable[Record], arrived_ms: Mapping[str, float]
    ) -> None:
        self._archive.add(transaction, records, arrived_ms)

    def delete_camera(self, camera: str) -> None:
        self._archive.delete_camera(camera)

    def expire(self, before_ms: float) -> None:
        self._archive.expire(before_ms)

"""Reading what the statistics are made from, and keeping each link's condition."""

import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

import redis

from resight.analytics.observations import Observations, Pass
from resight.common.errors import InputError
from resight.common.spans import Span
from resight.site import Site
from resight.site.link import LinkKey
from resight_service.storage.archive import Archive, with_archived
from resight_service.storage.cameras import Cameras
from resight_service.storage.client import Client, Transaction
from resight_service.storage.connection import ask_each
from resight_service.storage.events import Events
from resight_service.storage.keys import Keys
from resight_service.storage.records import Assessment, LinkStateChanged
from resight_service.telemetry.clock import wall_time_us

DAY_US = 86_400_000_000
MAX_REPORTS = 500_000  # for one query


class HistoryStore:
    def __init__(
        self, client: Client, keys: Keys, site: Site, cameras: Cameras, events: Events, archive: Archive
    ) -> None:
        self._client, self._keys, self._site = client, keys, site
        self._cameras, self._events, self._archive = cameras, events, archive

    def extent(self, cameras: Collection[str], watched_too: bool = True) -> Span | None:
        """From the first to the last that these cameras have reported, and watched within a day of that.

        The limit keeps today's heartbeat from stretching last year's recording.
        """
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

    def observe(self, cameras: Collection[str], span: Span, archived: bool = True) -> Observations:
        """In one transaction, so that no report has two successors. Archived reports have made-up ids."""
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
        rates = {link: one.condition.usual_match_rate or 0 for link, one in self.assessments(links).items()}
        return Observations(
            self._site, span, passes, earlier, ambiguous, watched, self.extent(cameras) or span, rates
        )

    def recent(
        self, link: LinkKey, span: Span
    ) -> tuple[list[tuple[int, float]], list[tuple[int, float | None]]]:
        """Its trips, as arrival and travel time; and its last camera's reports, as time and heading."""
        both = self._client.pipeline().zrangebyscore(self._keys.trips(link), *span, withscores=True)
        trips, passes = both.zrangebyscore(self._keys.passes(link[1]), *span).execute()
        return (
            [(int(time_us), json.loads(trip)[2]) for trip, time_us in trips],
            [(time_us, heading_deg) for time_us, _, heading_deg in parse_members(passes)],
        )

    def successor(self, earlier: str) -> str | None:
        later = self._client.srandmember(self._keys.successor(earlier))
        return later.decode() if later else None

    def assessments(self, links: Iterable[LinkKey]) -> dict[LinkKey, Assessment]:
        stored = ask_each(self._client, links, lambda to, link: to.get(self._keys.assessment(link)))
        return {link: Assessment.model_validate_json(one or "{}") for link, one in stored.items()}

    def put_assessments(self, link: LinkKey, before: Assessment, steps: Sequence[Assessment]) -> None:
        """With an event for each change. It does nothing if another matcher has got there first."""
        with self._client.pipeline() as transaction, suppress(redis.WatchError):
            transaction.watch(self._keys.assessment(link))
            if self.assessments([link])[link] == before:
                transaction.multi()
                transaction.set(self._keys.assessment(link), steps[-1].model_dump_json())
                for last, step in pairwise([before, *steps]):
                    if step.announced != last.announced:
                        now_us = wall_time_us()
                        change = LinkStateChanged(
                            link=link, assessment=step, previous_state=last.announced, wall_time_us=now_us
                        )
                        self._events.publish(Transaction(transaction), change)
                transaction.execute()


def pass_member(time_us: int, report_id: str, heading_deg: float | None) -> str:
    return json.dumps([time_us, report_id, None if heading_deg is None else float(heading_deg)])


def trip_member(later: str, earlier: str, travel_time_s: float | None) -> str:
    return json.dumps([later, earlier, travel_time_s])


def parse_members(members: list[bytes]) -> list[Any]:
    return list(json.loads(b"[%b]" % b",".join(members)))

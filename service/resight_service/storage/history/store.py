"""The source of the statistics: the reports that are kept, and the rows of those that have expired."""

import math
from collections.abc import Collection, Iterable, Mapping

from resight.analytics.network import linked_cameras
from resight.analytics.observations import Observations
from resight.analytics.passes import Passes
from resight.common.spans import Span, enclosing_span
from resight.common.times import DAY_US
from resight.site import Site
from resight_service.storage.archive import Archive
from resight_service.storage.cameras import Cameras
from resight_service.storage.client import Client, Transaction, pipeline_of
from resight_service.storage.conditions import Conditions
from resight_service.storage.connection import ask_each
from resight_service.storage.history.catalogue import Catalogue, Part
from resight_service.storage.history.in_redis import Piece, RedisRows, count_kept, matched_links
from resight_service.storage.history.listing import drop_unused_marks
from resight_service.storage.history.marks import new_stamp, numbered
from resight_service.storage.history.reader import Reader
from resight_service.storage.history.rows import Names
from resight_service.storage.history.writer import Writer
from resight_service.storage.keys import Keys
from resight_service.storage.owned_blobs import OwnedBlobs
from resight_service.storage.passes import parse_passes
from resight_service.storage.records import Record

FEW_REPORTS = 20_000  # these come as quickly from Redis as from a file


class History:
    """The history of one site, in Redis and, if there is a blob store, in Parquet files."""

    def __init__(
        self,
        client: Client,
        keys: Keys,
        site: Site,
        cameras: Cameras,
        conditions: Conditions,
        blobs: OwnedBlobs | None,
    ) -> None:
        self._client = client
        self._keys = keys
        self._site = site
        self._cameras = cameras
        self._conditions = conditions
        self._blobs = blobs
        self._archive = Archive(client, keys)
        self._catalogue = Catalogue(client, keys)
        self._writer = Writer(client, keys, site, blobs) if blobs else None

    def extent(self, cameras: Collection[str], watched_too: bool = True) -> Span | None:
        """Return the span in which these cameras have reported, or watched within a day of that.

        The limit keeps today's heartbeat from stretching last year's recording.
        """
        return enclosing_span(self._extents(cameras, watched_too).values())

    def all_cameras(self) -> list[str]:
        """Return the site's cameras, and then those that have left it and had matches."""
        matched_cameras = {camera for link in matched_links(self._client, self._keys) for camera in link}
        return [*self._site.cameras_by_id, *sorted(matched_cameras - self._site.cameras_by_id.keys())]

    def live_cameras(self, cameras: Collection[str], now_us: int) -> set[str]:
        """Return those cameras that show the present, even if they are dead now, and not old footage."""
        live = {camera.id for camera in self._site.cameras_of_kind("stream") if camera.id in cameras}
        gateways = [camera.id for camera in self._site.cameras_of_kind("gateway") if camera.id in cameras]
        newest = ask_each(
            self._client,
            gateways,
            lambda pipeline, camera: pipeline.zrange(self._keys.passes(camera), -1, -1),
        )
        reports = [report for camera, members in newest.items() for report in parse_passes(camera, members)]
        arrivals_ms = ask_each(
            self._client, reports, lambda pipeline, report: pipeline.zscore(self._keys.arrivals, report.id)
        )
        # A gateway is live if its newest report is recent, or was when it arrived.
        for report, arrived_ms in arrivals_ms.items():
            if min(now_us, 1000 * (arrived_ms or now_us)) - report.time_us < DAY_US:
                live.add(report.camera)
        return live

    def count(
        self, cameras: Collection[str], span: Span, most: float = math.inf, with_ids: bool = False
    ) -> int:
        """Return about how many rows `passes` would load. The count may stop once it is over `most`."""
        count: float = self._count_kept(cameras, span)
        if with_ids:
            return round(count)
        for day in self._catalogue.days(span):
            if count <= most:
                count += sum(
                    part.count_expired(span) for part in self._catalogue.parts(day, cameras).values()
                )
        if count <= most:
            count += sum(self._archive.sizes(self._archive.hours(cameras, span)).values())
        return math.ceil(count)

    def passes(self, cameras: Collection[str], span: Span, with_ids: bool = False) -> Passes:
        """Return what the cameras saw in the span. Only kept reports have ids, so `with_ids` gives those.

        The memory that this takes grows with `count`, which the caller must check first.
        """
        if with_ids:
            return RedisRows(self._client, self._keys, self._site, Names()).read_with_ids(cameras, span)
        prefers_redis = self._count_kept(cameras, span) <= FEW_REPORTS
        return Reader(self._client, self._keys, self._site, self._blobs, prefers_redis).read(cameras, span)

    def observations(self, cameras: Collection[str], span: Span, with_ids: bool = False) -> Observations:
        """Return the same with all else that the statistics need."""
        passes = self.passes(cameras, span, with_ids)
        links = [link.key for link in self._site.links if link.to_camera in passes.rows_by_camera]
        neighbourhood = linked_cameras(self._site, cameras)
        conditions = {link: stored.condition for link, stored in self._conditions.get(links).items()}
        return Observations(
            site=self._site,
            span=span,
            passes=passes,
            watched=self._cameras.watched_around(neighbourhood, since_us=span[0]),
            mistimed=self._cameras.mistimed(neighbourhood, since_us=span[0]),
            extents=self._extents(neighbourhood, watched_too=True),
            usual_match_rates={link: now.usual_match_rate or 0 for link, now in conditions.items()},
            usual_departure_rates={link: now.usual_departure_rate or 0 for link, now in conditions.items()},
        )

    def archive(
        self, transaction: Transaction, records: Iterable[Record], arrived_ms: Mapping[str, float]
    ) -> None:
        """Keep what the statistics need of the reports that the transaction deletes."""
        self._archive.add(transaction, records, arrived_ms)

    def write_files(self, now_ms: float) -> bool:
        """Bring some of the files up to date, and return whether there may be more to do."""
        return self._writer is not None and self._writer.step(now_ms)

    def delete_reports(self, transaction: Transaction, changed: Iterable[Record]) -> None:
        """Have the files written at once, for the reports that a deletion on request removes or revises."""
        fields = {numbered(record.time_us // DAY_US, record.camera): new_stamp(0) for record in changed}
        if fields and self._blobs:
            pipeline_of(transaction).hset(self._keys.history_deletions, mapping=fields)

    def delete_camera(self, camera: str) -> None:
        """Delete the camera's expired rows, and its part in other cameras' trips.

        The statistics lose them at once. The files follow, as soon as the blob store allows.
        """
        self._archive.delete_camera(camera)
        self._catalogue.shut_out_writers()  # one may have read the archive before this
        for day in self._catalogue.days():
            while not self._erase_in_catalogue(camera, day):
                pass

    def expire(self, before_ms: float) -> None:
        """Delete from Redis's archive the hours whose last report arrived before this time."""
        self._archive.expire(before_ms)
        if not self._blobs:
            drop_unused_marks(self._client, self._keys)

    def _erase_in_catalogue(self, erased: str, number: int) -> bool:
        """Note the deletion in each part of a day that it bears on. Return False if a writer came between."""
        claim, day = self._catalogue.claim(number)
        new_parts = {}
        for camera, part in day.parts.items():
            if camera == erased:
                new_parts[camera] = Part(file=part.file, rows=part.rows, from_cameras=[], erased=[erased])
            elif erased in part.from_cameras:
                new_parts[camera] = part.model_copy(update={"erased": sorted({*part.erased, erased})})
        commands = self._catalogue.changing(day, new_parts)
        for camera in new_parts:
            commands.append(("HSET", self._keys.history_deletions, numbered(number, camera), new_stamp(0)))
        return self._catalogue.commit([claim], commands)

    def _count_kept(self, cameras: Collection[str], span: Span) -> int:
        return sum(count_kept(self._client, self._keys, (Piece(camera, span) for camera in cameras)).values())

    def _extents(self, cameras: Collection[str], watched_too: bool) -> dict[str, Span]:
        """Return the extent of each of the cameras that has one."""
        reported_us, watched_us = self._read_ends_us(cameras)
        for camera, times_us in self._archive.ends_us(cameras).items():
            reported_us[camera] += [end_us for time_us in times_us for end_us in (time_us, time_us + 1)]
        all_reported_us = [time_us for times_us in reported_us.values() for time_us in times_us]
        earliest_us = min(all_reported_us, default=-math.inf) - DAY_US
        latest_us = max(all_reported_us, default=math.inf) + DAY_US

        extents = {}
        for camera, ends_us in reported_us.items():
            if watched_too:
                ends_us += [time_us for time_us in watched_us[camera] if earliest_us < time_us < latest_us]
            if ends_us:
                extents[camera] = (min(ends_us), max(ends_us))
        return extents

    def _read_ends_us(self, cameras: Collection[str]) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        """Return where each camera's kept reports and filed rows begin and end, and its watched spans."""
        pipeline = self._client.pipeline(transaction=False)
        for camera in cameras:
            for key in (
                self._keys.passes(camera),
                self._keys.watched(camera),
                self._keys.history_ends(camera),
            ):
                pipeline.zrange(key, 0, 0, withscores=True)
                pipeline.zrange(key, -1, -1, withscores=True)
        replies = iter(pipeline.execute())

        reported_us: dict[str, list[int]] = {camera: [] for camera in cameras}
        watched_us: dict[str, list[int]] = {camera: [] for camera in cameras}
        for camera in cameras:
            first_reports = next(replies)
            last_reports = next(replies)
            first_spans = next(replies)
            last_spans = next(replies)
            filed_us = [int(time_us) for _, time_us in (*next(replies), *next(replies))]
            if first_reports:
                _, first_us = first_reports[0]
                _, last_us = last_reports[0]
                reported_us[camera] = [int(first_us), int(last_us) + 1]
            reported_us[camera] += filed_us
            if first_spans:
                start_us, _ = first_spans[0]
                _, end_us = last_spans[0]
                watched_us[camera] = [int(start_us), int(end_us)]
        return reported_us, watched_us

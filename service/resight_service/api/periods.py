"""The period that a statistics route covers: its query parameters, its intervals and its data."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from fastapi import Depends, Query, Response

from resight.analytics.bounds import bound_us, bounds_us, check_years
from resight.analytics.coverage import SILENCE_MARGIN_US, span_to_judge_silences
from resight.analytics.export.tables import Rows
from resight.analytics.filters import Filter
from resight.analytics.journeys import Journeys
from resight.analytics.network import linked_cameras
from resight.analytics.observations import Observations
from resight.analytics.passes import Passes
from resight.analytics.periods import DAY_S, MAX_INTERVALS, usual_interval_s
from resight.common.errors import InputError
from resight.common.spans import Span
from resight.common.times import DAY_US, HOUR_US
from resight.site import Site
from resight.site.table import TimeZone
from resight_service.api.answers import csv_response
from resight_service.api.context import Service
from resight_service.api.paging import Since, Until
from resight_service.api.query_memory import REPORT_BYTES, REPORT_WITH_ID_BYTES, Reservation
from resight_service.storage import Store

# Data is loaded with a margin on each side of the period, for the usual rates and for whole journeys.
MIN_MARGIN_US = 1_800_000_000
MAX_JOURNEY_US = 4 * 3_600_000_000
LONG_PERIOD_US = 7 * DAY_US  # the widest margins add little to it, and spare it from being loaded twice
JOURNEY_LINKS = 4  # a journey is taken to last at most this many times the longest travel time of a link

# A row is one interval of one link or camera. These limits bound the time that an answer takes.
USUAL_ROWS = 100_000  # the default interval is long enough for this
MAX_ROWS = 1_000_000
MAX_SLOTS = 5_000_000  # of the day, summed over each link's and camera's days
USUAL_REPORTS = 1_000_000  # if all the data has more, the default period is the first of these that has not
SHORTER_PERIODS_US = (DAY_US, 6 * HOUR_US, HOUR_US)
SHORTEN = "shorten the period, or ask for one link or camera"

IntervalS = Annotated[
    int | None,
    Query(description="The length of an interval. It must divide a day. By default 300, or more if need be."),
]
Zone = Annotated[
    TimeZone | None,
    Query(
        description="Of dates, weekdays, hours, intervals and times in CSV. By default the site's, or UTC."
    ),
]
Weekdays = Annotated[str | None, Query(max_length=200, description="Such as `mon-fri` or `sat,sun`")]
Hours = Annotated[str | None, Query(max_length=200, description="Of the day, such as `7-9,16:30-18`")]
Classes = Annotated[
    list[str] | None,
    Query(alias="class", max_length=50, description="A vehicle class, or `unknown`. Repeat it for several."),
]
Format = Annotated[Literal["json", "csv"], Query()]
CSV_RESPONSE: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}


@dataclass(frozen=True, kw_only=True)
class FilterQuery:
    """The query parameters that choose weekdays, hours and classes."""

    weekdays: Weekdays = None
    hours: Hours = None
    classes: Classes = None
    time_zone: Zone = None

    def filter(self, site: Site) -> Filter:
        time_zone = self.time_zone or site.time_zone or "UTC"
        return Filter.parse(time_zone, self.weekdays, self.hours, self.classes or ())


@dataclass(frozen=True, kw_only=True)
class SpanQuery(FilterQuery):
    """The query parameters of a filtered list or table that has no intervals."""

    since: Since = None
    until: Until = None
    format: Format = "json"

    def bounds_us(self, site: Site) -> tuple[int | None, int | None]:
        time_zone = self.filter(site).time_zone
        return bound_us(self.since, time_zone), bound_us(self.until, time_zone)


@dataclass(frozen=True, kw_only=True)
class PeriodQuery(SpanQuery):
    """The query parameters that the statistics routes share."""

    interval_s: IntervalS = None


FilterParameters = Annotated[FilterQuery, Depends()]
SpanParameters = Annotated[SpanQuery, Depends()]
PeriodParameters = Annotated[PeriodQuery, Depends()]


class Period:
    """The span of camera time that a request asks about, with the data of some cameras in it.

    A bound that the request leaves out is where the data begins or ends, but a period from a given time at
    live cameras runs to the present. If `since` is left out and there is too much data, it is the last day
    at most. Only kept reports have ids, so `with_ids` leaves out the rest.
    """

    def __init__(
        self,
        service: Service,
        memory: Reservation,
        cameras: Collection[str],
        query: SpanQuery,
        with_ids: bool = False,
    ) -> None:
        site = service.store.site
        self.filter = query.filter(site)
        self._store = service.store
        self._memory = memory
        self._with_ids = with_ids
        self._cameras = cameras
        self._interval_s = query.interval_s if isinstance(query, PeriodQuery) else None
        # A gateway's outages are inferred from the traffic at its neighbours.
        gateways = [camera.id for camera in site.cameras_of_kind("gateway") if camera.id in cameras]
        self._cameras_to_load = list(dict.fromkeys([*cameras, *linked_cameras(site, gateways)]))

        check_years(query.since, query.until)
        since_us, until_us = bounds_us(query.since, query.until, self.filter.time_zone)
        self._now_us = service.clock.now_us()
        first_us, last_us = self._store.history.extent(cameras) or (self._now_us, self._now_us)
        end_us = self._default_end_us(since_us, last_us) if until_us is None else until_us
        start_us = self._default_start_us(first_us, end_us) if since_us is None else since_us
        self.span: Span = (start_us, max(start_us, end_us))

        self._extent = (first_us, last_us)

    def load_observations(self, whole_journeys: bool = False) -> Observations:
        """Load the cameras' data for the period and its margins, with the request's filter.

        With `whole_journeys`, the data goes on until each journey that began in the period has ended.
        """
        history = self._store.history
        cameras = self._cameras_to_load
        start_us, end_us = self.span
        margin_us = _margin_us(self._store.site)
        if end_us - start_us >= LONG_PERIOD_US:
            margin_us = max(margin_us, SILENCE_MARGIN_US)
        until_us = end_us + margin_us
        load = _Load(self._store, self._memory, cameras, self._with_ids)
        if whole_journeys:
            load.reserve(self._trim((start_us - margin_us, until_us)))  # to refuse it before any work
            load.give_back()
            until_us = max(until_us, journeys_end_us(self._store, self._memory, end_us))
        observations = load.observations(self._trim((start_us - margin_us, until_us)))

        wider = self._trim(span_to_judge_silences(observations, self.span))
        if wider != observations.span and load.fits(wider):
            del observations
            observations = load.observations(wider)

        gateways = {camera.id for camera in self._store.site.cameras_of_kind("gateway")} & set(cameras)
        return replace(
            observations,
            uploaded=frozenset(gateways - history.live_cameras(gateways, self._now_us)),
            filter=self.filter,
            accuracies=self._store.validations.accuracies(),
        )

    def intervals(self, series: int = 1, usual_rows: int | None = None) -> list[Span]:
        """Cut the period into intervals, for an answer that has them for this many links or cameras."""
        interval_s = self._interval_s
        if interval_s is None:
            interval_s = usual_interval_s(self.span, (usual_rows or USUAL_ROWS) // max(1, series))
        intervals = self.filter.intervals(self.span, interval_s)
        if len(intervals) * series > MAX_ROWS:
            raise InputError(
                f"that answer would have over {MAX_ROWS:,} rows: lengthen the intervals, {SHORTEN}",
                "period_too_long",
            )
        return intervals

    def check_slots(self, observations: Observations, series: int, slot_s: int) -> None:
        """Refuse a statistic that goes through each day slot by slot, if that would take too long."""
        start_us, end_us = self.span
        days_with_data = min(series * math.ceil((end_us - start_us) / DAY_US), len(observations.passes))
        if days_with_data * DAY_S > MAX_SLOTS * slot_s:
            raise InputError(
                f"that period has too many days for so many cameras: {SHORTEN}", "period_too_long"
            )

    def csv_response(self, file_stem: str, rows: Rows) -> Response:
        return csv_response(file_stem, rows, self.filter.time_zone)

    def _trim(self, with_margins: Span) -> Span:
        """Cut the margins around the period, so that they reach no further than the data does."""
        from_us, until_us = with_margins
        start_us, end_us = self.span
        first_us, last_us = self._extent
        return min(start_us, max(first_us, from_us)), max(end_us, min(last_us, until_us))

    def _default_end_us(self, since_us: int | None, last_us: int) -> int:
        """Return the end of the data, or the present if leaving out the time since would hide an outage."""
        now_us = self._now_us
        if since_us is not None and (since_us >= last_us or self._has_live_data(last_us)):
            # The time without data must not make the period too long to be answered.
            return max(last_us, min(now_us, since_us + self._longest_us))
        healths = self._store.cameras.health(self._cameras).values()
        if any(health.state == "offline" for health in healths) and now_us - last_us < DAY_US:
            return max(last_us, now_us)
        return last_us

    def _has_live_data(self, last_us: int) -> bool:
        """Whether any of the data, which ends at this time, is from a live camera."""
        history = self._store.history
        live_extent = history.extent(history.live_cameras(self._cameras, self._now_us))
        return live_extent is not None and live_extent[1] <= last_us

    @property
    def _longest_us(self) -> int:
        return 1_000_000 * MAX_INTERVALS * (self._interval_s or DAY_S)

    def _default_start_us(self, first_us: int, end_us: int) -> int:
        start_us = min(first_us, end_us)
        most = min(USUAL_REPORTS, self._memory.room_for(_bytes_each(self._with_ids)))
        lengths_us = [end_us - start_us] if end_us - start_us <= self._longest_us else []
        lengths_us += [
            min(length_us, end_us - start_us, self._longest_us) for length_us in SHORTER_PERIODS_US
        ]
        for length_us in dict.fromkeys(lengths_us):
            span = (end_us - length_us, end_us)
            if self._store.history.count(self._cameras_to_load, span, most, self._with_ids) <= most:
                break
        return end_us - length_us


class _Load:
    """Some cameras' observations, loaded within a query's memory. Each load takes the place of the last."""

    def __init__(
        self, store: Store, memory: Reservation, cameras: Collection[str], with_ids: bool = False
    ) -> None:
        self._history = store.history
        self._memory = memory
        self._cameras = cameras
        self._with_ids = with_ids
        self._bytes_each = _bytes_each(with_ids)
        self._reserved = 0

    def fits(self, span: Span) -> bool:
        return self._count(span) <= self._most()

    def reserve(self, span: Span) -> None:
        self.give_back()
        count = self._count(span)
        self._memory.take(count, self._bytes_each, "reports", SHORTEN)
        self._reserved = count

    def observations(self, span: Span) -> Observations:
        self.reserve(span)
        return self._history.observations(self._cameras, span, self._with_ids)

    def give_back(self) -> None:
        self._memory.give_back(self._reserved, self._bytes_each)
        self._reserved = 0

    def _most(self) -> int:
        return self._reserved + self._memory.room_for(self._bytes_each)

    def _count(self, span: Span) -> int:
        return self._history.count(self._cameras, span, self._most(), self._with_ids)


def _bytes_each(with_ids: bool) -> int:
    return REPORT_WITH_ID_BYTES if with_ids else REPORT_BYTES


def journeys_end_us(store: Store, memory: Reservation, begun_before_us: int) -> int:
    """Return a time by which the journeys that began before another have ended.

    A bus on a loop never ends its journey, so this looks only about a day ahead.
    """
    cameras = store.history.all_cameras()
    longest_step_us = max(MIN_MARGIN_US, _longest_link_us(store.site))
    last_steps = (begun_before_us - longest_step_us, begun_before_us)
    ahead_us = 2 * _margin_us(store.site)
    load = _Load(store, memory, cameras)
    while True:
        span = (last_steps[0], begun_before_us + ahead_us)
        load.reserve(span)
        end_us = max(begun_before_us, _end_of_journeys_us(store.history.passes(cameras, span), last_steps))
        has_seen_all = end_us + longest_step_us <= begun_before_us + ahead_us
        further = (last_steps[0], begun_before_us + 2 * ahead_us)
        if has_seen_all or ahead_us >= DAY_US or not load.fits(further):
            load.give_back()
            return end_us
        ahead_us *= 2


def _end_of_journeys_us(passes: Passes, span: Span) -> int:
    """Return a time just after the end of the journeys that have a report in the span."""
    journeys = Journeys(passes)
    end_us = 0
    for camera in passes.cameras:
        last_rows = journeys.last_rows[journeys.journey_by_row[passes.rows_within(camera, [span])]]
        end_us = max(end_us, int(passes.time_us[last_rows].max(initial=-1)) + 1)
    return end_us


def _longest_link_us(site: Site) -> int:
    return max((link.bound_us[1] for link in site.links), default=0)


def _margin_us(site: Site) -> int:
    longest_journey_us = min(MAX_JOURNEY_US, JOURNEY_LINKS * _longest_link_us(site))
    return max(MIN_MARGIN_US, _longest_link_us(site), longest_journey_us)

"""The period that a statistics route covers: its query parameters, its intervals and its data."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import Depends, Query, Response

from resight.analytics.export.tables import Rows, to_csv
from resight.analytics.observations import Observations
from resight.analytics.periods import DAY_S, MAX_INTERVALS, intervals, usual_interval_s
from resight.common.errors import InputError
from resight.common.spans import Span
from resight.common.times import to_microseconds
from resight.site.table import TimeZone
from resight_service.api.context import Service
from resight_service.api.paging import Since, Until, check_order
from resight_service.storage.history import DAY_US

YEARS = range(1970, 2200)  # in which a period may begin and end

# Data is loaded with a margin on each side of the period, for the usual rates and for whole journeys.
MIN_MARGIN_US = 1_800_000_000
MAX_JOURNEY_US = 4 * 3_600_000_000
JOURNEY_LINKS = 4  # a journey is taken to last at most this many times the longest travel time of a link

IntervalS = Annotated[
    int | None,
    Query(description="The length of an interval. It must divide a day. By default 300, or more if need be."),
]
Zone = Annotated[
    TimeZone | None,
    Query(description="The time zone of the intervals and of times in CSV. By default the site's, or UTC."),
]
Format = Annotated[Literal["json", "csv"], Query()]
CSV_RESPONSE: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}


@dataclass(frozen=True, kw_only=True)
class PeriodQuery:
    """The query parameters that the statistics routes share."""

    since: Since = None
    until: Until = None
    interval_s: IntervalS = None
    time_zone: Zone = None
    format: Format = "json"


PeriodParameters = Annotated[PeriodQuery, Depends()]


class Period:
    """The span of camera time that a request asks about, with the data of some cameras in it.

    A bound that the request leaves out is where the data begins or ends. If `since` is left out and there
    is too much data, the period is the last day.
    """

    def __init__(self, service: Service, cameras: Collection[str], query: PeriodQuery) -> None:
        _check_bounds(query)
        self._store = service.store
        self._cameras = cameras
        self._query = query
        self._time_zone = query.time_zone or service.store.site.time_zone or "UTC"

        first_us, last_us = self._data_extent(service.clock.now_us())
        end_us = to_microseconds(query.until) if query.until else last_us
        start_us = to_microseconds(query.since) if query.since else self._default_start_us(first_us, end_us)
        self.span: Span = (start_us, max(start_us, end_us))

        # The margins reach no further than the data does.
        margin_us = self._margin_us()
        load_from_us = min(start_us, max(first_us, start_us - margin_us))
        load_until_us = max(start_us, end_us, min(last_us, end_us + margin_us))
        self._span_to_load = (load_from_us, load_until_us)

    def load_observations(self, archived: bool = True) -> Observations:
        """Load the cameras' data for the period and its margins."""
        return self._store.history.observations(self._cameras, self._span_to_load, archived)

    def intervals(self) -> list[Span]:
        interval_s = self._query.interval_s
        if interval_s is None:
            interval_s = usual_interval_s(self.span)
        return intervals(self.span, interval_s, self._time_zone)

    def csv_response(self, file_stem: str, rows: Rows) -> Response:
        headers = {"Content-Disposition": f'attachment; filename="{file_stem}.csv"'}
        return Response(to_csv(rows, self._time_zone), media_type="text/csv; charset=utf-8", headers=headers)

    def _data_extent(self, now_us: int) -> Span:
        """Return when the cameras' data begins and ends. A recent outage that still lasts counts as data."""
        first_us, last_us = self._store.history.extent(self._cameras) or (now_us, now_us)
        healths = self._store.cameras.health(self._cameras).values()
        is_any_offline = any(health.state == "offline" for health in healths)
        if is_any_offline and now_us - last_us < DAY_US:
            last_us = max(last_us, now_us)
        return first_us, last_us

    def _default_start_us(self, first_us: int, end_us: int) -> int:
        start_us = min(first_us, end_us)
        longest_period_us = 1_000_000 * MAX_INTERVALS * (self._query.interval_s or DAY_S)
        is_short_enough = end_us - start_us <= longest_period_us
        if is_short_enough and self._store.history.fits(self._cameras, (start_us, end_us)):
            return start_us
        return max(start_us, end_us - min(DAY_US, longest_period_us))

    def _margin_us(self) -> int:
        longest_link_us = max((link.bound_us[1] for link in self._store.site.links), default=0)
        longest_journey_us = min(MAX_JOURNEY_US, JOURNEY_LINKS * longest_link_us)
        return max(MIN_MARGIN_US, longest_link_us, longest_journey_us)


def _check_bounds(query: PeriodQuery) -> None:
    check_order(query.since, query.until)
    for bound in (query.since, query.until):
        if bound and bound.year not in YEARS:
            raise InputError(f"'since' and 'until' must lie between {YEARS.start} and {YEARS.stop}")

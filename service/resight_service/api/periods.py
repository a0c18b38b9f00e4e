"""The period, intervals and format that the statistics' routes share."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import Query, Response

from resight.analytics.export.tables import Rows, to_csv
from resight.analytics.observations import Observations
from resight.analytics.periods import DAY_S, MAX_INTERVALS, intervals, usual_interval_s
from resight.common.errors import InputError
from resight.common.spans import Span
from resight.common.times import to_microseconds
from resight.site.table import TimeZone
from resight_service.api.context import Service
from resight_service.api.paging import check_order
from resight_service.storage.history import DAY_US

CONTEXT_US = 1_800_000_000  # loaded on each side, for usual rates and for the neighbours of a trip
MAX_JOURNEY_US = 4 * 3_600_000_000
JOURNEY_LINKS = 4  # a journey is taken to last at most this many of the longest window

IntervalS = Annotated[
    int | None, Query(description="It must divide a day. By default 300, or more in a long period.")
]
Zone = Annotated[
    TimeZone | None,
    Query(description="Of the intervals' clock, and of times in CSV. By default the site's, or UTC."),
]
Format = Annotated[Literal["json", "csv"], Query()]
AS_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}


class Period:
    """A bound that is left out is where the data ends. If that is too much, it is the last day."""

    def __init__(
        self,
        service: Service,
        cameras: Collection[str],
        since: datetime | None,
        until: datetime | None,
        zone: str | None,
        interval_s: int | None = None,
    ) -> None:
        check_order(since, until)
        if any(bound and not 1970 <= bound.year < 2200 for bound in (since, until)):
            raise InputError("'since' and 'until' must lie between 1970 and 2200")
        self._interval_s = interval_s
        self._store, self._cameras = service.store, cameras
        self.zone = zone or service.store.site.time_zone or "UTC"
        now_us, site = to_microseconds(datetime.now(UTC)), service.store.site
        first_us, last_us = self._store.history.extent(cameras) or (now_us, now_us)
        offline = any(health.state == "offline" for health in self._store.cameras.health(cameras).values())
        if offline and now_us - last_us < DAY_US:
            last_us = max(last_us, now_us)  # its outage goes on, though no data says so
        end_us = to_microseconds(until) if until else last_us
        start_us = to_microseconds(since) if since else min(first_us, end_us)
        longest_us = 1_000_000 * MAX_INTERVALS * (interval_s or DAY_S)
        if not since and (
            end_us - start_us > longest_us or not self._store.history.fits(cameras, (start_us, end_us))
        ):
            start_us = max(start_us, end_us - min(DAY_US, longest_us))
        self.span: Span = start_us, max(start_us, end_us)
        longest_us = max((link.bound_us[1] for link in site.links), default=0)
        margin_us = max(CONTEXT_US, longest_us, min(MAX_JOURNEY_US, JOURNEY_LINKS * longest_us))
        self._loaded = (
            min(start_us, max(first_us, start_us - margin_us)),
            max(self.span[1], min(last_us, end_us + margin_us)),
        )

    def observe(self, archived: bool = True) -> Observations:
        return self._store.history.observations(self._cameras, self._loaded, archived)

    def intervals(self) -> list[Span]:
        interval_s = usual_interval_s(self.span) if self._interval_s is None else self._interval_s
        return intervals(self.span, interval_s, self.zone)

    def csv(self, name: str, rows: Rows) -> Response:
        headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
        return Response(to_csv(rows, self.zone), media_type="text/csv; charset=utf-8", headers=headers)

"""The route for the study: all the statistics as one document."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from resight.analytics.periods import DAY_S
from resight.analytics.profile import DEFAULT_SLOT_S
from resight.analytics.routes import usual_routes
from resight.analytics.study.figures import gather
from resight.analytics.study.files import MAX_TITLE_LENGTH, StudyFormat, render
from resight.analytics.study.outline import write_up
from resight_service.api.auth.roles import VIEWER
from resight_service.api.context import Context
from resight_service.api.paging import Since, Until
from resight_service.api.periods import FilterParameters, IntervalS, Period, PeriodQuery
from resight_service.api.query_memory import Memory
from resight_service.api.routes.measures import SLOT_BYTES, ComparisonParameters, compare_routes

ROW_BYTES = 8000  # of memory, for one interval of one camera or link, in all the tables that have it
MEDIA_TYPES = {
    "html": "text/html",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

router = APIRouter(tags=["statistics"], dependencies=[VIEWER])


@router.get(
    "/study",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
def get_study(
    service: Context,
    memory: Memory,
    filters: FilterParameters,
    bounds: ComparisonParameters,
    since: Since = None,
    until: Until = None,
    interval_s: IntervalS = None,
    title: Annotated[str | None, Query(max_length=MAX_TITLE_LENGTH)] = None,
    format: StudyFormat = "html",
) -> Response:
    """Get the study, as one HTML page or as an Excel workbook. With two periods, it also compares them."""
    query = PeriodQuery(since=since, until=until, interval_s=interval_s, **vars(filters))
    site = service.store.site
    series = len(site.cameras) + len(site.links)
    period = Period(service, memory, service.store.history.all_cameras(), query)
    compared = bounds.periods(period.filter.time_zone)
    intervals = period.intervals(series, usual_rows=memory.room_for(ROW_BYTES) // 2)
    advice = "shorten the period, or lengthen the intervals"
    memory.take(series * len(intervals), ROW_BYTES, "rows", advice)
    memory.take(series * DAY_S // DEFAULT_SLOT_S, SLOT_BYTES, "slots", "ask for the tables one by one")
    observations = period.load_observations(whole_journeys=True)
    period.check_slots(observations, series, DEFAULT_SLOT_S)
    routes = usual_routes(observations)
    comparisons = compare_routes(service, memory, routes, compared, filters) if compared else []
    document = write_up(gather(observations, period.span, intervals, routes, comparisons), title)

    disposition = "inline" if format == "html" else "attachment"
    headers = {"Content-Disposition": f'{disposition}; filename="study.{format}"'}
    return Response(render(document, format), media_type=MEDIA_TYPES[format], headers=headers)

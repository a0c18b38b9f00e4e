"""The routes for before-and-after comparisons, peak hours, the typical day and the reliability indices."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel

from resight.analytics.bounds import Bound
from resight.analytics.comparison import Comparison, Periods, compare_periods, comparison_periods
from resight.analytics.export import measures
from resight.analytics.network import linked_cameras, route_links
from resight.analytics.observations import Observations
from resight.analytics.peaks import QUARTERS, CameraPeaks, peak_hours
from resight.analytics.periods import DAY_S, HOUR_S
from resight.analytics.profile import DEFAULT_SLOT_S, Profile, check_slot, typical_day
from resight.analytics.reliability import Reliability, reliability
from resight.common.errors import InputError
from resight.common.spans import Span
from resight.common.times import to_datetime
from resight_service.api.answers import csv_response, json_response
from resight_service.api.auth.roles import VIEWER
from resight_service.api.context import Context, Service
from resight_service.api.parameters import LinkFrom, LinkTo, RouteCameras
from resight_service.api.periods import (
    CSV_RESPONSE,
    FilterParameters,
    FilterQuery,
    Format,
    Period,
    SpanParameters,
    SpanQuery,
)
from resight_service.api.problems import problem_responses
from resight_service.api.query_memory import Memory, Reservation

router = APIRouter(tags=["statistics"], dependencies=[VIEWER], responses=CSV_RESPONSE)

SLOT_BYTES = 1000  # of memory, for a slot of a typical day and its JSON

ComparisonBound = Annotated[
    Bound | None, Query(description="A camera time or a date. A comparison needs all four bounds.")
]
FreeFlowS = Annotated[
    float | None,
    Query(ge=0.1, le=86_400, description="The travel time on an empty road. By default it is measured."),
]


@dataclass(frozen=True, kw_only=True)
class ComparisonQuery:
    """The query parameters that give the periods before and after."""

    before_since: ComparisonBound = None
    before_until: ComparisonBound = None
    after_since: ComparisonBound = None
    after_until: ComparisonBound = None

    def periods(self, time_zone: str) -> Periods | None:
        bounds = (self.before_since, self.before_until, self.after_since, self.after_until)
        return comparison_periods(bounds, time_zone)


ComparisonParameters = Annotated[ComparisonQuery, Depends()]


class PeakHours(BaseModel):
    """The peak hours of each camera that was asked for."""

    items: list[CameraPeaks]


class AllReliability(BaseModel):
    """The reliability indices of every link."""

    items: list[Reliability]


@router.get(
    "/links/{from:path}/{to:path}/comparison", response_model=Comparison, responses=problem_responses(404)
)
def get_link_comparison(
    from_camera: LinkFrom,
    to_camera: LinkTo,
    service: Context,
    memory: Memory,
    bounds: ComparisonParameters,
    query: FilterParameters,
    format: Format = "json",
) -> Comparison | Response:
    """Compare a link's travel times in two periods."""
    cameras = list(service.link(from_camera, to_camera).key)
    return get_route_comparison(cameras, service, memory, bounds, query, format)


@router.get("/routes/comparison", response_model=Comparison, responses=problem_responses(404))
def get_route_comparison(
    cameras: RouteCameras,
    service: Context,
    memory: Memory,
    bounds: ComparisonParameters,
    query: FilterParameters,
    format: Format = "json",
) -> Comparison | Response:
    """Compare a route's travel times in two periods."""
    site = service.store.site
    route_links(site, cameras)  # It refuses cameras that are not linked.
    time_zone = query.filter(site).time_zone
    periods = bounds.periods(time_zone)
    if periods is None:
        raise InputError("give 'before_since', 'before_until', 'after_since' and 'after_until'")
    (result,) = compare_routes(service, memory, [cameras], periods, query)
    if format == "csv":
        return csv_response("comparison", measures.comparison_rows([result]), time_zone)
    return result


def compare_routes(
    service: Service,
    memory: Reservation,
    routes: Collection[Sequence[str]],
    periods: Periods,
    query: FilterQuery,
) -> list[Comparison]:
    """Compare each route. The periods are loaded apart, as months may lie between them."""
    cameras = sorted({camera for route in routes for camera in route})

    def load(span: Span) -> Observations:
        since, until = map(to_datetime, span)
        span_query = SpanQuery(since=since, until=until, **vars(query))
        return Period(service, memory, cameras, span_query).load_observations()

    before, after = map(load, periods)
    return [compare_periods(before, after, route, periods) for route in routes]


@router.get("/peak-hours", response_model=PeakHours)
def list_peak_hours(
    service: Context, memory: Memory, query: SpanParameters, camera: str | None = None
) -> Response:
    """Get each camera's busiest hour and its peak hour factor, for the period and for each day."""
    service.check_cameras(camera)
    site = service.store.site
    cameras = [camera] if camera else list(site.cameras_by_id)
    period = Period(service, memory, linked_cameras(site, cameras), query)
    observations = period.load_observations()
    period.check_slots(observations, len(cameras), HOUR_S // QUARTERS)
    items = (peak_hours(observations, camera_id, period.span) for camera_id in cameras)
    if query.format == "csv":
        return period.csv_response("peak-hours", measures.peak_rows(items))
    return json_response(PeakHours(items=[]), items)


@router.get("/profile", response_model=Profile)
def get_profile(
    service: Context,
    memory: Memory,
    query: SpanParameters,
    interval_s: Annotated[int, Query(description="300 or more. It must divide an hour.")] = DEFAULT_SLOT_S,
) -> Profile | Response:
    """Get a typical day: each camera's volumes and each link's travel times, by the time of day."""
    check_slot(interval_s)
    site = service.store.site
    series = len(site.cameras) + len(site.links)
    period = Period(service, memory, site.cameras_by_id, query)
    memory.take(series * DAY_S // interval_s, SLOT_BYTES, "slots", "lengthen the intervals")
    observations = period.load_observations()
    period.check_slots(observations, series, interval_s)
    profile = typical_day(observations, period.span, interval_s)
    if query.format == "csv":
        return period.csv_response("profile", measures.profile_rows(profile))
    return profile


@router.get(
    "/links/{from:path}/{to:path}/reliability", response_model=Reliability, responses=problem_responses(404)
)
def get_link_reliability(
    from_camera: LinkFrom,
    to_camera: LinkTo,
    service: Context,
    memory: Memory,
    query: SpanParameters,
    free_flow_s: FreeFlowS = None,
) -> Reliability | Response:
    """Get a link's travel time, planning time and buffer indices."""
    cameras = list(service.link(from_camera, to_camera).key)
    return get_route_reliability(cameras, service, memory, query, free_flow_s)


@router.get("/routes/reliability", response_model=Reliability, responses=problem_responses(404))
def get_route_reliability(
    cameras: RouteCameras,
    service: Context,
    memory: Memory,
    query: SpanParameters,
    free_flow_s: FreeFlowS = None,
) -> Reliability | Response:
    """Get a route's travel time, planning time and buffer indices."""
    route_links(service.store.site, cameras)  # It refuses cameras that are not linked.
    period = Period(service, memory, sorted(set(cameras)), query)
    result = reliability(period.load_observations(), cameras, period.span, free_flow_s)
    if query.format == "csv":
        return period.csv_response("reliability", measures.reliability_rows([result]))
    return result


@router.get("/reliability", response_model=AllReliability)
def list_reliability(service: Context, memory: Memory, query: SpanParameters) -> AllReliability | Response:
    """Get the travel time, planning time and buffer indices of every link."""
    site = service.store.site
    period = Period(service, memory, site.cameras_by_id, query)
    observations = period.load_observations()
    items = [reliability(observations, link.key, period.span) for link in site.links]
    if query.format == "csv":
        return period.csv_response("reliability", measures.reliability_rows(items))
    return AllReliability(items=items)

"""The routes for travel times, volumes, turning movements, and origins and destinations."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from resight.analytics.export import tables
from resight.analytics.movements import CameraMovements, movements
from resight.analytics.network import linked_cameras, route_links
from resight.analytics.origin_destination import FlowCounter, OriginDestination
from resight.analytics.travel_times import TravelTimes, travel_times
from resight.analytics.volumes import CameraVolumes, volumes
from resight_service.api.answers import json_response
from resight_service.api.auth.roles import VIEWER
from resight_service.api.context import Context
from resight_service.api.parameters import LinkFrom, LinkTo, RouteCameras
from resight_service.api.periods import CSV_RESPONSE, Period, PeriodParameters
from resight_service.api.problems import problem_responses
from resight_service.api.query_memory import Memory

router = APIRouter(tags=["statistics"], dependencies=[VIEWER], responses=CSV_RESPONSE)


class AllTravelTimes(BaseModel):
    """The travel times of every link."""

    items: list[TravelTimes]


class Volumes(BaseModel):
    """The vehicle counts of each camera that was asked for."""

    items: list[CameraVolumes]


class Movements(BaseModel):
    """The turning movements of each camera that was asked for."""

    items: list[CameraMovements]


@router.get(
    "/links/{from:path}/{to:path}/travel-times", response_model=TravelTimes, responses=problem_responses(404)
)
def get_link_travel_times(
    from_camera: LinkFrom, to_camera: LinkTo, service: Context, memory: Memory, query: PeriodParameters
) -> TravelTimes | Response:
    """Get a link's travel times, by time of arrival."""
    return get_route_travel_times(list(service.link(from_camera, to_camera).key), service, memory, query)


@router.get("/routes/travel-times", response_model=TravelTimes, responses=problem_responses(404))
def get_route_travel_times(
    cameras: RouteCameras,
    service: Context,
    memory: Memory,
    query: PeriodParameters,
) -> TravelTimes | Response:
    """Get the travel times of the vehicles that went the whole way along a route of linked cameras."""
    route_links(service.store.site, cameras)  # It refuses cameras that are not linked.
    period = Period(service, memory, sorted(set(cameras)), query)
    result = travel_times(period.load_observations(), cameras, period.span, period.intervals())
    if query.format == "csv":
        return period.csv_response("travel-times", tables.travel_time_rows([result], [result]))
    return result


@router.get("/travel-times", response_model=AllTravelTimes)
def list_travel_times(service: Context, memory: Memory, query: PeriodParameters) -> Response:
    """Get the travel times of every link."""
    site = service.store.site
    period = Period(service, memory, site.cameras_by_id, query)
    intervals = period.intervals(len(site.links))
    observations = period.load_observations()
    items = (travel_times(observations, link.key, period.span, intervals) for link in site.links)
    if query.format == "csv":
        totals = [travel_times(observations, link.key, period.span, []) for link in site.links]
        return period.csv_response("travel-times", tables.travel_time_rows(totals, items))
    return json_response(AllTravelTimes(items=[]), items)


@router.get("/volumes", response_model=Volumes)
def list_volumes(
    service: Context, memory: Memory, query: PeriodParameters, camera: str | None = None
) -> Response:
    """Get the number of vehicles that each camera reported."""
    service.check_cameras(camera)
    site = service.store.site
    cameras = [camera] if camera else list(site.cameras_by_id)
    period = Period(service, memory, linked_cameras(site, cameras), query)
    intervals = period.intervals(len(cameras))
    observations = period.load_observations()
    items = (volumes(observations, camera_id, period.span, intervals) for camera_id in cameras)
    if query.format == "csv":
        totals = [volumes(observations, camera_id, period.span, []) for camera_id in cameras]
        return period.csv_response("volumes", tables.volume_rows(totals, items))
    return json_response(Volumes(items=[]), items)


@router.get("/movements", response_model=Movements)
def list_movements(
    service: Context, memory: Memory, query: PeriodParameters, camera: str | None = None
) -> Response:
    """Get the turning movements at one camera, or at every camera that has `lines`, by interval and class."""
    service.check_cameras(camera)
    site = service.store.site
    cameras = [camera] if camera else [junction.id for junction in site.cameras if junction.lines]
    period = Period(service, memory, linked_cameras(site, cameras), query)
    intervals = period.intervals(len(cameras))
    observations = period.load_observations()
    items = (movements(observations, camera_id, period.span, intervals) for camera_id in cameras)
    if query.format == "csv":
        totals = [movements(observations, camera_id, period.span, []) for camera_id in cameras]
        return period.csv_response("movements", tables.movement_rows(totals, items))
    return json_response(Movements(items=[]), items)


@router.get("/origin-destination", response_model=OriginDestination)
def get_origin_destination(
    service: Context,
    memory: Memory,
    query: PeriodParameters,
    match_recall: Annotated[
        float | None,
        Query(
            ge=0.3,
            le=1,
            description="The share of true trips that are matched, if you have measured it for all links",
        ),
    ] = None,
) -> Response:
    """Count the journeys that began in a period, by origin and destination. `interval_s` adds intervals.

    The counts are given as matched, and as corrected for the missed matches of links that are measured.
    """
    cameras = service.store.history.all_cameras()
    period = Period(service, memory, cameras, query)
    intervals = [] if query.interval_s is None else period.intervals(len(cameras))
    counter = FlowCounter(period.load_observations(whole_journeys=True), match_recall)
    whole = counter.whole(period.span)
    parts = map(counter.table, intervals)
    if query.format == "csv":
        rows = tables.origin_destination_rows(whole, [whole] if query.interval_s is None else parts)
        return period.csv_response("origin-destination", rows)
    return json_response(whole, parts)

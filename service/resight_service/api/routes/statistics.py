"""The routes for travel times, volumes, and origins and destinations."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel

from resight.analytics.export import tables
from resight.analytics.network import route_links
from resight.analytics.origin_destination import OriginDestination, origin_destination
from resight.analytics.travel_times import TravelTimes, travel_times
from resight.analytics.volumes import CameraVolumes, volumes
from resight_service.api.auth.roles import VIEWER
from resight_service.api.context import Context
from resight_service.api.paging import Since, Until
from resight_service.api.periods import AS_CSV, Format, IntervalS, Period, Zone
from resight_service.api.problems import documented

router = APIRouter(tags=["statistics"], dependencies=[VIEWER], responses=AS_CSV)


class AllTravelTimes(BaseModel):
    items: list[TravelTimes]


class Volumes(BaseModel):
    items: list[CameraVolumes]


@router.get("/links/{from}/{to}/travel-times", response_model=TravelTimes, responses=documented(404))
def get_link_travel_times(
    from_camera: Annotated[str, Path(alias="from", examples=["north"])],
    to_camera: Annotated[str, Path(alias="to", examples=["south"])],
    service: Context,
    since: Since = None,
    until: Until = None,
    interval_s: IntervalS = None,
    time_zone: Zone = None,
    format: Format = "json",
) -> TravelTimes | Response:
    """How long a link takes, by time of arrival."""
    return get_route_travel_times(
        [from_camera, to_camera], service, since, until, interval_s, time_zone, format
    )


@router.get("/routes/travel-times", response_model=TravelTimes, responses=documented(404))
def get_route_travel_times(
    cameras: Annotated[
        list[str], Query(alias="camera", min_length=2, max_length=30, description="Each, in order")
    ],
    service: Context,
    since: Since = None,
    until: Until = None,
    interval_s: IntervalS = None,
    time_zone: Zone = None,
    format: Format = "json",
) -> TravelTimes | Response:
    """How long the vehicles took that went the whole way along linked cameras."""
    route_links(service.store.site, cameras)
    period = Period(service, set(cameras), since, until, time_zone, interval_s)
    result = travel_times(period.observe(), cameras, period.span, period.intervals())
    return period.csv("travel-times", tables.travel_time_rows([result])) if format == "csv" else result


@router.get("/travel-times", response_model=AllTravelTimes)
def list_travel_times(
    service: Context,
    since: Since = None,
    until: Until = None,
    interval_s: IntervalS = None,
    time_zone: Zone = None,
    format: Format = "json",
) -> AllTravelTimes | Response:
    """Those of every link."""
    period = Period(service, service.store.site.cameras_by_id, since, until, time_zone, interval_s)
    parts, seen = period.intervals(), period.observe()
    items = [travel_times(seen, link.key, period.span, parts) for link in service.store.site.links]
    return (
        period.csv("travel-times", tables.travel_time_rows(items))
        if format == "csv"
        else AllTravelTimes(items=items)
    )


@router.get("/volumes", response_model=Volumes)
def list_volumes(
    service: Context,
    camera: str | None = None,
    since: Since = None,
    until: Until = None,
    interval_s: IntervalS = None,
    time_zone: Zone = None,
    format: Format = "json",
) -> Volumes | Response:
    """How many vehicles each camera reported."""
    service.check_camera(camera)
    site = service.store.site
    wanted = [camera] if camera else list(site.cameras_by_id)
    needed = {*wanted, *(end for link in site.links if camera in link.key for end in link.key)}
    period = Period(service, needed, since, until, time_zone, interval_s)
    parts, seen = period.intervals(), period.observe()
    items = [volumes(seen, one, period.span, parts) for one in wanted]
    return period.csv("volumes", tables.volume_rows(items)) if format == "csv" else Volumes(items=items)


@router.get("/origin-destination", response_model=OriginDestination)
def get_origin_destination(
    service: Context,
    since: Since = None,
    until: Until = None,
    match_recall: Annotated[
        float | None, Query(ge=0.3, le=1, description="If you have measured it; otherwise it is estimated")
    ] = None,
    time_zone: Zone = None,
    format: Format = "json",
) -> OriginDestination | Response:
    """Where the journeys that began in a period began and ended, as matched and as corrected for misses."""
    period = Period(service, service.store.site.cameras_by_id, since, until, time_zone)
    table = origin_destination(period.observe(), period.span, match_recall)
    return (
        period.csv("origin-destination", tables.origin_destination_rows(table)) if format == "csv" else table
    )

"""The routes that follow a vehicle from camera to camera."""

from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from resight.analytics.export.tables import journey_rows
from resight.analytics.network import bridged_cameras
from resight.common.times import to_datetime
from resight_service.api.auth.roles import VIEWER
from resight_service.api.context import Context, Service
from resight_service.api.paging import Cursor, Limit, Order, Page, Since, Until, report_query, to_cursor
from resight_service.api.parameters import ReportId
from resight_service.api.periods import CSV_RESPONSE, Format, Period, PeriodQuery, Zone
from resight_service.api.problems import problem_responses
from resight_service.schemas.views import ReportView
from resight_service.storage import Store
from resight_service.storage.records import Record

MAX_STEPS = 200  # followed in each direction, as a bus on a loop never ends its journey

router = APIRouter(tags=["journeys"], dependencies=[VIEWER])


class Step(ReportView):
    """One report of a journey."""

    missed_cameras: list[str] = Field(
        description="The cameras since the previous step that missed the vehicle"
    )
    speed_kmh: float | None = Field(description="The speed since the previous step, if the link has a length")


class Journey(BaseModel):
    """One vehicle's path from camera to camera, as a chain of matched reports."""

    id: str = Field(description="The id of its first report", examples=["north-9"])
    origin: str = Field(examples=["north"])
    destination: str = Field(description="The last camera so far", examples=["south"])
    start: datetime
    end: datetime
    travel_time_s: float = Field(examples=[42.5])
    probability: float = Field(description="The chance that all its matches are right", examples=[0.998])
    steps: list[Step]


@router.get("/journeys", response_model=Page[Journey], responses=CSV_RESPONSE)
def list_journeys(
    service: Context,
    origin: str | None = None,
    destination: str | None = None,
    min_steps: Annotated[int, Query(ge=2)] = 2,
    since: Since = None,
    until: Until = None,
    order: Order = "newest",
    limit: Limit = 100,
    cursor: Cursor = None,
    time_zone: Zone = None,
    format: Format = "json",
) -> Page[Journey] | Response:
    """List journeys by the time of their last report.

    A page may be short and still have a `next`. CSV is not paged.
    """
    service.check_cameras(origin, destination)
    store = service.store
    last_event_id = str(store.events.last_number())

    def is_wanted(cameras: Sequence[str]) -> bool:
        if len(cameras) < min_steps:
            return False
        return origin in (None, cameras[0]) and destination in (None, cameras[-1])

    if format == "csv":
        return _journeys_csv(service, PeriodQuery(since=since, until=until, time_zone=time_zone), is_wanted)

    chains_by_last_id: dict[str, list[Record]] = {}

    def ends_wanted_journey(record: Record) -> bool:
        if store.reports.successor(record.id):
            return False
        chain = _chain_up_to(store, record)
        chains_by_last_id[record.id] = chain
        return is_wanted([step.camera for step in chain])

    query = report_query(
        camera=destination,
        since=since,
        until=until,
        order=order,
        limit=limit,
        cursor=cursor,
        matched_only=True,
    )
    last_records, position = store.reports.page(query, ends_wanted_journey)
    items = [_journey(service, chains_by_last_id[record.id]) for record in last_records]
    return Page(items=items, next=to_cursor(position), last_event_id=last_event_id)


@router.get("/journeys/{id:path}", responses=problem_responses(404))
def get_journey(report_id: ReportId, service: Context) -> Journey:
    """Get the journey that a report belongs to. Any of the journey's reports will do."""
    store = service.store
    record = store.reports.require(report_id)
    return _journey(service, _chain_up_to(store, record) + _chain_after(store, record))


def _journeys_csv(
    service: Service, query: PeriodQuery, is_wanted: Callable[[Sequence[str]], bool]
) -> Response:
    site = service.store.site
    period = Period(service, site.cameras_by_id, query)
    start_us, end_us = period.span
    observations = period.load_observations(archived=False)
    journeys = []
    for steps in observations.journeys(observations.span):
        ends_in_period = start_us <= steps[-1].time_us < end_us
        if ends_in_period and is_wanted([step.camera for step in steps]):
            journeys.append(steps)
    return period.csv_response("journeys", journey_rows(site, journeys))


def _chain_up_to(store: Store, last: Record) -> list[Record]:
    """Return a journey's reports in time order, up to and including this one."""
    earlier = _follow(store, last, lambda record: record.decision.matched_report)
    return [*reversed(earlier), last]


def _chain_after(store: Store, first: Record) -> list[Record]:
    """Return the reports that come after this one in its journey, in time order."""
    return _follow(store, first, lambda record: store.reports.successor(record.id))


def _follow(store: Store, start: Record, next_id_of: Callable[[Record], str | None]) -> list[Record]:
    """Return the reports that are reached from `start`, one after another."""
    reached: list[Record] = []
    record = start
    while len(reached) < MAX_STEPS:
        next_id = next_id_of(record)
        if not next_id:
            break
        stored = store.reports.get([next_id])
        if next_id not in stored:  # It has expired.
            break
        record = stored[next_id]
        reached.append(record)
    return reached


def _journey(service: Service, chain: list[Record]) -> Journey:
    first = chain[0]
    last = chain[-1]
    steps = [_step(service, first, previous=None)]
    probability = 1.0
    for previous, record in pairwise(chain):
        steps.append(_step(service, record, previous))
        probability *= record.decision.probability or 0
    return Journey(
        id=first.id,
        origin=first.camera,
        destination=last.camera,
        start=to_datetime(first.time_us),
        end=to_datetime(last.time_us),
        travel_time_s=(last.time_us - first.time_us) / 1e6,
        probability=round(probability, 4),
        steps=steps,
    )


def _step(service: Service, record: Record, previous: Record | None) -> Step:
    site = service.store.site
    missed_cameras: list[str] = []
    speed_kmh = None
    if previous and (link := site.links_by_key.get((previous.camera, record.camera))):
        missed_cameras = list(bridged_cameras(site, link))
        speed_kmh = link.speed_kmh((record.time_us - previous.time_us) / 1e6)
    return Step(**dict(service.report_view(record)), missed_cameras=missed_cameras, speed_kmh=speed_kmh)

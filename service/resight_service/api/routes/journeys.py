"""The routes that follow a vehicle from camera to camera."""

from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from resight.analytics.classes import trip_class
from resight.analytics.export.tables import journey_rows
from resight.analytics.network import bridged_cameras
from resight.common.times import to_datetime
from resight_service.api.auth.roles import VIEWER
from resight_service.api.context import Context, Service
from resight_service.api.paging import Cursor, Limit, Order, Page, report_query, to_cursor
from resight_service.api.parameters import ReportId
from resight_service.api.periods import CSV_RESPONSE, Period, SpanParameters, SpanQuery, journeys_end_us
from resight_service.api.problems import problem_responses
from resight_service.api.query_memory import Memory, Reservation
from resight_service.operations.journeys import chain_after, chain_up_to
from resight_service.schemas.views import ReportView
from resight_service.storage.records import Record

JourneyTest = Callable[[Sequence[str], bool], bool]  # of a journey's cameras, and whether it is partial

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
    vehicle_class: str = Field(
        serialization_alias="class", description="That of most of its reports, or `unknown`", examples=["car"]
    )
    is_partial: bool = Field(description="Its earlier reports are not shown, as when they have expired")
    steps: list[Step]


@router.get("/journeys", response_model=Page[Journey], responses=CSV_RESPONSE)
def list_journeys(
    service: Context,
    memory: Memory,
    query: SpanParameters,
    origin: str | None = None,
    destination: str | None = None,
    min_steps: Annotated[int, Query(ge=2)] = 2,
    order: Order = "newest",
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Journey] | Response:
    """List the journeys that began in a period, which are those that its flows count, by their last report.

    A partial journey goes by the first report that it still has, and no `origin` selects it.
    A page may be short and still have a `next`. CSV is not paged.
    """
    store = service.store
    service.check_past_cameras(origin, destination)
    last_event_id = str(store.events.last_number())

    def is_wanted(cameras: Sequence[str], is_partial: bool) -> bool:
        if len(cameras) < min_steps or (is_partial and origin is not None):
            return False
        return origin in (None, cameras[0]) and destination in (None, cameras[-1])

    if query.format == "csv":
        return _journeys_csv(service, memory, query, is_wanted)

    chosen = query.filter(store.site)
    since_us, until_us = query.bounds_us(store.site)
    chains_by_last_id: dict[str, list[Record]] = {}

    def ends_wanted_journey(record: Record) -> bool:
        if store.reports.successor(record.id):
            return False
        chain = chain_up_to(store, record)
        chains_by_last_id[record.id] = chain
        start_us = chain[0].time_us
        if start_us < (since_us or 0) or (until_us is not None and start_us >= until_us):
            return False
        is_admitted = chosen.admits_time(start_us) and chosen.admits_class(trip_class(chain))
        return is_admitted and is_wanted([step.camera for step in chain], _is_partial(chain))

    last_reports = report_query(
        camera=destination,
        since_us=since_us,
        until_us=None if until_us is None else journeys_end_us(store, memory, until_us),
        order=order,
        limit=limit,
        cursor=cursor,
        matched_only=True,
    )
    last_records, position = store.reports.page(last_reports, ends_wanted_journey)
    items = [_journey(service, chains_by_last_id[record.id]) for record in last_records]
    return Page(items=items, next=to_cursor(position), last_event_id=last_event_id)


@router.get("/journeys/{id:path}", responses=problem_responses(404))
def get_journey(report_id: ReportId, service: Context) -> Journey:
    """Get the journey that a report belongs to. Any of the journey's reports will do."""
    store = service.store
    record = store.reports.require(report_id)
    return _journey(service, chain_up_to(store, record) + chain_after(store, record))


def _journeys_csv(
    service: Service, memory: Reservation, query: SpanQuery, is_wanted: JourneyTest
) -> Response:
    period = Period(service, memory, service.store.history.all_cameras(), query, with_ids=True)
    observations = period.load_observations(whole_journeys=True)
    passes = observations.passes
    journeys = observations.journeys

    def is_listed(number: int) -> bool:
        cameras = [passes.cameras[code] for code in passes.camera_of(np.array(journeys.rows(number)))]
        return is_wanted(cameras, bool(journeys.is_partial[number]))

    wanted = filter(is_listed, observations.selected_journeys(period.span, partial_too=True))
    return period.csv_response("journeys", journey_rows(observations, wanted))


def _is_partial(chain: list[Record]) -> bool:
    return chain[0].decision.matched_report is not None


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
        vehicle_class=trip_class(chain),
        is_partial=_is_partial(chain),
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

"""The routes that follow a vehicle from camera to camera."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from resight.analytics.export.tables import journey_rows
from resight.analytics.network import bridged_cameras
from resight.common.times import to_datetime
from resight_service.api.auth.roles import VIEWER
from resight_service.api.context import Context, Service
from resight_service.api.paging import Cursor, Limit, Order, Page, Since, Until, time_query, to_cursor
from resight_service.api.periods import AS_CSV, Format, Period, Zone
from resight_service.api.problems import documented
from resight_service.api.routes.reports import ReportId
from resight_service.schemas.views import ReportView
from resight_service.storage import Store
from resight_service.storage.records import Record

MAX_STEPS = 200  # each way: a bus on a loop never ends its journey

router = APIRouter(tags=["journeys"], dependencies=[VIEWER])


class Step(ReportView):
    missed_cameras: list[str] = Field(description="Those that a link bridged since the step before")
    speed_kmh: float | None = Field(description="Since the step before, if the link has a length")


class Journey(BaseModel):
    id: str = Field(description="Its first report's", examples=["north-9"])
    origin: str = Field(examples=["north"])
    destination: str = Field(description="So far", examples=["south"])
    start: datetime
    end: datetime
    travel_time_s: float = Field(examples=[42.5])
    probability: float = Field(description="That all its matches are right", examples=[0.998])
    steps: list[Step]


@router.get("/journeys", response_model=Page[Journey], responses=AS_CSV)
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
    """Journeys by the time of their last report. A page may be short and have a `next`. CSV has no pages."""
    service.check_camera(origin, destination)
    store, last_event = service.store, service.store.events.last_number()

    def wanted(cameras: list[str]) -> bool:
        return (
            len(cameras) >= min_steps and origin in (None, cameras[0]) and destination in (None, cameras[-1])
        )

    if format == "csv":
        period = Period(service, store.site.cameras_by_id, since, until, time_zone)
        seen = period.observe(archived=False)
        ended = (
            one for one in seen.journeys(seen.span) if period.span[0] <= one[-1].time_us < period.span[1]
        )
        chosen = (one for one in ended if wanted([step.camera for step in one]))
        return period.csv("journeys", journey_rows(store.site, chosen))
    query = time_query(destination, since, until, order, limit, cursor, matched_only=True)
    chains = dict[str, list[Record]]()

    def ends_a_wanted_journey(record: Record) -> bool:
        if not store.reports.successor(record.id):
            chains[record.id] = _follow(store, record, lambda one: one.decision.matched_report)[::-1]
        return record.id in chains and wanted([step.camera for step in chains[record.id]])

    records, place = store.reports.page(query, ends_a_wanted_journey)
    items = [_journey(service, chains[record.id]) for record in records]
    return Page(items=items, next=to_cursor(place), last_event_id=str(last_event))


@router.get("/journeys/{id:path}", responses=documented(404))
def get_journey(report_id: ReportId, service: Context) -> Journey:
    """The journey that any one report belongs to."""
    store, record = service.store, service.store.reports.require(report_id)
    before = _follow(store, record, lambda one: one.decision.matched_report)
    after = _follow(store, record, lambda one: store.reports.successor(one.id))
    return _journey(service, before[::-1] + after[1:])


def _follow(store: Store, start: Record, neighbour: Callable[[Record], str | None]) -> list[Record]:
    chain = [start]
    while len(chain) <= MAX_STEPS and (report_id := neighbour(chain[-1])):
        if not (record := store.reports.get([report_id]).get(report_id)):  # it has expired
            break
        chain.append(record)
    return chain


def _journey(service: Service, chain: list[Record]) -> Journey:
    store, steps, probability = service.store, [], 1.0
    for before, record in zip([None, *chain], chain, strict=False):
        link = before and store.site.links_by_key.get((before.camera, record.camera))
        speed_kmh, missed = None, list(bridged_cameras(store.site, link)) if link else []
        if before:
            probability *= record.decision.probability or 0
            speed_kmh = link.speed_kmh((record.time_us - before.time_us) / 1e6) if link else None
        steps.append(Step(**dict(service.view(record)), missed_cameras=missed, speed_kmh=speed_kmh))
    first, last = chain[0], chain[-1]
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

"""The route that lists matches."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from resight.analytics.classes import trip_class
from resight.analytics.export.tables import Rows
from resight.common.errors import InputError
from resight.common.times import to_datetime
from resight_service.api.answers import csv_response
from resight_service.api.auth.roles import VIEWER
from resight_service.api.context import Context, Service
from resight_service.api.paging import Cursor, Limit, Order, Page, from_cursor, to_cursor
from resight_service.api.parameters import FromCamera, ToCamera
from resight_service.api.periods import CSV_RESPONSE, SpanParameters
from resight_service.schemas.views import evidence_url
from resight_service.storage import reports
from resight_service.storage.records import Record

MAX_CSV_MATCHES = 100_000
CSV_MATCHES_AT_ONCE = 1000
CSV_COLUMNS = (
    "id",
    "matched_report",
    "from",
    "to",
    "time",
    "probability",
    "travel_time_s",
    "speed_kmh",
    "model",
    "revision",
    "class",
)

router = APIRouter(tags=["reports"], dependencies=[VIEWER])


class Match(BaseModel):
    """Two reports that show the same vehicle, at the two ends of a link."""

    id: str = Field(description="The later report's id", examples=["south-17"])
    matched_report: str = Field(description="The earlier report's id", examples=["north-9"])
    from_camera: str = Field(serialization_alias="from", examples=["north"])
    to_camera: str = Field(serialization_alias="to", examples=["south"])
    time: datetime = Field(description="The time of the later report")
    probability: float = Field(examples=[0.998])
    travel_time_s: float = Field(examples=[42.5])
    speed_kmh: float | None = Field(description="Null if the link has no length", examples=[50.8])
    model: str | None = Field(description="The id of the model that scored it; null if a person did")
    revision: int = Field(examples=[1])
    vehicle_class: str = Field(
        serialization_alias="class",
        description="The earlier report's class, or else the later one's, or `unknown`",
        examples=["car"],
    )
    crop_url: str = Field(examples=["/v1/crops/south-17"])
    matched_crop_url: str = Field(examples=["/v1/crops/north-9"])
    evidence_url: str = Field(examples=["/v1/evidence/south-17"])


@router.get("/matches", response_model=Page[Match], responses=CSV_RESPONSE)
def list_matches(
    service: Context,
    query: SpanParameters,
    from_camera: FromCamera = None,
    to_camera: ToCamera = None,
    min_probability: Annotated[float, Query(ge=0, le=1)] = 0,
    order: Order = "newest",
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Match] | Response:
    """List the current matches, by the time of their later report.

    With a filter, a short page may still have a `next`. CSV is not paged.
    """
    store = service.store
    service.check_past_cameras(from_camera, to_camera)
    chosen = query.filter(store.site)
    since_us, until_us = query.bounds_us(store.site)

    def is_wanted(record: Record) -> bool:
        decision = record.decision
        if decision.status != "matched" or (decision.probability or 0) < min_probability:
            return False
        if from_camera not in (None, decision.matched_camera) or not chosen.admits_time(record.time_us):
            return False
        return not chosen.classes or chosen.admits_class(_classes(service, [record])[record.id])

    last_event_id = str(store.events.last_number())
    selection = reports.Query(
        camera=to_camera,
        among="matches",
        since_us=since_us,
        until_us=until_us,
        newest_first=order == "newest",
    )
    if query.format == "csv":
        if store.reports.count(selection) > MAX_CSV_MATCHES:
            raise InputError(
                f"that period holds over {MAX_CSV_MATCHES:,} matches: shorten it", "period_too_long"
            )
        return csv_response("matches", _rows(_all_matches(service, selection, is_wanted)), chosen.time_zone)
    records, position = store.reports.page(
        replace(selection, after=from_cursor(cursor), limit=limit), is_wanted
    )
    return Page(items=_matches(service, records), next=to_cursor(position), last_event_id=last_event_id)


def _all_matches(
    service: Service, selection: reports.Query, is_wanted: Callable[[Record], bool]
) -> Iterator[Match]:
    position = None
    while True:
        page = replace(selection, after=position, limit=CSV_MATCHES_AT_ONCE)
        records, position = service.store.reports.page(page, is_wanted)
        yield from _matches(service, records)
        if position is None:
            return


def _rows(matches: Iterator[Match]) -> Rows:
    yield CSV_COLUMNS
    for match in matches:
        fields = match.model_dump(by_alias=True)
        yield [fields[column] for column in CSV_COLUMNS]


def _classes(service: Service, records: list[Record]) -> dict[str, str]:
    """Return the class of each match, by its later report's id, as the link's travel times count it."""
    earlier_ids = {record.id: record.decision.candidates[0].report for record in records}
    earlier = service.store.reports.get(earlier_ids.values())
    return {
        record.id: trip_class([earlier.get(earlier_ids[record.id], record), record]) for record in records
    }


def _matches(service: Service, records: list[Record]) -> list[Match]:
    classes = _classes(service, records)
    return [_match(record, classes[record.id], service) for record in records]


def _match(record: Record, vehicle_class: str, service: Service) -> Match:
    earlier = record.decision.candidates[0]
    link = service.store.site.links_by_key.get((earlier.camera, record.camera))
    return Match(
        id=record.id,
        matched_report=earlier.report,
        from_camera=earlier.camera,
        to_camera=record.camera,
        time=to_datetime(record.time_us),
        probability=earlier.probability,
        travel_time_s=earlier.travel_time_s,
        speed_kmh=link.speed_kmh(earlier.travel_time_s) if link else None,
        model=record.decision.model,
        revision=record.revision,
        vehicle_class=vehicle_class,
        crop_url=service.authenticator.crop_url(record.id),
        matched_crop_url=service.authenticator.crop_url(earlier.report),
        evidence_url=evidence_url(record.id),
    )

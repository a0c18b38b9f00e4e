"""The route that lists matches."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from resight.common.times import to_datetime
from resight_service.api.auth.roles import VIEWER
from resight_service.api.context import Context, Service
from resight_service.api.paging import Cursor, Limit, Order, Page, Since, Until, time_query, to_cursor
from resight_service.schemas.views import evidence_url
from resight_service.storage.records import Record

router = APIRouter(tags=["reports"], dependencies=[VIEWER])

FromCamera = Annotated[str | None, Query(alias="from", description="The earlier camera")]
ToCamera = Annotated[str | None, Query(alias="to", description="The later camera")]


class Match(BaseModel):
    id: str = Field(description="The later report", examples=["south-17"])
    matched_report: str = Field(description="The earlier report", examples=["north-9"])
    from_camera: str = Field(serialization_alias="from", examples=["north"])
    to_camera: str = Field(serialization_alias="to", examples=["south"])
    time: datetime = Field(description="Of the later report")
    probability: float = Field(examples=[0.998])
    travel_time_s: float = Field(examples=[42.5])
    speed_kmh: float | None = Field(description="If the link has a length", examples=[50.8])
    model: str | None = Field(description="The id of the model that scored it; null if a person did")
    revision: int = Field(examples=[1])
    crop_url: str = Field(examples=["/v1/crops/south-17"])
    matched_crop_url: str = Field(examples=["/v1/crops/north-9"])
    evidence_url: str = Field(examples=["/v1/evidence/south-17"])


@router.get("/matches")
def list_matches(
    service: Context,
    from_camera: FromCamera = None,
    to_camera: ToCamera = None,
    min_probability: Annotated[float, Query(ge=0, le=1)] = 0,
    since: Since = None,
    until: Until = None,
    order: Order = "newest",
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Match]:
    """The matches that stand now. With `from` or `min_probability`, a page may be short and have a `next`."""

    def keep(record: Record) -> bool:
        decision = record.decision
        sure = decision.status == "matched" and (decision.probability or 0) >= min_probability
        return sure and from_camera in (None, decision.matched_camera)

    service.check_camera(from_camera, to_camera)
    last_event = service.store.events.last_number()
    query = time_query(to_camera, since, until, order, limit, cursor, matched_only=True)
    records, place = service.store.reports.page(query, keep)
    items = [_match(record, service) for record in records]
    return Page(items=items, next=to_cursor(place), last_event_id=str(last_event))


def _match(record: Record, service: Service) -> Match:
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
        crop_url=service.authenticator.crop_url(record.id),
        matched_crop_url=service.authenticator.crop_url(earlier.report),
        evidence_url=evidence_url(record.id),
    )

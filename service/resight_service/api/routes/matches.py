"""The route that lists matches."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from resight.common.times import to_datetime
from resight_service.api.auth.roles import VIEWER
from resight_service.api.context import Context, Service
from resight_service.api.paging import Cursor, Limit, Order, Page, Since, Until, report_query, to_cursor
from resight_service.api.parameters import FromCamera, ToCamera
from resight_service.schemas.views import evidence_url
from resight_service.storage.records import Record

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
    """List the current matches. With `from` or `min_probability`, a short page may still have a `next`."""

    def is_wanted(record: Record) -> bool:
        decision = record.decision
        if decision.status != "matched" or (decision.probability or 0) < min_probability:
            return False
        return from_camera in (None, decision.matched_camera)

    service.check_cameras(from_camera, to_camera)
    last_event_id = str(service.store.events.last_number())
    query = report_query(
        camera=to_camera, since=since, until=until, order=order, limit=limit, cursor=cursor, matched_only=True
    )
    records, position = service.store.reports.page(query, is_wanted)
    items = [_match(record, service) for record in records]
    return Page(items=items, next=to_cursor(position), last_event_id=last_event_id)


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

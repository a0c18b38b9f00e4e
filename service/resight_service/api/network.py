"""The routes that describe the site's cameras and links."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from resight.times import to_datetime
from resight_service.api.context import Context
from resight_service.api.matches import FromCamera, ToCamera
from resight_service.api.paging import Cursor, Limit, Page, slice_page
from resight_service.storage.recordings import RecordingState

router = APIRouter(tags=["site"])

Kind = Literal["recording", "gateway"]


class CameraView(BaseModel):
    id: str = Field(examples=["north"])
    kind: Kind
    recording: RecordingState | None
    reports: int = Field(examples=[1250])
    last_report_time: datetime | None


class LinkView(BaseModel):
    from_camera: str = Field(serialization_alias="from", examples=["north"])
    to_camera: str = Field(serialization_alias="to", examples=["south"])
    travel_time_s: tuple[float, float] = Field(examples=[[20, 600]])
    usual_travel_time_s: tuple[float, float] | None = Field(examples=[[35, 60]])
    min_probability: float = Field(examples=[0.8])
    length_m: float | None = Field(examples=[600])
    model: str = Field(description="The id of the link's model")


@router.get("/cameras")
def list_cameras(
    service: Context, kind: Annotated[Kind | None, Query()] = None, limit: Limit = 100, cursor: Cursor = None
) -> Page[CameraView]:
    """The cameras, in the site file's order."""
    store, last_event = service.store, service.store.events.last_number()
    wanted = [
        camera
        for camera in store.site.cameras
        if kind is None or bool(camera.source) == (kind == "recording")
    ]
    cameras, following = slice_page(wanted, cursor, limit)
    counts, newest_us = store.reports.counts(camera.id for camera in cameras), store.reports.newest_us()
    recordings = store.recordings.get([camera for camera in cameras if camera.source])
    items = [
        CameraView(
            id=camera.id,
            kind="recording" if camera.source else "gateway",
            recording=recordings.get(camera.id),
            reports=counts[camera.id],
            last_report_time=to_datetime(newest_us[camera.id]) if camera.id in newest_us else None,
        )
        for camera in cameras
    ]
    return Page(items=items, next=following, last_event_id=str(last_event))


@router.get("/links")
def list_links(
    service: Context,
    from_camera: FromCamera = None,
    to_camera: ToCamera = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[LinkView]:
    """The links, in the site file's order."""
    service.check_camera(from_camera, to_camera)
    views = [
        LinkView(**link.model_dump(exclude={"model"}), model=service.model_ids[link.key])
        for link in service.store.site.links
        if from_camera in (None, link.from_camera) and to_camera in (None, link.to_camera)
    ]
    items, following = slice_page(views, cursor, limit)
    return Page(items=items, next=following, last_event_id=str(service.store.events.last_number()))

"""The cameras' health: reading it, gateways' heartbeats, and noticing silence."""

from datetime import UTC, datetime
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Path, Query, Response
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from resight.common.errors import InputError
from resight.common.times import to_datetime, to_microseconds
from resight.site.camera import Kind
from resight.site.table import Point
from resight_service.api.auth.roles import VIEWER, Gateway, check_own_camera
from resight_service.api.context import Context
from resight_service.api.paging import Cursor, Limit, Page, slice_page
from resight_service.api.problems import documented
from resight_service.storage import Store
from resight_service.storage.records import CameraHealth, CameraState

MISSED_HEARTBEATS = 3

router = APIRouter(tags=["site"])


class CameraView(CameraHealth):
    id: str = Field(examples=["north"])
    kind: Kind
    zone: tuple[Point, ...] | None
    line: tuple[Point, Point] | None
    snapshot_url: str = Field(examples=["/v1/snapshots/north"])
    reports: int = Field(examples=[1250])
    last_report_time: datetime | None


class Heartbeat(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    camera: str = Field(max_length=100, examples=["north"])
    interval_s: float = Field(
        10, ge=0.1, le=3600, description="Until the next. Three missed make it offline."
    )
    error: str | None = Field(None, max_length=300, description="Why it sees nothing, if so")
    frame_rate: float | None = Field(None, ge=0, le=10_000)
    dropped_frames: int = Field(0, ge=0, lt=2**53)
    watching_since: AwareDatetime | None = Field(
        None, description="Since when it has missed nothing, even while it could not reach the service"
    )


@router.get("/cameras", dependencies=[VIEWER])
def list_cameras(
    service: Context,
    kind: Annotated[Kind | None, Query()] = None,
    state: Annotated[CameraState | None, Query()] = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[CameraView]:
    """The cameras, in the site file's order."""
    store, last_event = service.store, service.store.events.last_number()
    healths = store.cameras.health(store.site.cameras_by_id)
    wanted = [
        c for c in store.site.cameras if kind in (None, c.kind) and state in (None, healths[c.id].state)
    ]
    cameras, following = slice_page(wanted, cursor, limit)
    counts, newest_us = store.reports.counts(camera.id for camera in cameras), store.reports.newest_us()
    items = [
        CameraView(
            **dict(healths[camera.id]),
            id=camera.id,
            kind=camera.kind,
            zone=camera.zone,
            line=camera.line,
            snapshot_url=f"/v1/snapshots/{quote(camera.id, safe='')}",
            reports=counts[camera.id],
            last_report_time=to_datetime(newest_us[camera.id]) if camera.id in newest_us else None,
        )
        for camera in cameras
    ]
    return Page(items=items, next=following, last_event_id=str(last_event))


@router.get(
    "/snapshots/{id:path}",
    dependencies=[VIEWER],
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}, **documented(404)},
)
def get_snapshot(camera: Annotated[str, Path(alias="id", examples=["north"])], service: Context) -> Response:
    """A recent picture, in the pixels that the camera's zone and line are given in."""
    if not (jpeg := service.store.snapshots.get(camera)):
        raise InputError(f"no picture from camera {camera!r} is kept", "not_found")
    return Response(jpeg, media_type="image/jpeg", headers={"X-Content-Type-Options": "nosniff"})


@router.post("/heartbeats", status_code=204, tags=["push"], responses=documented(400, 413))
def push_heartbeat(beat: Heartbeat, service: Context, caller: Gateway) -> None:
    """Say that a gateway's camera is watching, so that an empty road can be told from a dead camera."""
    check_own_camera(caller, beat.camera)
    service.check_camera(beat.camera)
    cameras, kind = service.store.cameras, service.store.site.cameras_by_id[beat.camera].kind
    if kind != "gateway":
        raise InputError(f"camera {beat.camera!r} is a {kind}, whose health the service knows itself")
    now_us, lifetime_s = to_microseconds(datetime.now(UTC)), MISSED_HEARTBEATS * beat.interval_s
    if not beat.error:
        going_on = cameras.watched(beat.camera, now_us - round(lifetime_s * 1e6))
        if beat.watching_since:
            start_us = min(now_us, max(0, to_microseconds(beat.watching_since)))
        else:
            online = cameras.health([beat.camera])[beat.camera].state == "online"
            start_us = going_on[-1][0] if going_on and online else now_us
        cameras.add_watched(beat.camera, [(start_us, now_us)])
    state: CameraState = "offline" if beat.error else "online"
    health = CameraHealth(
        state=state, error=beat.error, frame_rate=beat.frame_rate, dropped_frames=beat.dropped_frames
    )
    cameras.put_health({beat.camera: health}, lifetime_s)


def notice_silence(store: Store) -> None:
    """The API does this, as a dead gateway or ingest worker cannot."""
    silences = {
        "gateway": "its gateway's heartbeats have stopped",
        "stream": "no ingest worker is running it",
    }
    store.cameras.mark_silent_offline(
        {camera.id: silences.get(camera.kind, "") for camera in store.site.cameras}
    )

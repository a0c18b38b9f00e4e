"""The routes for the cameras' health and snapshots, and for the gateways' heartbeats."""

from datetime import datetime
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from resight.common.errors import InputError
from resight.common.times import to_datetime, to_microseconds
from resight.site import Camera
from resight.site.camera import Kind
from resight.site.table import Point
from resight_service.api.auth.roles import VIEWER, Gateway, check_may_push
from resight_service.api.context import Context
from resight_service.api.geojson import GEOJSON_RESPONSE, ListFormat, feature_collection
from resight_service.api.paging import Cursor, Limit, Page, slice_page
from resight_service.api.parameters import CameraId
from resight_service.api.problems import problem_responses
from resight_service.operations.clock_checks import clock_warnings
from resight_service.storage import Store
from resight_service.storage.records import CameraHealth, CameraState

MISSED_HEARTBEATS = 3  # in a row, after which a camera is offline
SILENCE_REASONS = {
    "gateway": "its gateway's heartbeats have stopped",
    "stream": "no ingest worker is running it",
}
INPUT_SILENCE_REASON = "no ingest worker is running its input"

router = APIRouter(tags=["site"])


class CameraView(CameraHealth):
    """A camera's settings, health and report count."""

    id: str = Field(examples=["north"])
    kind: Kind
    zone: tuple[Point, ...] | None
    line: tuple[Point, Point] | None
    lines: dict[str, tuple[Point, Point]] = Field(description="Its named lines, for turning movements")
    latitude: float | None
    longitude: float | None
    snapshot_url: str = Field(examples=["/v1/snapshots/north"])
    reports: int = Field(examples=[1250])
    last_report_time: datetime | None
    live: bool = Field(description="Whether it shows the present, even if it is down, and not old footage")


class Heartbeat(BaseModel):
    """A gateway's message that it is alive, with the state of one camera."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    camera: str = Field(max_length=100, examples=["north"])
    interval_s: float = Field(
        10,
        ge=0.1,
        le=3600,
        description="The time until the next heartbeat. After three missed ones it is offline.",
    )
    error: str | None = Field(
        None, max_length=300, description="Why the camera sees nothing, if it has a fault"
    )
    frame_rate: float | None = Field(None, ge=0, le=10_000)
    dropped_frames: int = Field(0, ge=0, lt=2**53)
    watching_since: AwareDatetime | None = Field(
        None,
        description="Since when the gateway has missed no vehicle, even if it could not reach the service",
    )


@router.get("/cameras", dependencies=[VIEWER], response_model=Page[CameraView], responses=GEOJSON_RESPONSE)
def list_cameras(
    service: Context,
    kind: Annotated[Kind | None, Query()] = None,
    state: Annotated[CameraState | None, Query()] = None,
    limit: Limit = 100,
    cursor: Cursor = None,
    list_format: ListFormat = "json",
) -> Page[CameraView] | Response:
    """List the cameras, in the site file's order."""
    store = service.store
    last_event_id = str(store.events.last_number())
    healths = store.cameras.health(store.site.cameras_by_id)
    selected = [
        camera
        for camera in store.site.cameras
        if kind in (None, camera.kind) and state in (None, healths[camera.id].state)
    ]
    cameras, next_cursor = (
        (selected, None) if list_format == "geojson" else slice_page(selected, cursor, limit)
    )
    counts = store.reports.counts(camera.id for camera in cameras)
    newest_us = store.reports.newest_us()
    picture_warnings = service.operations.picture_checks.published([camera.id for camera in cameras])
    for camera_id, warnings in picture_warnings.items():
        healths[camera_id].warnings += warnings
    for camera_id, clock in store.clocks.get([camera.id for camera in cameras]).items():
        healths[camera_id].warnings += clock_warnings(clock)
    live = store.history.live_cameras({camera.id for camera in cameras}, service.clock.now_us())
    items = [
        _camera_view(
            camera, healths[camera.id], counts[camera.id], newest_us.get(camera.id), camera.id in live
        )
        for camera in cameras
    ]
    if list_format == "geojson":
        return feature_collection(([camera], item) for camera, item in zip(cameras, items, strict=True))
    return Page(items=items, next=next_cursor, last_event_id=last_event_id)


@router.get(
    "/snapshots/{id:path}",
    dependencies=[VIEWER],
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}, **problem_responses(404)},
)
def get_snapshot(camera: CameraId, service: Context) -> Response:
    """Get a recent picture from a camera. Its zone and line are given in this picture's pixels."""
    jpeg = service.store.snapshots.get(camera)
    if not jpeg:
        raise InputError(f"no picture from camera {camera!r} is kept", "not_found")
    return Response(jpeg, media_type="image/jpeg", headers={"X-Content-Type-Options": "nosniff"})


@router.post("/heartbeats", status_code=204, tags=["push"], responses=problem_responses(400, 413))
def push_heartbeat(heartbeat: Heartbeat, service: Context, caller: Gateway) -> None:
    """Say that a gateway's camera is watching, so that an empty road can be told from a dead camera."""
    check_may_push(caller, heartbeat.camera)
    camera = service.camera(heartbeat.camera)
    if camera.kind != "gateway":
        raise InputError(f"camera {camera.id!r} is a {camera.kind}, whose health the service knows itself")
    if settings := service.store.site.inputs_by_camera.get(camera.id):
        raise InputError(
            f"camera {camera.id!r} belongs to the input {settings.name!r}, which knows its health"
        )

    lifetime_s = MISSED_HEARTBEATS * heartbeat.interval_s
    if not heartbeat.error:
        now_us = service.clock.now_us()
        start_us = _watching_since_us(service.store, heartbeat, now_us, lifetime_s)
        service.store.cameras.add_watched(camera.id, [(start_us, now_us)])
    health = CameraHealth(
        state="offline" if heartbeat.error else "online",
        error=heartbeat.error,
        frame_rate=heartbeat.frame_rate,
        dropped_frames=heartbeat.dropped_frames,
    )
    service.store.cameras.put_health({camera.id: health}, lifetime_s)


def mark_silent_cameras_offline(store: Store) -> None:
    """Mark the cameras whose health is overdue. The API does this, as a dead gateway or worker cannot."""
    reasons = {camera.id: SILENCE_REASONS.get(camera.kind, "") for camera in store.site.cameras}
    reasons |= dict.fromkeys(store.site.inputs_by_camera, INPUT_SILENCE_REASON)
    store.cameras.mark_silent_offline(reasons)


def _watching_since_us(store: Store, heartbeat: Heartbeat, now_us: int, lifetime_s: float) -> int:
    """Return when the camera's present span of unbroken watching began."""
    if heartbeat.watching_since:
        claimed_us = to_microseconds(heartbeat.watching_since)
        return min(now_us, max(0, claimed_us))
    camera = heartbeat.camera
    recent_spans = store.cameras.watched(camera, now_us - round(lifetime_s * 1e6))
    is_online = store.cameras.health([camera])[camera].state == "online"
    if recent_spans and is_online:
        start_us, _ = recent_spans[-1]
        return start_us
    return now_us


def _camera_view(
    camera: Camera, health: CameraHealth, report_count: int, newest_us: int | None, is_live: bool
) -> CameraView:
    return CameraView(
        **dict(health),
        id=camera.id,
        kind=camera.kind,
        zone=camera.zone,
        line=camera.line,
        lines=camera.lines,
        latitude=camera.latitude,
        longitude=camera.longitude,
        snapshot_url=f"/v1/snapshots/{quote(camera.id, safe='')}",
        reports=report_count,
        last_report_time=None if newest_us is None else to_datetime(newest_us),
        live=is_live,
    )

"""The WebSocket of events, as CloudEvents, and their schema."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, get_args
from urllib.parse import quote

from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect, status
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from resight.association.assignment import Decision, Status
from resight.times import to_datetime
from resight.traffic.conditions import Condition, State
from resight_service.api.context import PROTOCOL, Context
from resight_service.api.views import ReportView
from resight_service.storage import StorageError, Store
from resight_service.storage.events import Event, Gap
from resight_service.storage.records import (
    AnyChange,
    CameraChange,
    CameraHealth,
    CameraState,
    Change,
    LinkChange,
)

router = APIRouter(tags=["events"])

Topic = Literal["decision", "camera", "link"]
_TOPICS: dict[type, Topic] = {Change: "decision", CameraChange: "camera", LinkChange: "link"}


class _CloudEvent(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    specversion: Literal["1.0"] = "1.0"
    id: str = Field(description="Pass it as `after` to resume")
    source: str
    time: datetime = Field(description="Wall time")
    datacontenttype: Literal["application/json"] = "application/json"


class DecisionData(ReportView):
    model_config = ConfigDict(json_schema_extra=None)

    previous: Decision | None = Field(description="The decision that this one revises")


class DecisionEvent(_CloudEvent):
    """A report was decided for the first time, or its decision was revised."""

    type: Literal["resight.decision.made", "resight.decision.revised"]
    subject: str = Field(description="The report's id")
    data: DecisionData


class CameraData(CameraHealth):
    id: str
    previous_state: CameraState


class CameraEvent(_CloudEvent):
    """A camera's state has changed."""

    type: Literal["resight.camera.changed"] = "resight.camera.changed"
    subject: str = Field(description="The camera's id")
    data: CameraData


class LinkData(Condition):
    from_camera: str = Field(serialization_alias="from")
    to_camera: str = Field(serialization_alias="to")
    time: datetime = Field(description="Camera time")
    previous_state: State


class LinkEvent(_CloudEvent):
    """A link has turned slow, has stopped matching, or is back to normal."""

    type: Literal["resight.link.changed"] = "resight.link.changed"
    data: LinkData


class GapData(BaseModel):
    after: str = Field(description="The id that the subscriber had reached")


class GapEvent(_CloudEvent):
    """Events that the subscriber has not seen are no longer kept. It should read the lists again."""

    type: Literal["resight.stream.gap"] = "resight.stream.gap"
    data: GapData


@router.get("/events/schema")
def get_event_schema() -> dict[str, Any]:
    """The JSON Schema of each message on the WebSocket `/v1/events?after=ID&camera=&status=&topic=`."""
    return TypeAdapter(DecisionEvent | CameraEvent | LinkEvent | GapEvent).json_schema(mode="serialization")


@router.websocket("/events")
async def stream_events(
    socket: WebSocket,
    service: Context,
    after: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
    cameras: Annotated[list[str] | None, Query(alias="camera")] = None,
    statuses: Annotated[list[Status] | None, Query(alias="status")] = None,
    topics: Annotated[list[Topic] | None, Query(alias="topic")] = None,
) -> None:
    def wanted(change: AnyChange) -> bool:
        """The decision before counts too, so that whoever saw a match also sees it withdrawn."""
        if _TOPICS[type(change)] not in (topics or (("decision",) if statuses else get_args(Topic))):
            return False
        if isinstance(change, CameraChange):
            return not cameras or change.camera in cameras
        if isinstance(change, LinkChange):
            return not cameras or not set(change.link).isdisjoint(cameras)
        decisions = change.record.decision, change.previous
        involved = {change.record.camera, *(decision.matched_camera for decision in decisions)}
        at_camera = not cameras or not involved.isdisjoint(cameras)
        return at_camera and (not statuses or any(decision.status in statuses for decision in decisions))

    service.check_camera(*cameras or ())
    start = await run_in_threadpool(service.store.events.last_number) if after is None else after
    await socket.accept(PROTOCOL if PROTOCOL in socket.scope["subprotocols"] else None)
    async with asyncio.TaskGroup() as tasks:
        sending = tasks.create_task(_send(socket, service.store, start, wanted))
        while (await socket.receive())["type"] != "websocket.disconnect":
            pass
        sending.cancel()


async def _send(socket: WebSocket, store: Store, after: int, wanted: Callable[[AnyChange], bool]) -> None:
    source = f"/sites/{quote(store.site.name, safe='')}"
    # Sending on a socket that has just closed raises either, depending on who closed it.
    with suppress(WebSocketDisconnect, RuntimeError):
        try:
            async with aclosing(store.events.follow(after)) as events:
                async for event in events:
                    if isinstance(event, Gap) or wanted(event.change):
                        await socket.send_text(_cloud_event(event, source).model_dump_json(by_alias=True))
        except StorageError:
            await socket.close(
                status.WS_1013_TRY_AGAIN_LATER, "Redis is down; resume from your last event id"
            )


def _cloud_event(event: Event | Gap, source: str) -> DecisionEvent | CameraEvent | LinkEvent | GapEvent:
    if isinstance(event, Gap):
        return GapEvent(
            id=str(event.resumed), source=source, time=datetime.now(UTC), data=GapData(after=str(event.asked))
        )
    envelope: dict[str, Any] = {
        "id": str(event.number),
        "source": source,
        "time": to_datetime(event.change.wall_time_us),
    }
    if isinstance(change := event.change, CameraChange):
        data = CameraData(**dict(change.health), id=change.camera, previous_state=change.previous_state)
        return CameraEvent(**envelope, subject=change.camera, data=data)
    if isinstance(change, LinkChange):
        (first, last), time = change.link, to_datetime(change.assessment.time_us)
        known = dict(change.assessment.condition) | {"previous_state": change.previous_state}
        return LinkEvent(**envelope, data=LinkData(**known, from_camera=first, to_camera=last, time=time))
    record, previous = change.record, change.previous
    is_first = previous.status == "pending"
    return DecisionEvent(
        **envelope,
        type="resight.decision.made" if is_first else "resight.decision.revised",
        subject=record.id,
        data=DecisionData(**dict(ReportView.of(record)), previous=None if is_first else previous),
    )

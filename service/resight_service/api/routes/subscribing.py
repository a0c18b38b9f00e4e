"""The WebSocket of events."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Annotated, Any, Literal, get_args

from fastapi import APIRouter, HTTPException, Query, WebSocket, WebSocketDisconnect, status
from fastapi.concurrency import run_in_threadpool
from pydantic import TypeAdapter

from resight.association.assignment import Status
from resight_service.api.auth.authenticator import Caller, signing_step
from resight_service.api.auth.roles import PROTOCOL, VIEWER, Viewer
from resight_service.api.context import Context, Service
from resight_service.events.cloud_events import AnyEvent, CloudEventWriter
from resight_service.events.hub import Shared
from resight_service.storage.events import Gap
from resight_service.storage.records import (
    AnyChange,
    CameraStateChanged,
    DecisionChanged,
    Deletion,
    LinkStateChanged,
)
from resight_service.telemetry.metrics import SUBSCRIBERS

MAX_SUBSCRIBERS = 2000  # of one process
HEARTBEAT_S = 15.0
CHECK_KEY_S = 0.25

router = APIRouter(tags=["events"])

Topic = Literal["decision", "camera", "link"]
_TOPICS: dict[type, Topic] = {
    DecisionChanged: "decision",
    Deletion: "decision",
    CameraStateChanged: "camera",
    LinkStateChanged: "link",
}


@router.get("/events/schema", dependencies=[VIEWER])
def get_event_schema() -> dict[str, Any]:
    """The JSON Schema of each message on the WebSocket `/v1/events?after=ID&camera=&status=&topic=`."""
    return TypeAdapter(AnyEvent).json_schema(mode="serialization")


@router.websocket("/events")
async def stream_events(
    socket: WebSocket,
    service: Context,
    caller: Viewer,
    after: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
    cameras: Annotated[list[str] | None, Query(alias="camera")] = None,
    statuses: Annotated[list[Status] | None, Query(alias="status")] = None,
    topics: Annotated[list[Topic] | None, Query(alias="topic")] = None,
    token: str | None = None,
) -> None:
    followed = topics or (("decision",) if statuses else get_args(Topic))

    def wanted(change: AnyChange) -> bool:
        """The decision before counts too, so that whoever saw a match also sees it withdrawn."""
        if _TOPICS[type(change)] not in followed:
            return False
        if isinstance(change, Deletion) or not (cameras or statuses):
            return True
        if isinstance(change, CameraStateChanged):
            return not cameras or change.camera in cameras
        if isinstance(change, LinkStateChanged):
            return not cameras or not set(change.link).isdisjoint(cameras)
        decisions = change.record.decision, change.previous
        involved = {change.record.camera, *(decision.matched_camera for decision in decisions)}
        at_camera = not cameras or not involved.isdisjoint(cameras)
        return at_camera and (not statuses or any(decision.status in statuses for decision in decisions))

    service.check_camera(*cameras or ())
    if service.hub.subscribers >= MAX_SUBSCRIBERS:
        raise HTTPException(
            503, f"this process has {MAX_SUBSCRIBERS} subscribers already", {"Retry-After": "5"}
        )
    start = await run_in_threadpool(service.store.events.last_number) if after is None else after
    await socket.accept(PROTOCOL if PROTOCOL in socket.scope["subprotocols"] else None)
    with SUBSCRIBERS.track_inprogress():
        async with asyncio.TaskGroup() as tasks:
            sending = tasks.create_task(_send(socket, service, start, wanted))
            guarding = tasks.create_task(_guard(socket, service, caller, sending))
            while (await socket.receive())["type"] != "websocket.disconnect":
                pass
            sending.cancel()
            guarding.cancel()


async def _send(socket: WebSocket, service: Service, after: int, wanted: Callable[[AnyChange], bool]) -> None:
    writer = CloudEventWriter(service.store.site.name, service.authenticator.crop_url)
    sent_at = time.monotonic()
    # Sending on a socket that has just closed raises either, depending on who closed it.
    with suppress(WebSocketDisconnect, RuntimeError):
        async with aclosing(service.hub.follow(after, HEARTBEAT_S / 3)) as batches:
            async for batch in batches:
                for one in batch:
                    after = one.resumed if isinstance(one, Gap) else one.event.number
                    if isinstance(one, Gap) or wanted(one.event.change):
                        await socket.send_text(_text(one, writer))
                        sent_at = time.monotonic()
                if time.monotonic() - sent_at >= HEARTBEAT_S:
                    await socket.send_text(writer.heartbeat(after).model_dump_json())
                    sent_at = time.monotonic()


def _text(one: Shared | Gap, writer: CloudEventWriter) -> str:
    if isinstance(one, Gap):
        return writer.gap(one).model_dump_json()
    if (step := signing_step()) not in one.texts:
        one.texts = {step: writer.event(one.event).model_dump_json(by_alias=True)}
    return one.texts[step]


async def _guard(socket: WebSocket, service: Service, caller: Caller, sending: asyncio.Task[None]) -> None:
    while service.authenticator.still_admits(caller):
        await asyncio.sleep(CHECK_KEY_S)
    sending.cancel()
    with suppress(WebSocketDisconnect, RuntimeError):
        await socket.close(status.WS_1008_POLICY_VIOLATION, "the key is revoked, or the token has expired")

"""Limits that hold for every request, before any route sees it."""

import asyncio
import time

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from resight_service.api.auth.roles import identify
from resight_service.api.problems import problem
from resight_service.telemetry import metrics

MAX_REQUESTS = 512  # under way in one process
SMALL_BODY_BYTES = 2**16  # unless the route, once it knows the caller, allows more
MAX_BODY_BYTES = 32 * 2**20
MAX_BUFFERED_BYTES = 8 * MAX_BODY_BYTES  # of all requests together
BODY_S, SMALL_BODY_S = 120.0, 10.0

_AGAIN = {"Retry-After": "1"}


def allow_large_body(scope: Scope) -> None:
    scope["state"]["large"] = True


class Limits:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._requests, self._buffered = app, 0, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, received = time.monotonic(), 0
        state = scope.setdefault("state", {})

        async def receive_within_limits() -> Message:
            nonlocal received
            limit, limit_s = (
                (MAX_BODY_BYTES, BODY_S) if state.get("large") else (SMALL_BODY_BYTES, SMALL_BODY_S)
            )
            if not state.get("large") and not received and scope["method"] not in ("GET", "HEAD"):
                await identify(
                    HTTPConnection(scope)
                )  # FastAPI would read the body before it asks for the key
            if int(Headers(scope=scope).get("Content-Length", 0)) <= limit:
                try:
                    async with asyncio.timeout(began + limit_s - time.monotonic()):
                        message = await receive()
                except TimeoutError:
                    raise HTTPException(408, f"the body took over {limit_s:g} s to arrive") from None
                size = len(message.get("body", b""))
                received, self._buffered = received + size, self._buffered + size
                if received > SMALL_BODY_BYTES and self._buffered > MAX_BUFFERED_BYTES:
                    raise HTTPException(503, "too many large requests are under way", _AGAIN)
                if received <= limit:
                    return message
            raise HTTPException(
                413,
                f"the body is larger than {limit / 2**20:g} MiB"
                if limit >= 2**20
                else f"the body is larger than {limit // 2**10} KiB",
            )

        async def send_and_count(message: Message) -> None:
            if message["type"] == "http.response.start":
                metrics.REQUESTS.labels(message["status"]).inc()
                metrics.REQUEST_SECONDS.observe(time.monotonic() - began)
            await send(message)

        if self._requests >= MAX_REQUESTS and scope["path"] != "/healthz":
            busy = problem(503, f"{MAX_REQUESTS} requests are under way", "service_unavailable", _AGAIN)
            return await busy(scope, receive, send_and_count)
        self._requests += 1
        try:
            await self._app(scope, receive_within_limits, send_and_count)
        finally:
            self._requests, self._buffered = self._requests - 1, self._buffered - received

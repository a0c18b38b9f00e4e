"""Middleware that limits the number of requests, and the size and the duration of their bodies."""

import asyncio
import time
from dataclasses import dataclass

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from resight_service.api.auth.credentials import identify
from resight_service.api.problems import problem_response
from resight_service.telemetry import metrics

KIB = 2**10
MIB = 2**20

MAX_REQUESTS = 512  # under way in one process
MAX_SMALL_BODY_BYTES = 64 * KIB  # unless the route calls `allow_large_body`
SMALL_BODY_TIMEOUT_S = 10.0
MAX_BODY_BYTES = 32 * MIB
BODY_TIMEOUT_S = 120.0
MAX_BUFFERED_BYTES = 8 * MAX_BODY_BYTES  # of all requests together

ALWAYS_ANSWERED = ("/healthz", "/v1/metrics")  # they tell a dead API from one that waits for Redis

_RETRY_SOON = {"Retry-After": "1"}


def allow_large_body(scope: Scope) -> None:
    """Raise a request's limits. A route calls this only once it knows who the caller is."""
    scope["state"]["allows_large_body"] = True


@dataclass
class _Load:
    """What the requests that are under way in this process add up to."""

    requests: int = 0
    buffered_bytes: int = 0


class Limits:
    """The ASGI middleware that enforces the limits, and that counts and times the responses."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._load = _Load()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started_s = time.monotonic()

        async def send_and_count(message: Message) -> None:
            if message["type"] == "http.response.start":
                metrics.REQUESTS.labels(message["status"]).inc()
                metrics.REQUEST_SECONDS.observe(time.monotonic() - started_s)
            await send(message)

        if self._load.requests >= MAX_REQUESTS and scope["path"] not in ALWAYS_ANSWERED:
            detail = f"{MAX_REQUESTS} requests are under way"
            response = problem_response(503, detail, "service_unavailable", _RETRY_SOON)
            await response(scope, receive, send_and_count)
            return

        body = _LimitedBody(scope, receive, self._load, started_s)
        self._load.requests += 1
        try:
            await self._app(scope, body.receive, send_and_count)
        finally:
            self._load.requests -= 1
            self._load.buffered_bytes -= body.received_bytes


class _LimitedBody:
    """One request's body, which raises an `HTTPException` as soon as it breaks a limit."""

    def __init__(self, scope: Scope, receive: Receive, load: _Load, started_s: float) -> None:
        self._scope = scope
        self._state = scope.setdefault("state", {})
        self._receive = receive
        self._load = load
        self._started_s = started_s
        self.received_bytes = 0

    async def receive(self) -> Message:
        if self._state.get("allows_large_body"):
            return await self._receive_within(MAX_BODY_BYTES, BODY_TIMEOUT_S)
        if self.received_bytes == 0 and self._scope["method"] not in ("GET", "HEAD"):
            # FastAPI reads a body before it checks the key, so refuse an unknown caller here.
            await identify(HTTPConnection(self._scope))
        return await self._receive_within(MAX_SMALL_BODY_BYTES, SMALL_BODY_TIMEOUT_S)

    async def _receive_within(self, limit_bytes: int, timeout_s: float) -> Message:
        declared_bytes = int(Headers(scope=self._scope).get("Content-Length", 0))
        if declared_bytes > limit_bytes:
            raise _too_large(limit_bytes)
        try:
            async with asyncio.timeout(self._started_s + timeout_s - time.monotonic()):
                message = await self._receive()
        except TimeoutError:
            raise HTTPException(408, f"the body took over {timeout_s:g} s to arrive") from None

        chunk_bytes = len(message.get("body", b""))
        self.received_bytes += chunk_bytes
        self._load.buffered_bytes += chunk_bytes
        if self.received_bytes > MAX_SMALL_BODY_BYTES and self._load.buffered_bytes > MAX_BUFFERED_BYTES:
            raise HTTPException(503, "too many large requests are under way", _RETRY_SOON)
        if self.received_bytes > limit_bytes:
            raise _too_large(limit_bytes)
        return message


def _too_large(limit_bytes: int) -> HTTPException:
    limit = f"{limit_bytes / MIB:g} MiB" if limit_bytes >= MIB else f"{limit_bytes // KIB} KiB"
    return HTTPException(413, f"the body is larger than {limit}")

"""The application, and the server that runs it."""

import resource
import socket
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from threading import Event, Thread

import uvicorn
from fastapi import APIRouter, FastAPI
from fastapi.middleware.cors import CORSMiddleware
from fastapi.routing import APIRoute, APIWebSocketRoute
from starlette.types import ASGIApp

from resight.appearance.scorer import read_scorer
from resight_service.api.auth.authenticator import Authenticator
from resight_service.api.auth.roles import declared_role
from resight_service.api.batching import Batcher
from resight_service.api.context import Service
from resight_service.api.limits import Limits
from resight_service.api.problems import answer_errors, documented
from resight_service.api.routes import (
    administration,
    cameras,
    dashboard,
    health,
    journeys,
    keys,
    links,
    matches,
    metrics,
    pushing,
    reports,
    reviews,
    search,
    statistics,
    subscribing,
)
from resight_service.events.hub import Hub
from resight_service.operations.reloading import Reloading
from resight_service.operations.site_operations import Operations
from resight_service.storage import StorageError, Store

SHUTDOWN_S = 5  # for requests under way
KEEP_ALIVE_S = 75  # longer than proxies keep theirs, so that none sends on a connection just closed
WATCH_S = 0.25
MAX_CONNECTIONS = 4000
MAX_MESSAGE_BYTES = 4096  # from a subscriber, who has nothing to say

ROUTERS = [
    module.router
    for module in (
        pushing,
        reports,
        matches,
        journeys,
        statistics,
        search,
        reviews,
        cameras,
        links,
        subscribing,
        health,
        metrics,
        keys,
        administration,
    )
]


class _Cors(CORSMiddleware):
    """Its origins follow the site file."""

    def __init__(self, app: ASGIApp, reloading: Reloading[Service]) -> None:
        headers = ["Authorization", "Content-Type"]
        super().__init__(app, allow_methods=["*"], allow_headers=headers, expose_headers=["Retry-After"])
        self._reloading = reloading

    def is_allowed_origin(self, origin: str) -> bool:
        return origin in self._reloading.store.site.allowed_origins


def create_app(store: Store, workers_are_warm: Callable[[], bool]) -> FastAPI:
    app = FastAPI(
        title="resight",
        version=version("resight"),
        description="Tells when a vehicle seen by one camera passes another. "
        "Decisions also stream from the WebSocket `/v1/events`; `/v1/events/schema` describes its messages.",
        redoc_url=None,
    )
    authenticator, hub, search_scorer = Authenticator(store.access), Hub(store.events), read_scorer()

    def service(store: Store) -> Service:
        store.links.link_versions()  # so that a model which cannot be read is refused now
        operations = Operations(store)
        return Service(
            store=store,
            operations=operations,
            authenticator=authenticator,
            hub=hub,
            acceptor=Batcher(operations.intake.accept_pushed),
            search_scorer=search_scorer,
            workers_are_warm=workers_are_warm,
        )

    app.state.reloading = Reloading(store, "api", service)
    for router in ROUTERS:
        _include(app, router)
    app.include_router(health.probes)
    dashboard.serve(app)
    answer_errors(app)
    app.add_middleware(Limits)
    app.add_middleware(_Cors, reloading=app.state.reloading)
    return app


def _include(app: FastAPI, router: APIRouter) -> None:
    for route in router.routes:
        if not isinstance(route, APIRoute | APIWebSocketRoute) or not (
            role := declared_role(route.dependant)
        ):
            raise TypeError(f"{route} declares no role")
        if isinstance(route, APIRoute):
            route.openapi_extra = (route.openapi_extra or {}) | {"x-role": role}
    app.include_router(router, prefix="/v1", responses=documented(401, 403, 422, 429, 503))


def serve_app(app: FastAPI, listener: socket.socket, stop: Event) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(2 * MAX_CONNECTIONS, hard)), hard))
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=SHUTDOWN_S,
        timeout_keep_alive=KEEP_ALIVE_S,
        limit_concurrency=MAX_CONNECTIONS,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,  # it would compress each event again for each subscriber
    )
    server = uvicorn.Server(config)
    # Off the main thread, uvicorn leaves the signals to us.
    thread = Thread(target=server.run, args=([listener],))
    thread.start()
    reloading: Reloading[Service] = app.state.reloading
    try:
        while thread.is_alive():
            reloading.made.authenticator.refresh()
            with suppress(StorageError):
                cameras.notice_silence(reloading.current().store)
            if stop.wait(WATCH_S):
                return reloading.leave()
        raise RuntimeError("the HTTP server ended by itself")
    finally:
        server.should_exit = True
        thread.join()

"""Building the FastAPI application, and running it in an HTTP server."""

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
from resight_service.api.clock import Clock
from resight_service.api.context import Service
from resight_service.api.limits import Limits
from resight_service.api.problems import add_error_handlers, problem_responses
from resight_service.api.query_memory import QueryMemory
from resight_service.api.routes import (
    administration,
    cameras,
    dashboard,
    health,
    journeys,
    keys,
    links,
    matches,
    measures,
    metrics,
    plates,
    pushing,
    reports,
    reviews,
    search,
    statistics,
    study,
    subscribing,
    validations,
    watchlist,
)
from resight_service.events.hub import Hub
from resight_service.operations.reloading import Reloading
from resight_service.operations.site_operations import Operations
from resight_service.storage import StorageError, Store

SHUTDOWN_TIMEOUT_S = 5  # for the requests that are under way
KEEP_ALIVE_S = 135  # longer than Caddy's 120, so that it never sends on a connection that has just closed
UPKEEP_INTERVAL_S = 0.25
MAX_CONNECTIONS = 4000
MAX_SOCKET_MESSAGE_BYTES = 4096  # small, as the API ignores whatever a subscriber sends

ROUTERS = [
    pushing.router,
    reports.router,
    matches.router,
    journeys.router,
    statistics.router,
    measures.router,
    study.router,
    search.router,
    watchlist.router,
    reviews.router,
    validations.router,
    cameras.router,
    links.router,
    plates.router,
    subscribing.router,
    health.router,
    metrics.router,
    keys.router,
    administration.router,
]


class _Cors(CORSMiddleware):
    """CORS middleware that takes its allowed origins from the site file that is in effect."""

    def __init__(self, app: ASGIApp, reloading: Reloading[Service]) -> None:
        super().__init__(
            app,
            allow_methods=["*"],
            allow_headers=["Authorization", "Content-Type"],
            expose_headers=["Retry-After"],
        )
        self._reloading = reloading

    def is_allowed_origin(self, origin: str) -> bool:
        return origin in self._reloading.store.site.allowed_origins


def create_app(store: Store, workers_are_warm: Callable[[], bool], clock: Clock | None = None) -> FastAPI:
    """Build the application. It tells the time by `clock`, which by default is the machine's."""
    app = FastAPI(
        title="resight",
        version=version("resight"),
        description="Tells when a vehicle seen by one camera passes another. "
        "Decisions also stream from the WebSocket `/v1/events`; `/v1/events/schema` describes its messages.",
        redoc_url=None,
    )
    clock = clock or Clock()
    # These outlive a reload of the site file, which builds a new `Service`.
    authenticator = Authenticator(store.access, clock)
    hub = Hub(store.events)
    search_scorer = read_scorer()

    def build_service(store: Store) -> Service:
        store.links.link_versions()  # Fail now if a link's model cannot be read.
        operations = Operations(store, clock.now_us)
        return Service(
            store=store,
            operations=operations,
            clock=clock,
            authenticator=authenticator,
            hub=hub,
            report_batcher=Batcher(operations.intake.accept_pushed),
            search_scorer=search_scorer,
            workers_are_warm=workers_are_warm,
        )

    app.state.authenticator = authenticator
    app.state.query_memory = QueryMemory()
    app.state.reloading = Reloading(store, "api", build_service)
    for router in ROUTERS:
        _include_router(app, router)
    app.include_router(health.probes)
    dashboard.mount(app)
    add_error_handlers(app)
    app.add_middleware(Limits)
    app.add_middleware(_Cors, reloading=app.state.reloading)
    return app


def _include_router(app: FastAPI, router: APIRouter) -> None:
    """Add a router under /v1. Each of its routes must declare a role, so that none is open by mistake."""
    for route in router.routes:
        role = declared_role(route.dependant) if isinstance(route, APIRoute | APIWebSocketRoute) else None
        if role is None:
            raise TypeError(f"{route} declares no role")
        if isinstance(route, APIRoute):
            route.openapi_extra = (route.openapi_extra or {}) | {"x-role": role}
    app.include_router(router, prefix="/v1", responses=problem_responses(401, 403, 422, 429, 503))


def serve_app(app: FastAPI, listener: socket.socket, stop: Event) -> None:
    """Serve until `stop` is set. Meanwhile, reload the keys and the site file, and watch the cameras."""
    _raise_open_file_limit()
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_S,
        timeout_keep_alive=KEEP_ALIVE_S,
        limit_concurrency=MAX_CONNECTIONS,
        ws_max_size=MAX_SOCKET_MESSAGE_BYTES,
        ws_per_message_deflate=False,  # It would compress each event again for each subscriber.
    )
    server = uvicorn.Server(config)
    # Off the main thread, uvicorn leaves the signals to us.
    thread = Thread(target=server.run, args=([listener],))
    thread.start()
    reloading: Reloading[Service] = app.state.reloading
    try:
        while thread.is_alive():
            reloading.value.authenticator.refresh()
            with suppress(StorageError):
                cameras.mark_silent_cameras_offline(reloading.current().store)
            if stop.wait(UPKEEP_INTERVAL_S):
                reloading.leave()
                return
        raise RuntimeError("the HTTP server ended by itself")
    finally:
        server.should_exit = True
        thread.join()


def _raise_open_file_limit() -> None:
    """Make room for every connection, as far as the system allows."""
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted_limit = min(2 * MAX_CONNECTIONS, hard_limit)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft_limit, wanted_limit), hard_limit))

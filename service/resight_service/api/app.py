"""The application, and the server that runs it."""

import socket
from collections.abc import Callable
from importlib.metadata import version
from threading import Event, Thread

import uvicorn
from fastapi import Depends, FastAPI

from resight.identification.model import load_model
from resight_service.api import (
    cameras,
    dashboard,
    events,
    health,
    journeys,
    matches,
    network,
    pushing,
    reports,
    reviews,
    search,
    statistics,
)
from resight_service.api.context import Service, refuse_unknown_parameters, require_key
from resight_service.api.problems import answer_errors, documented
from resight_service.storage import Store

SHUTDOWN_S = 5  # for requests under way


def create_app(store: Store, admin_digest: bytes, workers_are_warm: Callable[[], bool]) -> FastAPI:
    app = FastAPI(
        title="resight",
        version=version("resight"),
        description="Tells when a vehicle seen by one camera passes another. "
        "Decisions also stream from the WebSocket `/v1/events`; `/v1/events/schema` describes its messages.",
        redoc_url=None,
    )
    app.state.service = Service(store, store.site.load_rules(), load_model(), admin_digest, workers_are_warm)
    for module in (
        pushing,
        reports,
        matches,
        journeys,
        statistics,
        search,
        reviews,
        cameras,
        network,
        events,
        health,
    ):
        app.include_router(
            module.router,
            prefix="/v1",
            dependencies=[Depends(require_key), Depends(refuse_unknown_parameters)],
            responses=documented(401, 422, 503),
        )
    app.include_router(health.probes)
    dashboard.serve(app)
    answer_errors(app)
    return app


def serve_app(app: FastAPI, listener: socket.socket, stop: Event) -> None:
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=SHUTDOWN_S)
    server = uvicorn.Server(config)
    # Off the main thread, uvicorn leaves the signals to us.
    thread = Thread(target=server.run, args=([listener],))
    thread.start()
    watcher = Thread(target=cameras.notice_silence, args=(app.state.service.store, stop), daemon=True)
    watcher.start()
    while thread.is_alive() and not stop.wait(0.2):
        pass
    server.should_exit = True
    thread.join()
    if not stop.is_set():
        raise RuntimeError("the HTTP server ended by itself")
    watcher.join()

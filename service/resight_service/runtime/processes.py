"""Starts each role in its process, whether it runs alone or under `resight serve`.

The roles' modules are imported late, so that each process loads only the libraries that it needs.
"""

import gc
import signal
import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import Literal

from resight.common.errors import InputError
from resight.site import Site
from resight_service.storage.opening import connect_store

Worker = Literal["ingest", "builder", "matcher", "outputs"]

LISTEN_BACKLOG = 2048
UNACKNOWLEDGED_TIMEOUT_MS = 90_000  # a client that acknowledges no data for this long is disconnected


def stop_on_signals() -> Event:
    """Return an event that SIGINT or SIGTERM will set."""
    stop = Event()

    def handle_signal(*_: object) -> None:
        # Set it from a thread, as this handler may interrupt code that holds the event's own lock.
        Thread(target=stop.set).start()

    signal.signal(signal.SIGINT, handle_signal)
    signal.signal(signal.SIGTERM, handle_signal)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])  # a supervised child starts with it blocked
    return stop


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=LISTEN_BACKLOG)
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, UNACKNOWLEDGED_TIMEOUT_MS)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run_worker(
    role: Worker,
    site: Site,
    redis_url: str,
    data_dir: Path | None,
    stop: Event,
    warm: Callable[[], None],
    stay: bool = True,
) -> None:
    """Run a worker until `stop` is set, and call `warm` once it is ready for work.

    Without `stay`, an ingest worker also ends when it has no stream, input or recording left.
    """
    on_ready = partial(_finish_start_up, warm)
    with connect_store(site, redis_url, data_dir) as store:
        if role == "ingest":
            from resight_service.ingest.worker import run_ingest

            run_ingest(store, stop, on_ready, stay)
        elif role == "builder":
            from resight_service.workers.running import run_builder

            run_builder(store, stop, on_ready)
        elif role == "outputs":
            from resight_service.outputs.worker import run_outputs

            run_outputs(store, stop, on_ready)
        else:
            from resight_service.workers.running import run_matcher

            run_matcher(store, stop, on_ready)


def run_api(
    site: Site,
    redis_url: str,
    data_dir: Path | None,
    listener: socket.socket,
    workers_are_warm: Callable[[], bool],
    stop: Event,
    warm: Callable[[], None],
) -> None:
    """Serve the API until `stop` is set, and call `warm` just before serving begins."""
    from resight_service.api.app import create_app, serve_app

    with connect_store(site, redis_url, data_dir) as store:
        app = create_app(store, workers_are_warm)
        _finish_start_up(warm)
        serve_app(app, listener, stop)


def _finish_start_up(warm: Callable[[], None]) -> None:
    gc.freeze()  # or each full collection would stop everything to walk through all the libraries
    warm()

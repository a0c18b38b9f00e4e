"""What each role's process does, whether it runs alone or under `resight serve`."""

import gc
import signal
import socket
from collections.abc import Callable
from contextlib import closing
from functools import partial
from threading import Event, Thread
from typing import Literal

from resight.common.errors import InputError
from resight.site import Site
from resight_service.storage import Store

Worker = Literal["ingest", "builder", "matcher"]

UNACKNOWLEDGED_MS = 90_000  # after which a peer that takes nothing is cut off


def stop_on_signals() -> Event:
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From a thread, as the handler may interrupt code that holds the event's own lock.
        signal.signal(number, lambda *_: Thread(target=stop.set).start())
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])  # a supervised child starts with it blocked
    return stop


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise InputError(f"cannot listen on {host} port {port}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, UNACKNOWLEDGED_MS)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run_worker(
    role: Worker, site: Site, redis_url: str, stop: Event, warm: Callable[[], None], stay: bool = True
) -> None:
    """Each role imports only its own libraries."""
    warm = partial(_settle_in, warm)
    with closing(Store(redis_url, site)) as store:
        if role == "ingest":
            from resight_service.ingest.worker import run_ingest

            run_ingest(store, stop, warm, stay)
        else:
            from resight_service.workers.running import run_builder, run_matcher

            (run_builder if role == "builder" else run_matcher)(store, stop, warm)


def run_api(
    site: Site,
    redis_url: str,
    listener: socket.socket,
    workers_are_warm: Callable[[], bool],
    stop: Event,
    warm: Callable[[], None],
) -> None:
    from resight_service.api.app import create_app, serve_app

    with closing(Store(redis_url, site)) as store:
        app = create_app(store, workers_are_warm)
        _settle_in(warm)
        serve_app(app, listener, stop)


def _settle_in(warm: Callable[[], None]) -> None:
    gc.freeze()  # or each full collection would stop everything to walk through all the libraries
    warm()

"""Runs the whole service on a simulated road."""

import errno
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event

from resight.common.errors import InputError
from resight.simulation.district import district_tables
from resight.simulation.road import Road
from resight.site import read_site
from resight_service.cli.demo.match_printer import MatchPrinter
from resight_service.cli.demo.traffic import feed_district
from resight_service.runtime.processes import address_of, listen, stop_on_signals
from resight_service.runtime.supervisor import Supervisor, supervise
from resight_service.storage import Store
from resight_service.storage.server import private_redis

USUAL_PORT = 8000
POLL_INTERVAL_S = 0.2


def listen_for_demo(host: str, port: int | None) -> socket.socket:
    """Listen on the given port. Without one, try the usual port, and take a free one if that is in use."""
    if port is not None:
        return listen(host, port)
    try:
        return listen(host, USUAL_PORT)
    except InputError as error:
        cause = error.__cause__
        if isinstance(cause, OSError) and cause.errno == errno.EADDRINUSE:
            return listen(host, 0)
        raise


def run_demo(
    road: Road, data_dir: Path, listener: socket.socket, *, key: str | None, seed: int, stay: bool
) -> None:
    """Serve the road's videos and print their matches.

    With `stay`, a simulated district of gateway cameras keeps the dashboard moving after the videos end.
    """
    if stay:
        road_tables = road.site_file.read_text()
        road.site_file.write_text(f'name = "Simulated demo"\n{district_tables()}\n{road_tables}')
    site = read_site(road.site_file)
    key = key or secrets.token_urlsafe(12)
    with private_redis(data_dir) as redis, closing(Store(redis.url, site, data_dir)) as store:
        store.access.set_up(key)
        stop = stop_on_signals()
        with (
            supervise(store, redis, listener) as supervisor,
            ThreadPoolExecutor() as pool,
        ):
            if not supervisor.wait_until_ready(stop):
                return
            address = address_of(listener)
            print(f"The dashboard is at {address}/ and its key is {key}", flush=True)
            try:
                district_feed = pool.submit(feed_district, store, seed, stop) if stay else None
                videos_ended = _print_matches(MatchPrinter(road, store), supervisor, stop)
                if videos_ended and district_feed:
                    print(f"Try: curl -H 'Authorization: Bearer {key}' '{address}/v1/matches?limit=3'")
                    print(f"Traffic goes on at {address}/ until Ctrl-C.", flush=True)
                    supervisor.run_until(stop)
                    district_feed.result()  # raises the feed's error, if it had one
            finally:
                stop.set()


def _print_matches(printer: MatchPrinter, supervisor: Supervisor, stop: Event) -> bool:
    """Print matches until every report is decided, and then a summary. Return False if stopped before."""
    while not printer.catch_up():
        if stop.wait(POLL_INTERVAL_S):
            return False
        supervisor.keep_alive()
    print(printer.summary(), flush=True)
    return True

"""The whole service on a simulated road, with its matches printed and checked against the truth."""

import errno
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event

from resight.common.errors import InputError
from resight.common.times import to_datetime
from resight.simulation.district import district_tables
from resight.simulation.road import Road
from resight.simulation.traffic import TrueCrossing
from resight.site import read_site
from resight_service.cli.demo.traffic import feed_district
from resight_service.operations.site_operations import Operations
from resight_service.runtime.processes import address_of, listen, stop_on_signals
from resight_service.runtime.supervisor import Supervisor, supervise
from resight_service.storage import Store
from resight_service.storage.records import DecisionChanged, Record
from resight_service.storage.server import private_redis

USUAL_PORT = 8000


def listen_for_demo(host: str, port: int | None) -> socket.socket:
    """A demo should not fail because something else has the usual port."""
    try:
        return listen(host, USUAL_PORT if port is None else port)
    except InputError as error:
        if port is None and getattr(error.__cause__, "errno", None) == errno.EADDRINUSE:
            return listen(host, 0)
        raise


def run_demo(
    road: Road, folder: Path, listener: socket.socket, key: str | None, seed: int, stay: bool
) -> None:
    """If it is to stay, a district of gateways keeps the dashboard moving after the video ends."""
    if stay:
        road.site_file.write_text(
            f'name = "Simulated demo"\n{district_tables()}\n{road.site_file.read_text()}'
        )
    site, key = read_site(road.site_file), key or secrets.token_urlsafe(12)
    with private_redis(folder) as redis, closing(Store(redis.url, site)) as store:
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
                feeding = pool.submit(feed_district, store, seed, stop) if stay else None
                if _commentate(_Commentary(road, store), supervisor, stop) and feeding:
                    print(f"Try: curl -H 'Authorization: Bearer {key}' '{address}/v1/matches?limit=3'")
                    print(f"Traffic goes on at {address}/ until Ctrl-C.", flush=True)
                    supervisor.tend_until(stop)
                    feeding.result()
            finally:
                stop.set()


def _commentate(commentary: "_Commentary", supervisor: Supervisor, stop: Event) -> bool:
    """False if told to stop first."""
    while not commentary.catch_up():
        if stop.wait(0.2):
            return False
        supervisor.tend()
    print(commentary.summary(), flush=True)
    return True


class _Commentary:
    def __init__(self, road: Road, store: Store) -> None:
        self._road = road
        self._store = store
        self._operations = Operations(store)
        self._after = 0
        self._right: dict[str, bool] = {}  # by the later report of each match that stands

    def catch_up(self) -> bool:
        """Print the matches made since the last call. True when no more will come."""
        done = self._operations.backlog().total == 0
        for event in self._store.events.since(self._after):
            if (
                isinstance(event.change, DecisionChanged)
                and event.change.record.camera in self._road.sightings
            ):
                self._tell(event.change)
            self._after = event.number
        return done

    def summary(self) -> str:
        right, trips = sum(self._right.values()), self._road.trips
        return (
            f"Simulated: {len(self._right)} matches, {right} of them right, of {trips} trips between cameras."
        )

    def _tell(self, change: DecisionChanged) -> None:
        record, decision = change.record, change.record.decision
        if decision.matched_report == change.previous.matched_report:
            return
        clock = f"{to_datetime(record.time_us):%H:%M:%S}"
        if self._right.pop(record.id, None) is not None:
            print(f"{clock}  withdrawn: the match at {record.camera}", flush=True)
        if decision.matched_report:
            earlier = self._truth(self._store.reports.get([decision.matched_report])[decision.matched_report])
            later = self._truth(record)
            self._right[record.id] = bool(earlier and later and earlier.number == later.number)
            seen = later.vehicle.description if later else "no vehicle"
            print(
                f"{clock}  matched {decision.matched_camera} -> {record.camera} "
                f"in {decision.travel_time_s:4.1f} s, probability {decision.probability:.2f}  "
                f"{'right' if self._right[record.id] else 'WRONG'}: {seen}",
                flush=True,
            )

    def _truth(self, record: Record) -> TrueCrossing | None:
        return self._road.identify(record.camera, to_datetime(record.time_us))

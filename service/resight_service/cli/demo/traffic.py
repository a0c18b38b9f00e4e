"""Feeds the demo with the reports of a simulated district's gateway cameras."""

import heapq
import time
from contextlib import suppress
from threading import Event

from resight.common.spans import Span
from resight.simulation.district import CAMERAS, District, DistrictCrossing, Gateways
from resight_service.operations.site_operations import Operations
from resight_service.storage import StorageError, Store
from resight_service.storage.records import CameraHealth

HISTORY_S = 2700
JAM_S = (1750, 2900)  # from the start of the history, so that a jam is under way when the demo starts
JAM_PERIOD_S = 3300
BATCH_SIZE = 50
TICK_S = 0.25
HEALTH_LIFETIME_S = 30


def feed_district(store: Store, seed: int, stop: Event) -> None:
    """Submit the last `HISTORY_S` of traffic as fast as possible, and then go on in real time."""
    intake = Operations(store).intake
    start_s = time.time() - HISTORY_S
    start_us = round(start_s * 1e6)
    gateways = Gateways(seed, start_us)
    schedule = _Schedule(District(seed, JAM_S, JAM_PERIOD_S))
    while not stop.is_set():
        elapsed_s = time.time() - start_s
        reports = [gateways.report(passing) for passing in schedule.take_due(elapsed_s)]
        with suppress(StorageError):  # the supervisor starts Redis again, and the demo can spare a batch
            intake.accept(reports)
            _mark_online(store, (start_us, start_us + round(elapsed_s * 1e6)))
        has_caught_up = len(reports) < BATCH_SIZE
        if has_caught_up:
            stop.wait(TICK_S)


def _mark_online(store: Store, watched: Span) -> None:
    health = dict.fromkeys(CAMERAS, CameraHealth(state="online"))
    store.cameras.put_health(health, lifetime_s=HEALTH_LIFETIME_S)
    for camera in CAMERAS:
        store.cameras.add_watched(camera, [watched])


class _Schedule:
    """The passings that the district's cameras report, in time order."""

    def __init__(self, district: District) -> None:
        self._journeys = district.journeys()
        self._last_journey_start_s = 0.0
        self._upcoming: list[DistrictCrossing] = []  # a heap

    def take_due(self, elapsed_s: float) -> list[DistrictCrossing]:
        """Remove and return at most one batch of the passings that have happened by then."""
        while self._last_journey_start_s <= elapsed_s:
            journey = next(self._journeys)
            self._last_journey_start_s = journey[0].time_s
            for passing in journey:
                if passing.reported:
                    heapq.heappush(self._upcoming, passing)
        due: list[DistrictCrossing] = []
        while self._upcoming and self._upcoming[0].time_s <= elapsed_s and len(due) < BATCH_SIZE:
            due.append(heapq.heappop(self._upcoming))
        return due

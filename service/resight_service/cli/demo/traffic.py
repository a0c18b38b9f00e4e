"""The demo's gateways: the last three quarters of an hour at once, and then live."""

import heapq
import time
from contextlib import suppress
from threading import Event

from resight.common.reports import Report
from resight.simulation.district import CAMERAS, District, Gateways, Passing
from resight_service.operations.site_operations import Operations
from resight_service.storage import StorageError, Store
from resight_service.storage.records import CameraHealth

HISTORY_S = 2700
JAM_S, JAM_PERIOD_S = (1750, 2900), 3300  # so that one is under way when the demo starts
BATCH, TICK_S = 50, 0.25


def feed_district(store: Store, seed: int, stop: Event) -> None:
    intake = Operations(store).intake
    start_s = time.time() - HISTORY_S
    start_us = round(start_s * 1e6)
    gateways, due = Gateways(seed, start_us), list[Passing]()
    journeys, begun_s = District(seed, JAM_S, JAM_PERIOD_S).journeys(), 0.0
    while not stop.is_set():
        now_s, reports = time.time() - start_s, list[Report]()
        while begun_s <= now_s:
            journey = next(journeys)
            begun_s = journey[0].time_s
            for passing in (passing for passing in journey if passing.reported):
                heapq.heappush(due, passing)
        while due and due[0].time_s <= now_s and len(reports) < BATCH:
            reports.append(gateways.report(heapq.heappop(due)))
        with suppress(StorageError):
            intake.accept(reports)
            store.cameras.put_health(dict.fromkeys(CAMERAS, CameraHealth(state="online")), lifetime_s=30)
            for camera in CAMERAS:
                store.cameras.add_watched(camera, [(start_us, start_us + round(now_s * 1e6))])
        if len(reports) < BATCH:
            stop.wait(TICK_S)

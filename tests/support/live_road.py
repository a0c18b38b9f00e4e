"""Two gateways that push a road's traffic to the real API as it happens, on a clock that the test moves."""

import heapq
from datetime import timedelta
from itertools import count
from threading import Event

from resight_service.operations.site_operations import Operations
from resight_service.workers.builder import Builder
from resight_service.workers.loop import work_once
from resight_service.workers.matcher import Matcher
from tests.support.samples import CAMERAS, START, submission

HEADWAY_S = 9
LOOKS = 40  # so many vehicles take turns, as drawing one is slow
DELIVERY_S = 0.5
WORK_INTERVAL_S = 30


def at(time_s):
    return (START + timedelta(seconds=time_s)).isoformat()


class LiveRoad:
    """A road on which every vehicle passes both cameras, in about 42 s. Times are in seconds after START.

    `clock_error_s` and `lateness_s` have a function of the true time for each camera that is off or late.
    """

    def __init__(self, api, store, clock):
        self.clock_error_s = {}
        self.lateness_s = {}
        self.extra_travel_s = 0
        self._api = api
        self._clock = clock
        self._operations = Operations(store)
        self._builder = Builder(store)
        self._matcher = Matcher(store)
        self._on_road = []  # a heap of passings
        self._in_transit = []  # a heap of submissions
        self._vehicles = count()
        self._next_vehicle_s = self.now_s

    @property
    def now_s(self):
        return self._clock.now_s() - START.timestamp()

    def run(self, duration_s):
        for _ in range(duration_s // WORK_INTERVAL_S):
            end_s = self.now_s + WORK_INTERVAL_S
            self._pass_vehicles(end_s)
            while self._in_transit and self._in_transit[0][0] < end_s:
                arrival_s, _, _, pushed = heapq.heappop(self._in_transit)
                self._clock.advance(max(0, arrival_s - self.now_s))
                assert self._api.post("/v1/reports", json=pushed).status_code == 202
            self._clock.advance(end_s - self.now_s)
            self.work()

    def pause(self, duration_s):
        """Let time pass with no new vehicle."""
        self._next_vehicle_s += duration_s
        self.run(2 * WORK_INTERVAL_S)
        self._clock.advance(duration_s - 2 * WORK_INTERVAL_S)

    def work(self):
        """Do the workers' jobs."""
        self._operations.clock_checks.check()
        while (backlog := self._operations.backlog()).total:
            if backlog.to_build or backlog.to_match:
                worker = self._builder if backlog.to_build else self._matcher
                work_once(worker.queue, worker.handle, Event())
            else:
                self._operations.erasure.finish_requests(Event())
                self._matcher.when_idle()
        self._matcher.when_idle()

    def _pass_vehicles(self, until_s):
        while self._next_vehicle_s < until_s:
            vehicle = next(self._vehicles)
            travel_s = 36 + 2 * (3 * vehicle % 7) + self.extra_travel_s
            for camera, after_s in zip(CAMERAS, (0, travel_s), strict=True):
                heapq.heappush(self._on_road, (self._next_vehicle_s + after_s, camera, vehicle))
            self._next_vehicle_s += HEADWAY_S

        while self._on_road and self._on_road[0][0] < until_s:
            true_s, camera, vehicle = heapq.heappop(self._on_road)
            error_s = self.clock_error_s.get(camera, lambda _: 0)(true_s)
            late_s = self.lateness_s.get(camera, lambda _: 0)(true_s)
            pushed = submission(vehicle % LOOKS, camera, true_s + error_s, id=f"{camera}-{vehicle}")
            heapq.heappush(self._in_transit, (true_s + late_s + DELIVERY_S, vehicle, camera, pushed))

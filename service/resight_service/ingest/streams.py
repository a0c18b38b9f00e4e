"""One worker's share of the site's live cameras."""

import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event

from resight.site import Camera
from resight_service.ingest.live import LiveCamera
from resight_service.ingest.stream import TIMEOUT_S
from resight_service.operations.retry import until_stored
from resight_service.operations.site_operations import Operations
from resight_service.storage import StorageError
from resight_service.storage.leases import LEASE_S
from resight_service.storage.memory import StorageFullError

log = logging.getLogger(__name__)

TEND_S = 0.25  # the most that a report waits to be stored


class Streams:
    def __init__(self, operations: Operations) -> None:
        self._store = operations.store
        self._intake = operations.intake
        self._leases = operations.store.leases("streams")
        self._owned: dict[str, LiveCamera] = {}
        self._leaving: dict[LiveCamera, float] = {}  # with the time at which each stopped being ours
        self._renewed_at = 0.0

    def run(self, current: Callable[[], Operations], stop: Event) -> None:
        """While Redis is down the cameras go on, as no other worker can take them meanwhile."""
        while until_stored(lambda: self._tend(current()), stop) and not stop.wait(TEND_S):
            pass
        for live in self._owned.values():
            live.stop()
        deadline = time.monotonic() + TIMEOUT_S + 1
        while time.monotonic() < deadline and not all(live.ended for live in self._owned.values()):
            time.sleep(0.05)
        with suppress(StorageError):
            self._leases.leave()
            for live in self._owned.values():
                self._collect(live)

    def _tend(self, operations: Operations) -> None:
        """A camera whose settings have changed is let go and taken again. No other notices."""
        self._store = operations.store
        self._intake = operations.intake
        cameras = {camera.id: camera for camera in self._store.site.cameras_of_kind("stream")}
        if not cameras and not self._owned and not self._leaving:
            return
        mine, now = self._leases.renew(list(cameras)), time.time()
        for id in [id for id, live in self._owned.items() if id not in mine or live.camera != cameras[id]]:
            self._owned[id].stop()
            self._leaving[self._owned.pop(id)] = min(now, self._renewed_at + LEASE_S)
        self._renewed_at = now
        for id in set(mine) - self._owned.keys():
            self._owned[id] = self._take(cameras[id])
        for live in self._owned.values():
            with suppress(StorageFullError):  # its reports wait, and its health still says what it drops
                self._collect(live)
        for live, lost_at in list(self._leaving.items()):
            if live.ended:
                self._collect(live, round(lost_at * 1e6) + live.camera.clock_offset_us)
                del self._leaving[live]
        healths = {camera: live.health(self._leases.worker) for camera, live in self._owned.items()}
        self._store.cameras.put_health(healths, LEASE_S + 1)
        sizes = {live.camera: live.reporter.drawn_size for live in self._owned.values()}
        self._store.cameras.remember(
            {_drawing(camera): json.dumps(size) for camera, size in sizes.items() if size}
        )

    def _take(self, camera: Camera) -> LiveCamera:
        stored = self._store.cameras.recall([_drawing(camera)]).get(_drawing(camera))
        before = self._store.cameras.health([camera.id])[camera.id]
        return LiveCamera(camera, tuple(json.loads(stored)) if stored else None, before)

    def _collect(self, live: LiveCamera, before_us: float = float("inf")) -> None:
        """What it saw after `before_us`, the next owner has seen too."""
        reports, spans = list(live.reports.copy()), list(live.spans.copy())
        self._intake.accept([report for report in reports if report.time_us < before_us])
        self._store.cameras.add_watched(live.camera.id, spans)
        if live.snapshot:
            self._store.snapshots.put(live.camera.id, live.snapshot)
            live.snapshot = None
        for report in reports:
            with suppress(ValueError):  # it was pushed out meanwhile
                live.reports.remove(report)
        for _ in spans[:-1]:
            live.spans.popleft()


def _drawing(camera: Camera) -> str:
    """Shapes are taken to be drawn on the first picture seen with them, whichever worker saw it."""
    return repr(("size", camera.id, camera.zone, camera.line, camera.rectify))

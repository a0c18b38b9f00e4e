"""Watching one live camera, in a thread, through all its outages."""

import logging
import time
from collections import deque
from contextlib import closing
from itertools import cycle
from threading import Event, Thread

from resight.common.errors import InputError
from resight.common.reports import Report
from resight.common.spans import Span
from resight.detection.reporter import Reporter
from resight.imaging.crops import encode_snapshot
from resight.site import Camera
from resight.video.frames import Frame, Size
from resight_service.ingest.stream import Dropped, LoginRefusedError, Stream, StreamError
from resight_service.storage.records import CameraHealth, CameraState

log = logging.getLogger(__name__)

BACK_OFF_S = (0.25, 0.5, 1, 2, 3)  # the last is repeated, and bounds how long a returned stream goes unseen
MAX_UNSTORED = 1000  # reports, while Redis is down; the oldest go first
SNAPSHOT_US = 10_000_000
RATE_MEMORY_S = 5.0
MAX_BREAK_US = 3_000_000  # between frames, within one watched span


class LiveCamera:
    """Its thread never waits for Redis: the worker collects `reports`, `spans`, `snapshot` and the health."""

    def __init__(self, camera: Camera, drawn_size: Size | None, before: CameraHealth) -> None:
        self.camera, self.reporter = camera, Reporter(camera, drawn_size)
        self.reports = deque[Report](maxlen=MAX_UNSTORED)
        self.spans = deque[Span](maxlen=MAX_UNSTORED)
        self.snapshot: bytes | None = None
        self._snapshot_us = 0
        self._dropped = Dropped(undecoded=before.dropped_frames)
        self._dropped_reports = before.dropped_reports
        self._state: tuple[CameraState, str | None] = "connecting", None
        self._size: Size | None = None
        self._detected_at = deque[float](maxlen=500)
        self._stop, self._thread = Event(), Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def ended(self) -> bool:
        return not self._thread.is_alive()

    def stop(self) -> None:
        self._stop.set()

    def health(self, owner: str) -> CameraHealth:
        (state, error), now = self._state, time.monotonic()
        recent = [at for at in self._detected_at.copy() if now - at < RATE_MEMORY_S]
        return CameraHealth(
            state=state,
            error=error,
            frame_rate=round((len(recent) - 1) / (now - recent[0]), 1)
            if state == "online" and len(recent) > 1
            else None,
            dropped_frames=self._dropped.undecoded + self._dropped.undetected,
            dropped_reports=self._dropped_reports,
            picture_size=self._size,
            owner=owner,
        )

    def _run(self) -> None:
        try:
            urls, failures = cycle(self.camera.stream_urls()), 0
        except InputError as error:
            self._set_state("failed", str(error))
            return
        url = next(urls)
        while not self._stop.is_set():
            started = time.monotonic()
            try:
                self._watch(url)
            except (StreamError, InputError) as error:
                self._set_state("offline" if isinstance(error, StreamError) else "failed", str(error))
                url = next(urls) if isinstance(error, LoginRefusedError) else url
            except Exception as error:
                log.exception("Detection failed at camera %r", self.camera.id)
                self._set_state("failed", f"detection failed: {type(error).__name__}")
                self.reporter = Reporter(self.camera, self.reporter.drawn_size)
            failures = 0 if time.monotonic() - started > 10 else min(failures + 1, len(BACK_OFF_S) - 1)
            self._stop.wait(BACK_OFF_S[failures])

    def _watch(self, url: str) -> None:
        try:
            with closing(Stream(url, self._stop, self._dropped).frames()) as frames:
                for time_us, image in frames:
                    self._look(Frame(time_us + self.camera.clock_offset_us, image))
        finally:
            self._keep(self.reporter.finish())

    def _look(self, frame: Frame) -> None:
        self._size = frame.size
        self._keep(self.reporter.step(frame))
        if self.reporter.drawn_size and abs(frame.time_us - self._snapshot_us) >= SNAPSHOT_US:
            self.snapshot, self._snapshot_us = (
                encode_snapshot(frame.image, self.reporter.drawn_size),
                frame.time_us,
            )
        self._set_state("online", None)
        self._detected_at.append(time.monotonic())
        if self.spans and abs(frame.time_us - self.spans[-1][1]) < MAX_BREAK_US:
            self.spans[-1] = self.spans[-1][0], frame.time_us
        else:
            self.spans.append((frame.time_us, frame.time_us))

    def _keep(self, reports: list[Report]) -> None:
        self._dropped_reports += max(0, len(self.reports) + len(reports) - MAX_UNSTORED)
        self.reports.extend(reports)

    def _set_state(self, state: CameraState, error: str | None) -> None:
        if (state, error) != self._state:
            self._state = state, error
            level, cause = (logging.WARNING, f": {error}") if error else (logging.INFO, "")
            log.log(level, "Camera %r is %s%s", self.camera.id, state, cause)

"""Runs detection on one live camera in a thread, and reconnects after every outage."""

import logging
import time
from collections import deque
from collections.abc import Iterable
from contextlib import closing
from itertools import cycle
from threading import Event, Thread
from typing import NamedTuple

from resight.common.errors import InputError
from resight.common.reports import Report
from resight.detection.reporter import Reporter
from resight.detection.sources import load_source
from resight.imaging.crops import encode_snapshot
from resight.site import Camera
from resight.video.frames import Frame, Size
from resight_service.ingest.packet_queue import DroppedFrames
from resight_service.ingest.stream import LoginRefusedError, Stream, StreamError
from resight_service.ingest.watching import FaultWarnings, WatchedTime
from resight_service.storage.records import CameraHealth, CameraState

log = logging.getLogger(__name__)

BACK_OFF_S = (0.25, 0.5, 1, 2, 3)  # the last is repeated, and bounds how long a returned stream goes unseen
# Cameras lock an account after a few failed logins, so these are tried less and less often.
LOGIN_BACK_OFF_S = (2, 10, 60, 600, 1800)
STABLE_AFTER_S = 10  # a connection that has lasted longer resets the back-off
MAX_UNSTORED = 1000  # reports, while Redis is down; the oldest go first
SNAPSHOT_INTERVAL_US = 10_000_000
FRAME_RATE_WINDOW_S = 5.0
MAX_FRAME_RATE_SAMPLES = 500
JUDGING_INTERVAL_US = 500_000
MAX_DETECTOR_BREAK_US = 400_000  # a detector that makes longer breaks between frames loses vehicles
BEHIND_WARNING_US = 60_000_000  # how long a warning stays after such a break


class BackOff:
    """The wait before each reconnection, which grows while connections keep failing soon."""

    def __init__(self) -> None:
        self._step = 0
        self.refused_logins = 0  # since the last picture

    def wait_after_refusal_s(self) -> float:
        self.refused_logins += 1
        return LOGIN_BACK_OFF_S[min(self.refused_logins, len(LOGIN_BACK_OFF_S)) - 1]

    def next_wait_s(self, connection_lasted_s: float) -> float:
        if connection_lasted_s > STABLE_AFTER_S:
            self._step = 0
        else:
            self._step = min(self._step + 1, len(BACK_OFF_S) - 1)
        return BACK_OFF_S[self._step]


def recent_frame_rate(frames_detected_at: Iterable[float], now: float) -> float | None:
    """Return the frames a second over the last FRAME_RATE_WINDOW_S, or None if there are too few to tell."""
    recent = [detected_at for detected_at in frames_detected_at if now - detected_at < FRAME_RATE_WINDOW_S]
    if len(recent) < 2:
        return None
    return round((len(recent) - 1) / (now - recent[0]), 1)


class DetectorPace:
    """Notices when a detector is too slow for its stream, so that vehicles may pass unseen."""

    def __init__(self, camera_id: str) -> None:
        self.warnings: list[str] = []
        self._camera_id = camera_id
        self._last_frame_us: int | None = None
        self._last_dropped_frames = 0
        self._warn_until_us = 0

    def kept_up(self, time_us: int, dropped_frames: int) -> bool:
        """Take a frame's time and the total of dropped frames. Return whether it came soon enough."""
        break_us = 0 if self._last_frame_us is None else time_us - self._last_frame_us
        is_behind = dropped_frames > self._last_dropped_frames and break_us > MAX_DETECTOR_BREAK_US
        self._last_frame_us = time_us
        self._last_dropped_frames = dropped_frames
        if is_behind:
            warning = (
                f"the detector cannot keep up: it saw nothing for {break_us / 1e6:.1f} s, so vehicles are "
                "missed; use a smaller model, more threads or a GPU"
            )
            if not self.warnings:
                log.warning("Camera %r: %s", self._camera_id, warning)
            self.warnings = [warning]
            self._warn_until_us = time_us + BEHIND_WARNING_US
        elif self.warnings and time_us > self._warn_until_us:
            log.info("Camera %r: the detector keeps up again", self._camera_id)
            self.warnings = []
        return not is_behind


class _Status(NamedTuple):
    """A state and its cause, kept as one value so that another thread never reads half of a change."""

    state: CameraState
    error: str | None


class LiveCamera:
    """A live camera with the thread that runs its detection. The constructor starts the thread.

    The thread never waits for Redis. It leaves its results in `reports`, `spans` and `snapshot`, and
    `StreamWorker` stores them. The counts of what was dropped continue from `previous_health`.
    """

    def __init__(self, camera: Camera, drawn_size: Size | None, previous_health: CameraHealth) -> None:
        self.camera = camera
        self.reports = deque[Report](maxlen=MAX_UNSTORED)
        self._watched = WatchedTime()
        self.spans = self._watched.spans
        self.snapshot: bytes | None = None
        self._reporter = Reporter(camera, drawn_size)
        self._last_snapshot_us = 0
        self._dropped_frames = DroppedFrames(undecoded=previous_health.dropped_frames)
        self._dropped_reports = previous_health.dropped_reports
        self._pace = DetectorPace(camera.id)
        self._fault_warnings = FaultWarnings(camera.id)
        self._last_judged_us = 0
        self._status = _Status("connecting", None)
        self._picture_size: Size | None = None
        self._frames_detected_at = deque[float](maxlen=MAX_FRAME_RATE_SAMPLES)
        self._stop = Event()
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def has_ended(self) -> bool:
        return not self._thread.is_alive()

    @property
    def drawn_size(self) -> Size | None:
        """The size of the picture that the camera's zone and line refer to, once it is known."""
        return self._reporter.drawn_size

    def stop(self) -> None:
        """Tell the thread to end, without waiting for it."""
        self._stop.set()

    def health(self, owner: str) -> CameraHealth:
        status = self._status
        frame_rate = None
        if status.state == "online":
            frame_rate = recent_frame_rate(self._frames_detected_at.copy(), time.monotonic())
        return CameraHealth(
            state=status.state,
            error=status.error,
            frame_rate=frame_rate,
            dropped_frames=self._dropped_frames.total,
            dropped_reports=self._dropped_reports,
            picture_size=self._picture_size,
            warnings=self._fault_warnings.warnings + self._pace.warnings if status.state == "online" else [],
            owner=owner,
        )

    def _run(self) -> None:
        try:
            urls = cycle(self.camera.stream_urls())
        except InputError as error:
            self._set_status("failed", str(error))
            return
        url = next(urls)
        back_off = BackOff()
        has_logged_in = False
        while not self._stop.is_set():
            started_at = time.monotonic()
            is_refused = False
            try:
                self._watch(url)
            except StreamError as error:
                self._set_status("offline", str(error))
                is_refused = isinstance(error, LoginRefusedError)
            except InputError as error:
                self._set_status("failed", str(error))
            except Exception as error:
                log.exception("Detection failed at camera %r", self.camera.id)
                self._set_status("failed", f"detection failed: {type(error).__name__}")
                self._reporter = Reporter(self.camera, self.drawn_size)
            if self._frames_detected_at and self._frames_detected_at[-1] >= started_at:
                has_logged_in = True
                back_off.refused_logins = 0
            if is_refused and not has_logged_in:
                url = next(urls)  # the same address, with the login spelled another way
            lasted_s = time.monotonic() - started_at
            self._stop.wait(back_off.wait_after_refusal_s() if is_refused else back_off.next_wait_s(lasted_s))

    def _watch(self, url: str) -> None:
        """Connect, and run detection until the connection ends."""
        load_source(self.camera)
        stream = Stream(url, self._stop, self._dropped_frames)
        try:
            with closing(stream.frames()) as frames:
                for frame in frames:
                    self._detect(frame.at(frame.time_us + self.camera.clock_offset_us))
        finally:
            self._add_reports(self._reporter.finish())
            self._watched.judge(self._reporter.faults)

    def _detect(self, frame: Frame) -> None:
        self._picture_size = frame.size
        self._add_reports(self._reporter.step(frame))
        if self.drawn_size and abs(frame.time_us - self._last_snapshot_us) >= SNAPSHOT_INTERVAL_US:
            self.snapshot = encode_snapshot(frame.image, self.drawn_size)
            self._last_snapshot_us = frame.time_us
        self._set_status("online", None)
        self._frames_detected_at.append(time.monotonic())
        kept_up = not self.camera.detector or self._pace.kept_up(frame.time_us, self._dropped_frames.total)
        self._watched.add_frame(frame.time_us, kept_up)
        if abs(frame.time_us - self._last_judged_us) >= JUDGING_INTERVAL_US:
            self._last_judged_us = frame.time_us
            faults = self._reporter.faults
            self._watched.judge(faults, self._reporter.monitor.judged_us)
            self._fault_warnings.update(faults, frame.time_us)

    def _add_reports(self, reports: list[Report]) -> None:
        self._dropped_reports += max(0, len(self.reports) + len(reports) - MAX_UNSTORED)
        self.reports.extend(reports)

    def _set_status(self, state: CameraState, error: str | None) -> None:
        status = _Status(state, error)
        if status == self._status:
            return
        self._status = status
        if error:
            log.warning("Camera %r is %s: %s", self.camera.id, state, error)
        else:
            log.info("Camera %r is %s", self.camera.id, state)

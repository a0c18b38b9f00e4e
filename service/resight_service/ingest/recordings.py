"""Plays the site's recordings once. One worker plays them all, so that their reports come in time order."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from threading import Event, Thread

from resight.common.errors import InputError
from resight.common.reports import Report
from resight.common.spans import Span, covered_us, merge_spans, spans_without
from resight.detection.health.faults import describe_faults, faults_within, unwatched_spans
from resight.detection.playback import Recording, Segment, Tick, in_time_order
from resight.imaging.crops import encode_snapshot
from resight.video.footage import JOIN_US, Clip
from resight_service.operations.intake import Intake
from resight_service.operations.retry import until_stored
from resight_service.storage import StorageError, Store
from resight_service.storage.leases import LEASE_S
from resight_service.storage.records import CameraHealth, CameraState

log = logging.getLogger(__name__)

PROGRESS_INTERVAL_US = 5_000_000  # of video, between records of how far the playing has come
MAX_WARNINGS = 20
LEASE_RENEWAL_INTERVAL_S = LEASE_S / 4
STOP_CHECK_INTERVAL_S = 0.1
_IDENTIFYING_BYTES = 200_000  # at the start of a file
_ALL_RECORDINGS = "all"  # the name of the one lease


def check_starts(store: Store, recordings: list[Recording]) -> None:
    """Refuse a file that has been played with another start time, as its vehicles would be stored twice."""
    for recording in recordings:
        # A start that comes from a name or metadata may shift a little, as the files before it are deleted.
        tolerance_us = 0 if recording.camera.start else JOIN_US
        clips = _clips_by_start_name(recording)
        for name, stored_start_us in store.cameras.first_seen(clips).items():
            clip = clips[name]
            if abs(int(stored_start_us) - clip.start_us) > tolerance_us:
                raise InputError(
                    f"camera {recording.camera.id!r}: {clip.file.path.name} was played with another start, "
                    "and the two runs would mix: change it back, or use another --data-dir or site name"
                )


def _clips_by_start_name(recording: Recording) -> dict[str, Clip]:
    """Return each clip under the name with which its start is stored. Moving the file keeps that name."""
    clips = {}
    for clip in recording.footage.clips:
        path = clip.file.path
        with path.open("rb") as file:
            digest = hashlib.sha256(file.read(_IDENTIFYING_BYTES)).hexdigest()[:16]
        name = repr(("start", recording.camera.id, path.name, digest))
        clips[name] = clip
    return clips


class RecordingPlayer:
    """The part of an ingest worker that plays whatever has not yet been played of the site's recordings."""

    def __init__(self, store: Store, intake: Intake) -> None:
        self._store = store
        self._intake = intake
        self._leases = store.leases("recordings")
        self._recordings = [Recording(camera) for camera in store.site.cameras_of_kind("recording")]
        check_starts(store, self._recordings)
        self._played_spans: dict[str, list[Span]] = {}  # by camera, as they were when this playing began
        self._progress_stored_us: dict[str, int] = {}  # by camera

        # This is done before the service is ready, so that its backlog counts the recordings from the start.
        for recording in self._recordings:
            camera_id = recording.camera.id
            state = store.cameras.health([camera_id])[camera_id].state
            if self._read_unplayed_segments(recording) and state != "reading":
                self._store_health(recording, "waiting")

    def run(self, stop: Event) -> None:
        """Wait for the lease, and play until all is played or `stop` is set.

        An interrupted segment is played again from its start.
        """
        has_lease = Event()
        done = Event()
        renewer = Thread(target=self._renew_lease, args=(has_lease, done), daemon=True)
        renewer.start()
        try:
            while not stop.is_set():
                if has_lease.wait(STOP_CHECK_INTERVAL_S) and self._play(has_lease, stop):
                    break
        finally:
            done.set()
            renewer.join()

    def _renew_lease(self, has_lease: Event, done: Event) -> None:
        while not done.is_set():
            with suppress(StorageError):
                if self._leases.renew([_ALL_RECORDINGS], evenly=False):
                    has_lease.set()
                else:
                    has_lease.clear()
            done.wait(LEASE_RENEWAL_INTERVAL_S)
        with suppress(StorageError):
            self._leases.leave()

    def _play(self, has_lease: Event, stop: Event) -> bool:
        """Play the recordings, and return whether they reached their end."""
        ticks_by_camera = [self._ticks(recording, stop) for recording in self._recordings]
        for tick in in_time_order(ticks_by_camera):
            if stop.is_set() or not has_lease.is_set():
                return False
            if not until_stored(partial(self._store_tick, tick), stop):
                return False
        return True

    def _ticks(self, recording: Recording, stop: Event) -> Iterator[Tick]:
        """Play one recording. If that fails, mark its camera as failed and let the others play on."""
        camera_id = recording.camera.id
        segments: list[Segment] = []
        until_stored(lambda: segments.extend(self._prepare(recording)), stop)
        try:
            for segment in segments:
                yield from segment.ticks()
        except Exception as error:
            is_unexpected = not isinstance(error, InputError)
            log.error("Ingest failed at camera %r: %s", camera_id, error, exc_info=is_unexpected)
            until_stored(partial(self._store_health, recording, "failed", error=str(error)), stop)
            return
        if stop.is_set():
            return
        if segments:
            log.info("Finished the recording of camera %r", camera_id)
        else:
            log.info("There is nothing new in the recording of camera %r", camera_id)
        until_stored(partial(self._store_health, recording, "finished", share_done=1), stop)

    def _prepare(self, recording: Recording) -> list[Segment]:
        """Store the files' starts and a snapshot, and return the segments to play."""
        clips = _clips_by_start_name(recording)
        self._store.cameras.put_first_seen({name: str(clip.start_us) for name, clip in clips.items()})
        newest_file = recording.footage.clips[-1].file
        for frame in islice(newest_file.frames(), 1):
            self._store.snapshots.put(recording.camera.id, encode_snapshot(frame.image, recording.drawn_size))
        segments = self._read_unplayed_segments(recording)
        if segments:
            recording.log_warnings()
        return segments

    def _read_unplayed_segments(self, recording: Recording) -> list[Segment]:
        """Refresh the camera's played spans from Redis, and return the segments that they leave open."""
        cameras = self._store.cameras
        spoiled_spans = unwatched_spans(cameras.faults(recording.camera.id))
        played_spans = merge_spans([*cameras.watched(recording.camera.id), *spoiled_spans])
        self._played_spans[recording.camera.id] = played_spans
        unplayed = []
        for segment in recording.segments():
            played_us = sum(covered_us(played_spans, span) for span in segment.spans())
            if played_us < segment.length_us():
                unplayed.append(segment)
        return unplayed

    def _store_tick(self, tick: Tick) -> None:
        segment = tick.segment
        camera_id = segment.camera.id
        self._store_new_reports(tick.reports, self._played_spans[camera_id])

        segment_is_done = tick.settled_us == segment.until_us
        since_progress_us = abs(tick.time_us - self._progress_stored_us.get(camera_id, 0))
        if segment_is_done or since_progress_us > PROGRESS_INTERVAL_US:
            self._store_played(tick)
            share_done = segment.recording.footage.share_before(tick.time_us)
            self._store_health(segment.recording, "reading", share_done=share_done)
            self._progress_stored_us[camera_id] = tick.time_us

    def _store_played(self, tick: Tick) -> None:
        """Store the settled part of a segment, as watched time and as faults."""
        segment = tick.segment
        camera_id = segment.camera.id
        faults = faults_within(tick.faults(), (segment.from_us, tick.settled_us))
        if tick.settled_us == segment.until_us:
            for warning in describe_faults(faults):
                log.warning("Camera %r: %s", camera_id, warning)
        else:  # a line that nothing has crossed so far may yet be crossed
            faults = [fault for fault in faults if fault.is_unwatched]
        self._store.cameras.add_faults(camera_id, faults)
        watched_spans = spans_without(segment.spans(tick.settled_us), unwatched_spans(faults))
        self._store.cameras.add_watched(camera_id, watched_spans)

    def _store_new_reports(self, reports: list[Report], played_spans: list[Span]) -> None:
        new_reports = []
        for report in reports:
            was_played = covered_us(played_spans, (report.time_us, report.time_us + 1)) > 0
            if not was_played:
                new_reports.append(report)
        outcomes = self._intake.accept(new_reports)
        for report, outcome in zip(new_reports, outcomes, strict=True):
            if outcome == "conflict":
                log.warning("Report %r is already stored with other content, which is kept", report.id)

    def _store_health(
        self, recording: Recording, state: CameraState, *, share_done: float = 0, error: str | None = None
    ) -> None:
        first_file = recording.footage.clips[0].file
        fault_warnings = describe_faults(self._store.cameras.faults(recording.camera.id))
        health = CameraHealth(
            state=state,
            error=error,
            frame_rate=round(first_file.frame_rate, 1),
            picture_size=first_file.size,
            share_done=round(share_done, 2),
            warnings=(fault_warnings + recording.footage.warnings)[:MAX_WARNINGS],
            owner=self._leases.worker if state == "reading" else None,
        )
        self._store.cameras.put_health({recording.camera.id: health})

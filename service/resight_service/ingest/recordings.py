"""The site's recordings, played once. One worker plays them all, so that their reports come in time order."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from threading import Event, Thread

from resight.common.errors import InputError
from resight.common.spans import Span, covered_us
from resight.detection.playback import Recording, Segment, Tick, in_time_order
from resight.imaging.crops import encode_snapshot
from resight.video.footage import JOIN_US
from resight_service.operations.intake import Intake
from resight_service.operations.retry import until_stored
from resight_service.storage import StorageError, Store
from resight_service.storage.leases import LEASE_S
from resight_service.storage.records import CameraHealth, CameraState

log = logging.getLogger(__name__)

NOTE_EVERY_US = 5_000_000  # of video, between records of how far it is
MAX_WARNINGS = 20
_IDENTIFYING_BYTES = 200_000
_ALL = "all"


def check_starts(store: Store, recordings: list[Recording]) -> None:
    """A file that has been played under one start would be stored a second time under another.

    A start that comes from a name or metadata may shift a little, as the files before it are deleted.
    """
    for recording in recordings:
        starts = _starts(recording)
        for name, start in store.cameras.recall(starts).items():
            if abs(int(start) - int(starts[name][1])) > (0 if recording.camera.start else JOIN_US):
                raise InputError(
                    f"camera {recording.camera.id!r}: {starts[name][0]} was played with another start, "
                    "and the two runs would mix: change it back, or use another --data-dir or site name"
                )


def _starts(recording: Recording) -> dict[str, tuple[str, str]]:
    """Each file's name and start, by its name and content alone, as it may have moved."""
    starts = {}
    for file, start_us, _ in recording.footage.clips:
        with file.path.open("rb") as content:
            digest = hashlib.sha256(content.read(_IDENTIFYING_BYTES)).hexdigest()[:16]
        starts[repr(("start", recording.camera.id, file.path.name, digest))] = file.path.name, str(start_us)
    return starts


class Recordings:
    def __init__(self, store: Store, intake: Intake) -> None:
        self._store = store
        self._intake = intake
        self._leases = store.leases("recordings")
        self._recordings = [Recording(camera) for camera in store.site.cameras_of_kind("recording")]
        check_starts(store, self._recordings)
        self._played: dict[str, list[Span]] = {}
        self._noted_us: dict[str, int] = {}
        for recording in self._recordings:  # before the service is ready, so that its backlog counts them
            state = store.cameras.health([recording.camera.id])[recording.camera.id].state
            if self._unplayed(recording) and state != "reading":
                self._set_state(recording, "waiting")

    def run(self, stop: Event) -> None:
        """Waits if another worker has them. An interrupted stretch is played again from its start."""
        owning, done = Event(), Event()
        keeper = Thread(target=self._keep_lease, args=(owning, done), daemon=True)
        keeper.start()
        try:
            while not stop.is_set() and not (owning.wait(0.1) and self._play(owning, stop)):
                pass
        finally:
            done.set()
            keeper.join()

    def _keep_lease(self, owning: Event, done: Event) -> None:
        while not done.is_set():
            with suppress(StorageError):
                (owning.set if self._leases.renew([_ALL], evenly=False) else owning.clear)()
            done.wait(LEASE_S / 4)
        with suppress(StorageError):
            self._leases.leave()

    def _play(self, owning: Event, stop: Event) -> bool:
        """True if all have been played."""
        for tick in in_time_order([self._ticks(recording, stop) for recording in self._recordings]):
            if (
                stop.is_set()
                or not owning.is_set()
                or not until_stored(partial(self._store_tick, tick), stop)
            ):
                return False
        return True

    def _unplayed(self, recording: Recording) -> list[Segment]:
        played = self._played[recording.camera.id] = self._store.cameras.watched(recording.camera.id)
        return [
            segment
            for segment in recording.segments()
            if sum(covered_us(played, span) for span in segment.spans()) < segment.length_us()
        ]

    def _ticks(self, recording: Recording, stop: Event) -> Iterator[Tick]:
        """One camera's failure leaves the others playing."""
        segments = list[Segment]()
        until_stored(lambda: segments.extend(self._begin(recording)), stop)
        try:
            for segment in segments:
                yield from segment.ticks()
        except Exception as error:
            log.error(
                "Ingest failed at camera %r: %s",
                recording.camera.id,
                error,
                exc_info=not isinstance(error, InputError),
            )
            until_stored(partial(self._set_state, recording, "failed", error=str(error)), stop)
        else:
            if not stop.is_set():
                done = "Finished the recording" if segments else "There is nothing new in the recording"
                log.info("%s of camera %r", done, recording.camera.id)
                until_stored(partial(self._set_state, recording, "finished", 1), stop)

    def _begin(self, recording: Recording) -> list[Segment]:
        self._store.cameras.remember({name: start for name, (_, start) in _starts(recording).items()})
        for frame in islice(recording.footage.clips[-1].file.frames(), 1):
            self._store.snapshots.put(recording.camera.id, encode_snapshot(frame.image, recording.drawn_size))
        if segments := self._unplayed(recording):
            recording.log_warnings()
        return segments

    def _store_tick(self, tick: Tick) -> None:
        segment, camera = tick.segment, tick.segment.camera.id
        new = [r for r in tick.reports if not covered_us(self._played[camera], (r.time_us, r.time_us + 1))]
        for report, outcome in zip(new, self._intake.accept(new), strict=True):
            if outcome == "conflict":
                log.warning("Report %r is already stored with other content, which is kept", report.id)
        if (
            tick.settled_us == segment.until_us
            or abs(tick.time_us - self._noted_us.get(camera, 0)) > NOTE_EVERY_US
        ):
            self._store.cameras.add_watched(camera, segment.spans(tick.settled_us))
            self._set_state(
                segment.recording, "reading", segment.recording.footage.share_before(tick.time_us)
            )
            self._noted_us[camera] = tick.time_us

    def _set_state(
        self, recording: Recording, state: CameraState, share_done: float = 0, error: str | None = None
    ) -> None:
        first = recording.footage.clips[0].file
        health = CameraHealth(
            state=state,
            error=error,
            frame_rate=round(first.frame_rate, 1),
            picture_size=first.size,
            share_done=round(share_done, 2),
            warnings=recording.footage.warnings[:MAX_WARNINGS],
            owner=self._leases.worker if state == "reading" else None,
        )
        self._store.cameras.put_health({recording.camera.id: health})

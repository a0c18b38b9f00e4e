"""An ingest worker: its share of the streams, and the recordings if no other has them."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event

from resight.site import Camera
from resight_service.ingest.recordings import Recordings
from resight_service.ingest.streams import Streams
from resight_service.operations.reloading import Reloading
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store


class _Player:
    """Plays the recordings in a thread. When they change, it begins again with what is unplayed."""

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self._pool, self._cameras, self._stop = pool, list[Camera](), Event()
        self._playing: Future[None] | None = None

    def take(self, store: Store) -> Operations:
        operations = Operations(store)
        cameras = store.site.cameras_of_kind("recording")
        if cameras != self._cameras or not self._playing or self._playing.done():
            # This comes first, as it may refuse the recordings.
            recordings = Recordings(store, operations.intake) if cameras else None
            self.stop()
            self._cameras, self._stop = cameras, Event()
            self._playing = self._pool.submit(recordings.run, self._stop) if recordings else None
        return operations

    def has_ended(self) -> bool:
        """It raises what the playing has raised."""
        return not self._playing or (self._playing.done() and self._playing.result() is None)

    def stop(self) -> None:
        self._stop.set()  # the pool has one thread, so what comes next waits for it


def run_ingest(store: Store, stop: Event, warm: Callable[[], None], stay: bool) -> None:
    """Unless it is to `stay`, it ends when no stream or recording is left."""
    with ThreadPoolExecutor(1) as pool:
        player = _Player(pool)
        try:
            ingest = Reloading(store, "ingest", player.take)
            warm()

            def current() -> Operations:
                if player.has_ended() and not stay and not ingest.store.site.cameras_of_kind("stream"):
                    stop.set()
                return ingest.current()

            Streams(ingest.made).run(current, stop)
            ingest.leave()
        finally:
            player.stop()

"""An ingest worker. With no live camera, it ends when the recordings do."""

from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from threading import Event

from resight_service.ingest.recordings import Recordings
from resight_service.ingest.streams import Streams
from resight_service.storage import Store


class Ingest:
    def __init__(self, store: Store) -> None:
        self._parts: list[Streams | Recordings] = []
        if store.site.cameras_of_kind("stream"):
            self._parts.append(Streams(store))
        if store.site.cameras_of_kind("recording"):
            self._parts.append(Recordings(store))

    def run(self, stop: Event) -> None:
        with ThreadPoolExecutor() as pool:
            running = [pool.submit(part.run, stop) for part in self._parts]
            wait(running, return_when=FIRST_EXCEPTION)
            stop.set()
        for part in running:
            part.result()

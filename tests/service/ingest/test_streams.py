"""From live frames to stored reports. The tests supply each frame and its time, so none is dropped."""

import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from threading import Event
from types import SimpleNamespace

import pytest

from resight.common.times import to_microseconds
from resight.site import read_site
from resight.video.frames import Frame
from resight_service.ingest import live
from resight_service.ingest.stream import StreamError
from resight_service.ingest.streams import StreamWorker
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.storage.reports import Query
from resight_service.storage.server import private_redis
from tests.support.cameras import write_live_site
from tests.support.drawn import cars_crossing_at
from tests.support.faulty_pictures import with_fault
from tests.support.running import eventually
from tests.support.samples import START

START_US = to_microseconds(START)
FRAME_RATE = 10
picture_at = cars_crossing_at(3, 8, 13)


class ScriptedCamera:
    """A camera that sends only the frames and failures that a test gives it."""

    def __init__(self, name):
        self.url = f"http://127.0.0.1/{name}"  # never opened
        self._script = queue.Queue()

    def play(self, from_s, until_s, picture_at=picture_at):
        """Send the frames of this period, and wait until detection has taken them."""
        for number in range(from_s * FRAME_RATE, until_s * FRAME_RATE):
            time_s = number / FRAME_RATE
            self._script.put(Frame(START_US + round(time_s * 1e6), picture_at(time_s)))
        eventually(self._script.empty)

    def disconnect(self):
        self._script.put(StreamError("the stream ended"))

    def frames(self, stop):
        while not stop.is_set():
            try:
                step = self._script.get(timeout=0.02)
            except queue.Empty:
                continue
            if isinstance(step, StreamError):
                raise step
            yield step


@contextmanager
def ingesting(redis_url, folder, monkeypatch, **cameras):
    """Run a StreamWorker on scripted cameras, and yield its store."""
    cameras_by_url = {camera.url: camera for camera in cameras.values()}

    def scripted_stream(url, stop, dropped):
        return SimpleNamespace(frames=lambda: cameras_by_url[url].frames(stop))

    monkeypatch.setattr(live, "Stream", scripted_stream)
    site_file = write_live_site(folder, **{name: camera.url for name, camera in cameras.items()})
    stop = Event()
    with closing(Store(redis_url, read_site(site_file))) as store, ThreadPoolExecutor() as pool:
        operations = Operations(store)
        worker = pool.submit(StreamWorker(operations).run, lambda: operations, stop)
        try:
            yield store
        finally:
            stop.set()
            worker.result()


def wait_for_crossings_s(store, camera_id, count):
    """Wait until the camera has this many reports, and return their times after START."""

    def stored():
        records, _ = store.reports.page(Query(camera_id, newest_first=False), lambda _: True)
        return records

    eventually(lambda: len(stored()) >= count)
    return [(record.time_us - START_US) / 1e6 for record in stored()]


def test_a_cameras_outage_costs_another_camera_no_vehicle(redis_url, tmp_path, monkeypatch):
    flaky = ScriptedCamera("flaky")
    steady = ScriptedCamera("steady")
    with ingesting(redis_url, tmp_path, monkeypatch, flaky=flaky, steady=steady) as store:
        flaky.play(0, 6)
        steady.play(0, 6)
        flaky.disconnect()
        eventually(lambda: store.cameras.health(["flaky"])["flaky"].state == "offline")
        steady.play(6, 17)
        flaky.play(11, 17)
        assert wait_for_crossings_s(store, "steady", 3) == pytest.approx([3, 8, 13], abs=0.1)
        assert wait_for_crossings_s(store, "flaky", 2) == pytest.approx([3, 13], abs=0.1)


def test_a_vehicle_that_passes_while_redis_is_down_is_stored_afterwards(tmp_path, monkeypatch, caplog):
    road = ScriptedCamera("road")
    with (
        private_redis(tmp_path / "data") as redis,
        ingesting(redis.url, tmp_path, monkeypatch, road=road) as store,
    ):
        road.play(0, 6)
        wait_for_crossings_s(store, "road", 1)
        redis.stop()
        eventually(lambda: "Waiting for Redis" in caplog.text)
        road.play(6, 12)
        redis.start()
        road.play(12, 17)
        assert wait_for_crossings_s(store, "road", 3) == pytest.approx([3, 8, 13], abs=0.1)


def test_a_black_picture_is_named_and_is_not_watched(redis_url, tmp_path, monkeypatch):
    road = ScriptedCamera("road")
    with ingesting(redis_url, tmp_path, monkeypatch, road=road) as store:
        road.play(0, 11, with_fault("black", 3, 6))
        eventually(lambda: len(store.cameras.watched("road")) == 2)
        (_, black_from_us), (black_until_us, _) = store.cameras.watched("road")
        assert 1.8 < (black_from_us - START_US) / 1e6 <= 3
        assert 6.5 <= (black_until_us - START_US) / 1e6 < 8
        eventually(lambda: "picture is black" in str(store.cameras.health(["road"])["road"].warnings))


def test_work_that_does_not_divide_is_shared_as_evenly_as_it_can_be(store, monkeypatch):
    monkeypatch.setattr("resight_service.storage.leases.LEASE_S", 3600)
    workers = [store.leases("streams") for _ in range(3)]
    for _ in range(3):
        shares = [worker.renew(["a", "b", "c", "d"]) for worker in workers]
    assert sorted(len(share) for share in shares) == [1, 1, 2]
    assert set().union(*shares) == {"a", "b", "c", "d"}

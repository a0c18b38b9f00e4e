from contextlib import closing
from threading import Event

import pytest

from resight.common.times import to_microseconds
from resight.site import read_site
from resight_service.ingest.recordings import Recordings
from resight_service.operations.intake import Intake
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.storage.reports import Query
from tests.support.drawn import scene
from tests.support.running import resight
from tests.support.samples import START
from tests.support.videos import film

CAMERA = """
[[cameras]]
id = "road"
source = "*.mp4"
start_pattern = "%Y%m%d-%H%M%S"
time_zone = "UTC"
line = [[160, 0], [160, 180]]
"""


def record(folder, from_s, until_s):
    """A car crosses at 3 s, and every 4 s after."""
    path = folder / f"20260105-0800{from_s:02}.mp4"
    return film(path, lambda t: scene((160 + 120 * ((t - 1) % 4 - 2), 60)), from_s, until_s)


def stored_s(store):
    records, _ = store.reports.page(Query("road", newest_first=False), lambda _: True)
    return [round((record.time_us - to_microseconds(START)) / 1e6) for record in records]


@pytest.fixture
def store(redis_url, site_file):
    site_file.write_text(site_file.read_text().partition("\n")[0] + CAMERA)
    with closing(Store(redis_url, read_site(site_file))) as store:
        yield store


def test_as_a_recorder_adds_and_deletes_files_each_vehicle_is_stored_once(
    store, site_file, redis_url, tmp_path
):
    first = record(tmp_path, 0, 9)
    record(tmp_path, 9, 14)
    assert "Finished" in resight("ingest", "--config", site_file, "--redis-url", redis_url).stderr
    assert stored_s(store) == [3, 7, 11]
    first.unlink()
    record(tmp_path, 14, 21)
    record(tmp_path, 41, 49)
    ingest = Recordings(store, Operations(store).intake)
    assert Operations(store).backlog().to_play == 1
    ingest.run(Event())
    assert (stored_s(store), Operations(store).backlog().to_play) == ([3, 7, 11, 15, 19, 43, 47], 0)
    assert "a gap of 20.0 s" in store.cameras.health(["road"])["road"].warnings[0]
    assert "nothing new" in resight("ingest", "--config", site_file, "--redis-url", redis_url).stderr


def test_work_that_does_not_divide_is_shared_as_evenly_as_it_can_be(store):
    workers = [store.leases("streams") for _ in range(3)]
    for _ in range(3):
        shares = [worker.renew("abcd") for worker in workers]
    assert (sorted(map(len, shares)), set().union(*shares)) == ([1, 1, 2], set("abcd"))


def test_an_interrupted_recording_goes_on_under_another_worker(store, tmp_path, monkeypatch):
    record(tmp_path, 0, 25)
    stop = Event()
    accept = Intake.accept

    def accept_and_stop(intake, reports):
        if len(stored_s(store)) >= 3:
            stop.set()
        return accept(intake, reports)

    with monkeypatch.context() as patched:
        patched.setattr(Intake, "accept", accept_and_stop)
        Recordings(store, Operations(store).intake).run(stop)
    assert (stored_s(store), Operations(store).backlog().to_play) == ([3, 7, 11], 1)
    Recordings(store, Operations(store).intake).run(Event())
    assert stored_s(store) == [3, 7, 11, 15, 19, 23]

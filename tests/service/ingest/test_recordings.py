from contextlib import closing
from threading import Event

import pytest

from resight.analytics.filters import Filter
from resight.common.times import to_microseconds
from resight.offline.cache import ReportCache
from resight.offline.run import match_site
from resight.offline.survey import RecordedSite
from resight.offline.tables import survey_observations
from resight.site import read_site
from resight_service.cli.setup.checking_pictures import recording_warnings
from resight_service.ingest.recordings import RecordingPlayer
from resight_service.operations.intake import Intake
from resight_service.operations.site_operations import Operations
from resight_service.storage import Store
from resight_service.storage.reports import Query
from tests.support.drawn import LANE_Y, LINE_X, scene
from tests.support.faulty_pictures import with_fault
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
CAR_SPEED_PX_PER_S = 120


def picture_at(time_s):
    """Draw a road on which a car crosses the line at 3 s, and every 4 s after."""
    since_crossing_s = (time_s - 1) % 4 - 2
    return scene((LINE_X + CAR_SPEED_PX_PER_S * since_crossing_s, LANE_Y))


def record(folder, from_s, until_s):
    return film(folder / f"20260105-0800{from_s:02}.mp4", picture_at, from_s, until_s)


def stored_crossings_s(store):
    records, _ = store.reports.page(Query("road", newest_first=False), lambda _: True)
    return [round((record.time_us - to_microseconds(START)) / 1e6) for record in records]


def new_player(store):
    return RecordingPlayer(store, Operations(store).intake)


def recordings_to_play(store):
    return Operations(store).backlog().to_play


@pytest.fixture
def store(redis_url, site_file):
    name_line = site_file.read_text().splitlines()[0]
    site_file.write_text(name_line + CAMERA)
    with closing(Store(redis_url, read_site(site_file))) as store:
        yield store


@pytest.mark.slow
def test_as_a_recorder_adds_and_deletes_files_each_vehicle_is_stored_once(
    store, site_file, redis_url, tmp_path
):
    ingest = ("ingest", "--config", site_file, "--redis-url", redis_url)
    oldest_file = record(tmp_path, 0, 9)
    record(tmp_path, 9, 14)
    assert "Finished" in resight(*ingest).stderr
    assert stored_crossings_s(store) == [3, 7, 11]

    oldest_file.unlink()
    record(tmp_path, 14, 21)
    record(tmp_path, 41, 49)
    player = new_player(store)
    assert recordings_to_play(store) == 1
    player.run(Event())
    assert stored_crossings_s(store) == [3, 7, 11, 15, 19, 43, 47]
    assert recordings_to_play(store) == 0
    assert "a gap of 20.0 s" in store.cameras.health(["road"])["road"].warnings[0]
    assert "nothing new" in resight(*ingest).stderr


def test_an_interrupted_recording_goes_on_under_another_worker(store, tmp_path, monkeypatch):
    record(tmp_path, 0, 25)
    stop = Event()
    accept = Intake.accept

    def accept_and_stop(intake, reports):
        if len(stored_crossings_s(store)) >= 3:
            stop.set()
        return accept(intake, reports)

    with monkeypatch.context() as patched:
        patched.setattr(Intake, "accept", accept_and_stop)
        new_player(store).run(stop)
    assert stored_crossings_s(store) == [3, 7, 11]
    assert recordings_to_play(store) == 1

    new_player(store).run(Event())
    assert stored_crossings_s(store) == [3, 7, 11, 15, 19, 23]


def test_a_black_period_is_named_and_unwatched_in_the_service_in_a_survey_and_by_check(
    store, site_file, tmp_path, caplog
):
    film(tmp_path / "20260105-080000.mp4", with_fault("black", 2, 5), 0, 8)
    new_player(store).run(Event())
    watched = store.cameras.watched("road")
    ends_s = [(time_us - to_microseconds(START)) / 1e6 for span in watched for time_us in span]
    assert ends_s == pytest.approx([0, 2, 6, 8], abs=1)

    player = new_player(store)
    assert recordings_to_play(store) == 0
    player.run(Event())
    (warning,) = store.cameras.health(["road"])["road"].warnings
    assert "its picture is black" in warning

    recorded = RecordedSite.read(site_file)
    for _ in ("detected", "cached"):
        caplog.clear()
        survey = match_site(recorded, ReportCache(tmp_path / "cache"), lambda *_: None, processes=1)
        assert warning in caplog.text
        assert survey_observations(recorded, survey, Filter(), {}).watched["road"] == watched
    assert "its picture is black" in recording_warnings(recorded.recordings[0])[0]

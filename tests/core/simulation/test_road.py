from itertools import pairwise

from resight.detection.playback import Player
from resight.simulation.road import record_road
from resight.site import read_site
from resight.times import to_datetime
from tests.support.samples import START


def test_the_seed_fixes_the_video(tmp_path):
    def video(seed):
        record_road(tmp_path, START, duration_s=5, seed=seed, cameras=2)
        return (tmp_path / "cam1.mp4").read_bytes()

    assert video(3) == video(3) != video(4)


def test_traffic_joins_and_turns_off(road):
    numbers = [{seen.number for seen in sightings} for sightings in road.sightings.values()]
    assert all(
        earlier & later and later - earlier and earlier - later for earlier, later in pairwise(numbers)
    )


def test_ingest_finds_each_simulated_vehicle_once(road):
    for camera in read_site(road.site_file).cameras:
        reports = [report for tick in Player(camera).ticks() for report in tick.reports]
        found = [road.identify(camera.id, to_datetime(report.time_us)).number for report in reports]
        assert found == [seen.number for seen in road.sightings[camera.id]]

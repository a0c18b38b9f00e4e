from itertools import pairwise

from resight.common.times import to_datetime
from resight.links.versions import load_versions
from resight.simulation.road import record_road
from resight.site import read_site
from tests.support.offline import match_reports
from tests.support.samples import START
from tests.support.videos import played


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
        reports = played(camera)
        found = [road.identify(camera.id, to_datetime(report.time_us)).number for report in reports]
        assert found == [seen.number for seen in road.sightings[camera.id]]


def test_a_fleets_members_look_alike_and_are_not_confused(tmp_path):
    road = record_road(tmp_path, START, duration_s=50, seed=2, cameras=2, fleet_share=0.7)
    site = read_site(road.site_file)
    reports = [report for camera in site.cameras for report in played(camera)]
    truth = {report.id: road.identify(report.camera, to_datetime(report.time_us)) for report in reports}
    decisions = match_reports(site, reports, load_versions(site))
    ambiguous = [id for id, decision in decisions.items() if decision.status == "ambiguous"]
    assert len(ambiguous) >= 2
    assert all(truth[id].vehicle.description.endswith("fleet") for id in ambiguous)
    sure = {id: d.matched_report for id, d in decisions.items() if d.matched_report and d.probability >= 0.99}
    assert sure
    assert all(truth[later].number == truth[earlier].number for later, earlier in sure.items())

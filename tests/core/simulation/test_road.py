from itertools import pairwise

import pytest

from resight.common.times import to_datetime
from resight.links.versions import load_versions
from resight.simulation.road import record_road
from resight.site import read_site
from tests.support.offline import match_reports
from tests.support.samples import START
from tests.support.videos import played

pytestmark = pytest.mark.slow


def true_crossing(road, report):
    return road.identify(report.camera, to_datetime(report.time_us))


def test_the_seed_fixes_the_video(tmp_path):
    def video(seed):
        record_road(tmp_path, START, duration_s=5, seed=seed, cameras=2)
        return (tmp_path / "cam1.mp4").read_bytes()

    assert video(3) == video(3) != video(4)


def test_traffic_joins_and_turns_off(road):
    vehicles_at_cameras = [
        {crossing.number for crossing in crossings} for crossings in road.crossings.values()
    ]
    for earlier, later in pairwise(vehicles_at_cameras):
        assert earlier & later, "some go on"
        assert later - earlier, "some join"
        assert earlier - later, "some turn off"


def test_ingest_finds_each_simulated_vehicle_once(road):
    for camera in read_site(road.site_file).cameras:
        detected = [true_crossing(road, report).number for report in played(camera)]
        assert detected == [crossing.number for crossing in road.crossings[camera.id]]


def test_a_fleets_members_look_alike_and_are_not_confused(tmp_path):
    road = record_road(tmp_path, START, duration_s=50, seed=2, cameras=2, fleet_share=0.7)
    site = read_site(road.site_file)
    reports = [report for camera in site.cameras for report in played(camera)]
    truth = {report.id: true_crossing(road, report) for report in reports}
    decisions = match_reports(site, reports, load_versions(site))

    ambiguous_ids = [report_id for report_id, decision in decisions.items() if decision.status == "ambiguous"]
    assert len(ambiguous_ids) >= 2
    assert all(truth[report_id].vehicle.description.endswith("fleet") for report_id in ambiguous_ids)

    sure_matches = [
        (decision.matched_report, later_id)
        for later_id, decision in decisions.items()
        if decision.matched_report and decision.probability >= 0.99
    ]
    assert sure_matches
    assert all(truth[earlier_id].number == truth[later_id].number for earlier_id, later_id in sure_matches)

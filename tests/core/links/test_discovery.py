import tomllib
from dataclasses import replace
from itertools import chain, takewhile

import pytest

from resight.links.discovery import as_toml, cameras_between, links_from
from resight.simulation.district import CAMERAS, USUAL_TRAVEL_S, District, Gateways
from resight.site import Site
from tests.support.samples import report as sample_report


def discover(reports, cameras, scorer):
    reports_by_camera = {camera: [] for camera in cameras}
    for report in reports:
        reports_by_camera[report.camera].append(report)
    suggestions = []
    for camera in cameras:
        suggestions += links_from(camera, reports_by_camera, 600, scorer, lambda _: None)
    return suggestions


@pytest.mark.slow
def test_every_link_of_the_simulated_district_is_found_and_no_false_one(scorer):
    journeys = takewhile(lambda journey: journey[0].time_s < 500, District(3, (1e6, 2e6)).journeys())
    crossings = sorted(crossing for crossing in chain.from_iterable(journeys) if crossing.reported)
    reports = list(map(Gateways(3, 10**15).report, crossings))

    suggestions = discover(reports, CAMERAS, scorer)

    direct = [suggestion for suggestion in suggestions if not cameras_between(suggestion, suggestions)]
    assert {suggestion.link: suggestion.median_s for suggestion in direct} == pytest.approx(
        USUAL_TRAVEL_S, rel=0.1
    )
    assert len(suggestions) > len(direct)
    cameras = [{"id": camera} for camera in CAMERAS]
    site = Site.model_validate(tomllib.loads(as_toml(suggestions)) | {"cameras": cameras})
    assert site.links_by_key.keys() == USUAL_TRAVEL_S.keys()
    assert all(link.travel_time_s[1] > 3 * USUAL_TRAVEL_S[link.key] for link in site.links)


def test_a_two_way_road_gives_a_link_each_way_with_its_directions(scorer):
    names = {"north": 'a "b"\n', "south": "\x7f]"}  # TOML must escape these.
    reports = []
    for vehicle in range(50):
        goes_south = vehicle % 2 == 1
        route = ("north", "south") if goes_south else ("south", "north")
        heading_deg = 90 if goes_south else 270
        departure_s = 9 * vehicle
        arrival_s = departure_s + 40 + vehicle % 5
        for camera, time_s in zip(route, (departure_s, arrival_s), strict=True):
            report = sample_report(vehicle, camera, time_s)
            reports.append(replace(report, camera=names[camera], heading_deg=heading_deg))
    reports.sort(key=lambda report: report.time_us)

    suggestions = discover(reports, list(names.values()), scorer)

    links = tomllib.loads(as_toml(suggestions))["links"]
    assert [(link["from"], link["from_direction"], link["to_direction"]) for link in links] == [
        (names["north"], "right", "right"),
        (names["south"], "left", "left"),
    ]

import tomllib
from dataclasses import replace
from itertools import takewhile

import pytest

from resight.links.discovery import as_toml, cameras_between, links_from
from resight.simulation.district import CAMERAS, USUAL_S, District, Gateways
from resight.site import Site
from tests.support.samples import report


def discover(reports, cameras, scorer):
    seen = {camera: [one for one in reports if one.camera == camera] for camera in cameras}
    return [one for camera in cameras for one in links_from(camera, seen, 600, scorer, lambda _: None)]


def test_every_link_of_the_simulated_district_is_found_and_no_false_one(scorer):
    journeys = takewhile(lambda one: one[0].time_s < 500, District(3, (1e6, 2e6)).journeys())
    passings = sorted(passing for journey in journeys for passing in journey if passing.reported)
    found = discover(list(map(Gateways(3, 10**15).report, passings)), CAMERAS, scorer)
    direct = {one.link: one.median_s for one in found if not cameras_between(one, found)}
    assert direct == pytest.approx(USUAL_S, rel=0.1)
    assert len(found) > len(direct)
    site = Site.model_validate(tomllib.loads(as_toml(found)) | {"cameras": [{"id": id} for id in CAMERAS]})
    assert site.links_by_key.keys() == USUAL_S.keys()
    assert all(link.travel_time_s[1] > 3 * USUAL_S[link.key] for link in site.links)


def test_a_two_way_road_gives_a_link_each_way_with_its_directions(scorer):
    names, reports = {"north": 'a "b"\n', "south": "\x7f]"}, []
    for vehicle in range(50):
        way, heading_deg = (("north", "south"), 90) if vehicle % 2 else (("south", "north"), 270)
        for camera, time_s in zip(way, (9 * vehicle, 9 * vehicle + 40 + vehicle % 5), strict=True):
            reports.append(
                replace(report(vehicle, camera, time_s), camera=names[camera], heading_deg=heading_deg)
            )
    found = discover(sorted(reports, key=lambda one: one.time_us), list(names.values()), scorer)
    links = tomllib.loads(as_toml(found))["links"]
    assert [(one["from"], one["from_direction"], one["to_direction"]) for one in links] == [
        (names["north"], "right", "right"),
        (names["south"], "left", "left"),
    ]

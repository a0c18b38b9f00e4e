import tomllib

from resight.analytics.network import bridged_cameras
from resight.simulation.district import district_tables
from resight.site import Site
from tests.core.analytics.given_matches import site_of


def test_a_link_bridges_the_cameras_on_the_road_that_it_follows():
    site = Site.model_validate(tomllib.loads(district_tables()))
    bridged = [bridged_cameras(site, link) for link in site.links]
    assert bridged[:5] == [()] * 5
    assert bridged[5:] == [("bridge",), ("market",), ("market",)]


def test_a_link_does_not_bridge_a_longer_way_round():
    triangle = site_of("ab", "bc", "ac")  # all of one length
    assert bridged_cameras(triangle, triangle.links_by_key["a", "c"]) == ()

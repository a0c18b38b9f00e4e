"""What a link with a given window learns of its cameras and its traffic, as an operator sees it."""

import logging

import pytest

from resight.appearance.weights import WITHOUT_TRAFFIC
from tests.support.running import accept_and_drain
from tests.support.samples import masked, report, traffic, unrelated_traffic

pytestmark = pytest.mark.slow

STOPPED_METRIC = 'resight_link_stopped{from="north",to="south"}'


def get_link(api):
    (link,) = api.items("/v1/links")
    return link


def matches(api):
    """Return each matched report's earlier report."""
    decisions = api.decisions().items()
    return {id: decision["matched_report"] for id, decision in decisions if decision["status"] == "matched"}


def test_a_privacy_mask_is_found_and_makes_no_different_cars_match(api, store):
    link = get_link(api)
    assert link["overlays"] == []
    assert link["shared_traffic"] == "unknown"
    assert link["continuing_share"] is None
    assert link["arriving_share"] is None
    assert link["cue_weights"] == WITHOUT_TRAFFIC.model_dump()

    accept_and_drain(store, [masked(sent) for sent in traffic(48)])

    true_matches = {f"south-{n}": f"north-{n}" for n in range(48) if n % 3 != 0}
    found = matches(api)
    assert found.items() <= true_matches.items()
    assert len(found) >= 0.9 * len(true_matches)
    link = get_link(api)
    assert link["overlays"] == ["north", "south"]
    assert link["shared_traffic"] == "found"
    assert link["continuing_share"] == pytest.approx(0.8, abs=0.15)
    assert link["arriving_share"] == pytest.approx(0.8, abs=0.15)
    assert link["cue_weights"]["cascade"] > 0
    assert link["cue_weights"]["band_direction"] > 0


def test_a_link_with_no_common_traffic_says_so_stops_and_resumes_when_traffic_comes(api, store, caplog):
    caplog.set_level(logging.INFO, "resight_service")
    accept_and_drain(store, unrelated_traffic(140))
    link = get_link(api)
    assert link["shared_traffic"] == "none"
    assert link["state"] != "ready"
    assert link["continuing_share"] < 0.1
    assert caplog.text.count("so it has stopped matching") == 1
    assert f"{STOPPED_METRIC} 1.0" in api.get("/v1/metrics").text

    # Even a vehicle that does pass both cameras is left unmatched now.
    accept_and_drain(store, [report(1, "north", 1130), report(1, "south", 1170)])
    assert matches(api) == {}

    vehicles = range(10, 150)
    reports = [report(n, "north", 1100 + 8 * n) for n in vehicles]
    reports += [report(n, "south", 1140 + 8 * n + n % 5) for n in vehicles]
    accept_and_drain(store, sorted(reports, key=lambda sent: sent.time_us))
    link = get_link(api)
    assert link["shared_traffic"] == "found"
    assert link["state"] == "ready"
    assert "has shared traffic again" in caplog.text
    assert f"{STOPPED_METRIC} 0.0" in api.get("/v1/metrics").text
    found = matches(api)
    assert sum(found.get(f"south-{n}") == f"north-{n}" for n in vehicles) > 0.9 * len(vehicles)

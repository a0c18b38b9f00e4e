from dataclasses import replace

import numpy as np
import pytest

from resight.analytics.periods import intervals
from resight.analytics.travel_times import travel_times
from resight.analytics.volumes import volumes
from tests.core.analytics.given_matches import SECOND, observe, repeated, site_of

DURATION_S = 3000


def corridor(travel_s):
    """Return a journey from a to b every 6 s. `travel_s` gives the typical time for each departure time."""
    random = np.random.default_rng(0)
    journeys = []
    for departed_s in range(0, DURATION_S, 6):
        arrived_s = departed_s + travel_s(departed_s) * random.lognormal(0, 0.1)
        journeys.append([("a", departed_s), ("b", arrived_s)])
    return journeys


def measure(observations, cameras="ab"):
    period = (0, DURATION_S * SECOND)
    return travel_times(observations, cameras, period, intervals(period, 300, "UTC"))


def test_stops_are_left_out_of_the_figures():
    journeys = corridor(lambda departed_s: 400 if departed_s % 60 == 0 else 50)
    summary = measure(observe(site_of("ab"), journeys)).summary
    assert summary.stopped == pytest.approx(44, abs=2)
    assert summary.count == pytest.approx(443, abs=2)
    assert summary.median_s == pytest.approx(50, rel=0.03)
    assert summary.p95_s == pytest.approx(59, rel=0.03)
    assert summary.speed_kmh == pytest.approx(36, rel=0.03)


def test_a_jam_shows_within_two_intervals():
    journeys = corridor(lambda departed_s: 150 if departed_s > 1200 else 50)
    by_interval = measure(observe(site_of("ab"), journeys)).intervals
    assert by_interval[3].median_s == pytest.approx(50, rel=0.05)
    assert by_interval[5].median_s == pytest.approx(150, rel=0.05)
    assert {figures.unknown for figures in by_interval} == {None}


@pytest.mark.parametrize(("jam_s", "reason"), [(125, "near_window_bound"), (900, "matching_collapsed")])
def test_a_jam_at_or_beyond_the_window_gives_unknown_and_no_flattering_median(jam_s, reason):
    # One vehicle in six gets past the jam.
    journeys = corridor(lambda departed_s: jam_s if departed_s > 600 and departed_s % 36 != 0 else 50)
    in_jam = measure(observe(site_of("ab", window_s=(10, 120)), journeys)).intervals[7]
    assert in_jam.unknown == reason
    assert in_jam.median_s is None
    assert in_jam.speed_kmh is None
    assert in_jam.count >= 5


def test_a_period_wholly_in_a_jam_is_judged_by_the_links_usual_match_rate():
    journeys = corridor(lambda departed_s: 50 if departed_s % 36 == 0 else 900)
    observations = observe(site_of("ab", window_s=(10, 120)), journeys)
    observations = replace(observations, usual_match_rates={("a", "b"): 0.9})
    assert measure(observations).summary.unknown == "matching_collapsed"


def test_a_road_that_is_empty_for_a_while_is_no_outage():
    starts_s = [start_s for start_s in range(0, DURATION_S, 2) if not 900 < start_s < 1800]
    journeys = repeated([[("a", 0), ("b", 50)]], starts_s)
    by_interval = measure(observe(site_of("ab"), journeys)).intervals
    assert {figures.coverage for figures in by_interval} == {1}


def test_thin_traffic_gives_unknown():
    journeys = corridor(lambda departed_s: 50)[::20]
    first = measure(observe(site_of("ab"), journeys)).intervals[0]
    assert first.unknown == "too_few_samples"
    assert first.count == 3
    assert first.median_s is None
    assert first.coverage == 1


@pytest.mark.parametrize("known_by", ["ingest", "heartbeats", "silence"])
def test_an_outage_gives_unknown_with_the_coverage(known_by):
    journeys = []
    for at_a, at_b in corridor(lambda departed_s: 50):
        _, departed_s = at_a
        is_in_outage = 1000 < departed_s < 1750
        journeys.append([at_b] if is_in_outage else [at_a, at_b])
    site = site_of("ab", source="rtsp://camera/") if known_by == "ingest" else site_of("ab")
    watched = {"a": [(0, 1000 * SECOND), (1750 * SECOND, 3100 * SECOND)], "b": [(0, 3100 * SECOND)]}
    observations = observe(site, journeys, None if known_by == "silence" else watched)

    around_outage = measure(observations).intervals[2:7]
    assert [figures.coverage for figures in around_outage] == pytest.approx([1, 0.5, 0, 0, 1], abs=0.03)
    assert [figures.unknown for figures in around_outage] == [None, *["camera_outage"] * 3, None]

    period = observations.span
    camera_volumes = volumes(observations, "a", period, intervals(period, 300, "UTC"))
    assert [volume.count for volume in camera_volumes.intervals[2:5]] == [50, 17, None]


@pytest.mark.parametrize(("bridged", "count"), [(True, 20), (False, 10)], ids=["bridge", "another-road"])
def test_a_route_counts_those_that_went_all_the_way_even_if_missed_between(bridged, count):
    links = ("ab", "bc", "ad", "dc")
    site = site_of(*links, bridges=["ac"]) if bridged else site_of(*links, "ac")
    journeys = [
        [("a", 0), ("b", 40), ("c", 100)],
        [("a", 0), ("c", 100)],
        [("b", 0), ("c", 30)],
        [("a", 0), ("d", 20), ("c", 40)],
    ]
    summary = measure(observe(site, repeated(journeys, range(0, 900, 90))), "abc").summary
    assert summary.count == count
    assert summary.median_s == 100
    assert summary.speed_kmh == 36
    assert summary.match_rate == count / 40

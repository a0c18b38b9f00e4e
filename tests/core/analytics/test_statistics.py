"""The statistics, from matches that are given rather than found."""

import csv
import io
import tomllib
from collections import Counter
from dataclasses import replace
from datetime import datetime
from itertools import takewhile

import numpy as np
import pytest

from resight.analytics.conditions import Condition, assess
from resight.analytics.export import tables
from resight.analytics.network import bridged_cameras
from resight.analytics.observations import Observations
from resight.analytics.origin_destination import origin_destination
from resight.analytics.periods import intervals
from resight.analytics.stops import stopped
from resight.analytics.travel_times import travel_times
from resight.analytics.volumes import volumes
from resight.association.assignment import UNMATCHED, Candidate, Decision
from resight.common.errors import InputError
from resight.common.reports import Report
from resight.common.times import to_microseconds
from resight.simulation.district import District, district_tables
from resight.site import Site

SECOND = 1_000_000


def site_of(*links, window_s=(10, 600), bridges=(), **camera_settings):
    cameras = [{"id": id, **camera_settings} for id in dict.fromkeys(end for link in links for end in link)]
    listed = [{"from": a, "to": b, "travel_time_s": window_s, "length_m": 500} for a, b in links]
    listed += [{"from": a, "to": b, "travel_time_s": window_s, "length_m": 1000} for a, b in bridges]
    return Site.model_validate({"cameras": cameras, "links": listed})


def observe(site, journeys, watched=None, doubted=lambda link: False):
    """Each journey is a list of camera and time. Sightings in a row are matched wherever a link allows."""
    reports, decisions = [], {}
    for number, journey in enumerate(journeys):
        for step, (camera, time_s) in enumerate(journey):
            reports.append(Report(id := f"{number}-{step}", camera, round(time_s * SECOND), ()))
            (before, before_s), decisions[id] = journey[step - 1], UNMATCHED
            link = site.links_by_key.get((before, camera))
            if step and link and time_s - before_s <= link.travel_time_s[1]:
                if (doubt := doubted(link.key)) == "ambiguous":
                    candidate = Candidate(report="x", camera=before, probability=0.5, travel_time_s=1)
                    decisions[id] = Decision(status="ambiguous", candidates=(candidate,))
                elif not doubt:
                    decisions[id] = Decision(status="matched", matched_report=f"{number}-{step - 1}")
    return Observations.of(site, reports, decisions, watched or {})


def corridor(travel_s, until_s=3000):
    random = np.random.default_rng(0)
    return [[("a", at), ("b", at + travel_s(at) * random.lognormal(0, 0.1))] for at in range(0, until_s, 6)]


def by_interval(seen, cameras="ab"):
    period = (0, 3000 * SECOND)
    return travel_times(seen, cameras, period, intervals(period, 300, "UTC"))


def test_stops_are_left_out_of_the_figures():
    result = by_interval(observe(site_of("ab"), corridor(lambda at: 400 if at % 60 == 0 else 50)))
    assert (result.summary.stopped, result.summary.count) == pytest.approx((44, 443), abs=2)
    assert (result.summary.median_s, result.summary.p95_s, result.summary.speed_kmh) == pytest.approx(
        (50, 59, 36), rel=0.03
    )


@pytest.mark.parametrize(
    "travel_s",
    [
        lambda at: np.interp(at, (900, 906, 1800, 2000), (50, 150, 150, 50)),
        lambda at: 200 if 900 < at < 1800 and at % 12 else 50,
        lambda at: 50 + at % 90,
    ],
    ids=["jam", "one-slow-lane", "traffic-lights"],
)
def test_congestion_is_never_taken_for_stops(travel_s):
    departed_s = np.arange(0, 3000, 6.0)
    own_s = np.array([travel_s(at) for at in departed_s]) * np.random.default_rng(0).lognormal(0, 0.1, 500)
    assert stopped(departed_s, own_s).mean() <= 0.02


def test_a_jam_shows_within_two_intervals():
    result = by_interval(observe(site_of("ab"), corridor(lambda at: 150 if at > 1200 else 50)))
    assert [one.median_s for one in result.intervals[3:6:2]] == pytest.approx([50, 150], rel=0.05)
    assert {one.unknown for one in result.intervals} == {None}


@pytest.mark.parametrize(("jam_s", "reason"), [(125, "near_window_bound"), (900, "matching_collapsed")])
def test_a_jam_at_or_beyond_the_window_gives_unknown_and_no_flattering_median(jam_s, reason):
    journeys = corridor(lambda at: jam_s if at > 600 and at % 36 else 50)
    late = by_interval(observe(site_of("ab", window_s=(10, 120)), journeys)).intervals[7]
    assert (late.unknown, late.median_s, late.speed_kmh) == (reason, None, None)
    assert late.count >= 5


def test_a_period_wholly_in_such_a_jam_is_judged_by_the_links_usual_match_rate():
    seen = observe(site_of("ab", window_s=(10, 120)), corridor(lambda at: 900 if at % 36 else 50))
    assert (
        by_interval(replace(seen, usual_match_rates={("a", "b"): 0.9})).summary.unknown
        == "matching_collapsed"
    )


def test_a_road_that_is_empty_for_a_while_is_no_outage():
    journeys = [[("a", at), ("b", at + 50)] for at in range(0, 3000, 2) if not 900 < at < 1800]
    assert {one.coverage for one in by_interval(observe(site_of("ab"), journeys)).intervals} == {1}


def test_thin_traffic_gives_unknown():
    first = by_interval(observe(site_of("ab"), corridor(lambda at: 50)[::20])).intervals[0]
    assert (first.unknown, first.count, first.median_s, first.coverage) == ("too_few_samples", 3, None, 1)


@pytest.mark.parametrize("known_by", ["ingest", "heartbeats", "silence"])
def test_an_outage_gives_unknown_with_the_coverage(known_by):
    journeys = [one[1:] if 1000 < one[0][1] < 1750 else one for one in corridor(lambda at: 50)]
    site = site_of("ab", **({"source": "rtsp://camera/"} if known_by == "ingest" else {}))
    watched = {"a": [(0, 1000 * SECOND), (1750 * SECOND, 3100 * SECOND)], "b": [(0, 3100 * SECOND)]}
    seen = observe(site, journeys, None if known_by == "silence" else watched)
    result = by_interval(seen).intervals
    assert [one.coverage for one in result[2:7]] == pytest.approx([1, 0.5, 0, 0, 1], abs=0.03)
    assert [one.unknown for one in result[2:7]] == [None, *["camera_outage"] * 3, None]
    counts = volumes(seen, "a", seen.span, intervals(seen.span, 300, "UTC")).intervals
    assert [one.count for one in counts[2:5]] == [50, 17, None]


@pytest.mark.parametrize(("bridged", "count"), [(True, 20), (False, 10)], ids=["bridge", "another-road"])
def test_a_route_counts_those_that_went_all_the_way_even_if_missed_between(bridged, count):
    site = (
        site_of("ab", "bc", "ad", "dc", bridges=["ac"]) if bridged else site_of("ab", "bc", "ad", "dc", "ac")
    )
    ways = [
        [("a", 0), ("b", 40), ("c", 100)],
        [("a", 0), ("c", 100)],
        [("b", 0), ("c", 30)],
        [("a", 0), ("d", 20), ("c", 40)],
    ]
    seen = observe(
        site, [[(camera, at + start) for camera, at in way] for start in range(0, 900, 90) for way in ways]
    )
    summary = by_interval(seen, "abc").summary
    assert (summary.count, summary.median_s, summary.speed_kmh, summary.match_rate) == (
        count,
        100,
        36,
        count / 40,
    )


def test_a_link_bridges_only_the_road_that_it_follows():
    site = Site.model_validate(tomllib.loads(district_tables()))
    assert [bridged_cameras(site, link) for link in site.links] == [()] * 5 + [
        ("bridge",),
        ("market",),
        ("market",),
    ]
    triangle = site_of("ab", "bc", "ac")  # all of one length, so the way round is another road
    assert bridged_cameras(triangle, triangle.links[2]) == ()


@pytest.mark.parametrize("with_bridges", [True, False])
def test_corrected_shares_are_within_three_points_where_raw_ones_are_far_off(with_bridges):
    described, random = tomllib.loads(district_tables()), np.random.default_rng(0)
    site = Site.model_validate(described | {"links": described["links"][: None if with_bridges else 5]})
    journeys = list(takewhile(lambda one: one[0].time_s < 30_000, District(7, (1500, 2400)).journeys()))

    def doubted(link):
        missed = random.random() < (0.25 if link == ("bridge", "market") else 0.04)
        return missed and ("ambiguous" if random.random() < 0.4 else "unmatched")

    seen = observe(
        site, [[(p.camera, p.time_s) for p in one if p.reported] for one in journeys], doubted=doubted
    )
    table, truth = (
        origin_destination(seen, seen.span),
        Counter((one[0].camera, one[-1].camera) for one in journeys),
    )
    counts = [(flow, truth[flow.origin, flow.destination]) for flow in table.flows]
    assert max(abs(flow.share - count / len(journeys)) for flow, count in counts) > 0.15
    assert max(abs(flow.corrected_share - count / len(journeys)) for flow, count in counts) < 0.03
    assert table.detection_rate == pytest.approx(0.9, abs=0.035)


def test_vehicles_that_really_leave_and_join_are_not_sewn_together():
    ways = [[("a", 0), ("b", 40), ("c", 80)]] * 3 + [[("a", 0), ("b", 40)], [("b", 0), ("c", 40)]]
    seen = observe(
        site_of("ab", "bc"),
        [[(camera, at + 9 * n) for camera, at in way] for n in range(200) for way in ways],
    )
    flows = origin_destination(seen, seen.span).flows
    assert [flow.corrected_share for flow in flows] == pytest.approx([0.6, 0.2, 0.2], abs=0.03)
    assert all(flow.low <= flow.count <= flow.high for flow in flows)


def test_u_turns_and_unmatched_vehicles_are_counted():
    seen = observe(
        site_of("ab", "ba", "aa"), [[("a", 0), ("b", 40), ("a", 90)], [("a", 5), ("a", 30)], [("b", 9)]]
    )
    table = origin_destination(seen, seen.span)
    assert [(flow.origin, flow.u_turn, flow.count, flow.corrected) for flow in table.flows] == [
        ("a", True, 2, 2)
    ]
    assert ([one.unmatched.count for one in table.cameras], table.match_recall) == ([0, 1], None)


def span_of(start, end):
    return tuple(to_microseconds(datetime.fromisoformat(time)) for time in (start, end))


@pytest.mark.parametrize(
    ("start", "end", "hours"),
    [("2026-03-29T00:00Z", "2026-03-29T23:00Z", 23), ("2026-10-24T23:00Z", "2026-10-26T00:00Z", 25)],
)
def test_a_day_on_which_the_clocks_change_keeps_its_true_length(start, end, hours):
    day = span_of(start, end)
    assert intervals(day, 86_400, "Europe/London") == [day]
    assert [end - start for start, end in intervals(day, 3600, "Europe/London")] == [3600 * SECOND] * hours
    assert len(intervals(day, 21_600, "Europe/London")) == 4


@pytest.mark.parametrize(
    ("interval_s", "cause"), [(7 * 60, "divide a day"), (0, "10 s or more"), (10, "shorten")]
)
def test_an_unusable_interval_is_named(interval_s, cause):
    with pytest.raises(InputError, match=cause):
        intervals((0, 86_400 * SECOND), interval_s, "UTC")


def test_csv_tells_the_repeated_hour_apart_and_is_safe_in_a_spreadsheet():
    name, period = '=HYPERLINK("x")\n,é', span_of("2026-10-25T00:00Z", "2026-10-25T02:00Z")
    seen = observe(site_of((name, "b")), [[(name, period[0] / SECOND)]])
    content = tables.to_csv(
        tables.travel_time_rows([travel_times(seen, (name, "b"), period, intervals(period, 3600, "UTC"))]),
        "Europe/London",
    )
    rows = list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
    assert content.startswith(b"\xef\xbb\xbf")
    assert [row["start"] for row in rows] == ["2026-10-25 01:00:00+01:00", "2026-10-25 01:00:00+00:00"]
    assert (rows[0]["from"], rows[0]["median_s"], rows[0]["unknown"]) == (f"'{name}", "", "too_few_samples")


def test_a_long_jam_does_not_become_usual_and_the_state_does_not_flap():
    link, condition, states = site_of("ab").links[0], Condition(), []
    for median_s, matched in [(50, 20)] * 9 + [(150, 20)] * 240 + [(80, 20), (55, 20), (70, 20), (50, 2)]:
        condition = assess(link, condition, [median_s] * matched, 25)
        states.append(condition.state)
    assert states == ["normal"] * 9 + ["slow"] * 241 + ["normal", "normal", "not_matching"]

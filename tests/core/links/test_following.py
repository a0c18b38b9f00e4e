"""A link follows simulated traffic. Pair scores are drawn at random, so no pictures are needed."""

from typing import NamedTuple

import numpy as np
import pytest

from resight.appearance.cascade.model import load_model
from resight.appearance.scorer import LinkScorer
from resight.association.claims import Pair
from resight.association.link_version import LinkVersion
from resight.common.reports import Report
from resight.imaging.crops import encode_crop
from resight.links.history import WindowState
from resight.offline.replay import Replay
from resight.site import Link, Site

MODEL = load_model()
LINK_KEY = ("a", "b")
START_S = 1000
BLANK_CROP = encode_crop(np.zeros((32, 32, 3), np.uint8))


class Result(NamedTuple):
    windows: tuple[WindowState, ...]
    has_stopped: bool
    wrong_matches: int
    recall: float


class DrawnPairs:
    """A `PairSource` with no pictures. Every crop is the same blank one, from which no cue learns."""

    def __init__(self, pairs):
        self._pairs = pairs

    def pairs_of(self, link, version, later, candidates):
        return [self._pairs[earlier.id, later.id] for earlier in candidates]

    def best_crop(self, report):
        return BLANK_CROP


def vehicle_of(report_id):
    return report_id[1:]


def draw_reports(random, typical_s, is_shared, vehicles, gap_s):
    """A fifth of the vehicles pass only camera a, and a fifth only camera b."""
    reports = []
    for number, time_s in enumerate(START_S + np.cumsum(random.exponential(gap_s, vehicles))):
        route = random.random()
        travel_s = typical_s(time_s - START_S) * random.lognormal(0, 0.15)
        if route > 0.2:
            reports.append(Report(id=f"a{number}", camera="a", time_us=round(time_s * 1e6), crops=()))
        if route < 0.8:
            later_id = f"b{number}" if is_shared(time_s - START_S) else f"stranger{number}"
            reports.append(
                Report(id=later_id, camera="b", time_us=round((time_s + travel_s) * 1e6), crops=())
            )
    return reports


def draw_score(random, earlier, later, twin_share):
    is_twin = random.random() < twin_share
    if vehicle_of(earlier.id) == vehicle_of(later.id):
        return random.normal(12, 3)
    return random.normal(5, 2) if is_twin else random.normal(-7, 1)


def draw_pairs(random, link, reports, twin_share):
    """Return every pair within the link's bound, by the ids of its reports."""
    shortest_us, longest_us = link.bound_us
    earlier_reports = [report for report in reports if report.camera == "a"]
    later_reports = [report for report in reports if report.camera == "b"]
    pairs = {}
    for later in later_reports:
        for earlier in earlier_reports:
            if shortest_us <= later.time_us - earlier.time_us <= longest_us:
                pairs[earlier.id, later.id] = Pair(
                    earlier=earlier.id,
                    later=later.id,
                    link=LINK_KEY,
                    earlier_time_us=earlier.time_us,
                    later_time_us=later.time_us,
                    cascade=draw_score(random, earlier, later, twin_share),
                    cohort_score=MODEL.cohort_prior[0],
                )
    return pairs


def follow(typical_s, is_shared=lambda _: True, vehicles=400, gap_s=5, twin_share=3e-4, **link_settings):
    """Run a link over simulated traffic.

    `typical_s` gives the typical travel time, and `is_shared` whether the cameras see the same vehicles. Both
    take the seconds since the start. `twin_share` of the pairs of different vehicles look much alike.
    """
    random = np.random.default_rng(0)
    link = Link.model_validate({"from": "a", "to": "b", **link_settings})
    reports = draw_reports(random, typical_s, is_shared, vehicles, gap_s)
    pairs = draw_pairs(random, link, reports, twin_share)

    site = Site.model_validate({"cameras": [{"id": camera} for camera in LINK_KEY], "links": [link]})
    replay = Replay(
        site, {LINK_KEY: LinkVersion(LinkScorer(MODEL), link.bound_s)}, reports, DrawnPairs(pairs)
    )
    decisions = replay.decisions()
    matches = {id: decision.matched_report for id, decision in decisions.items() if decision.matched_report}
    right_matches = sum(vehicle_of(later) == vehicle_of(earlier) for later, earlier in matches.items())
    ids = {report.id for report in reports}
    true_trips = sum(id.startswith("b") and f"a{vehicle_of(id)}" in ids for id in ids)
    return Result(
        windows=replay.histories[LINK_KEY].timings,
        has_stopped=replay.histories[LINK_KEY].has_stopped,
        wrong_matches=len(matches) - right_matches,
        recall=right_matches / max(true_trips, 1),
    )


@pytest.mark.parametrize("typical_s", [2, 42, 350])
def test_a_link_finds_its_window_and_goes_back_over_its_first_reports(typical_s):
    result = follow(lambda _: typical_s, vehicles=250)
    assert result.windows[0].from_us == 0
    assert {window.state for window in result.windows} == {"ready"}
    assert result.windows[-1].usual_s == pytest.approx((0.78 * typical_s, 1.28 * typical_s), rel=0.25)
    assert result.windows[-1].window_s[1] < 4.5 * typical_s + 2
    assert result.wrong_matches <= 1
    assert result.recall > 0.97


@pytest.mark.parametrize(("ramp_s", "factor"), [(1, 3), (240, 3), (1, 7), (240, 7)])
@pytest.mark.slow
def test_a_jam_is_followed_there_and_back(ramp_s, factor):
    jammed_s = 50 * factor
    times_s = [900, 900 + ramp_s, 1900, 1900 + 2 * ramp_s]
    travel_times_s = [50, jammed_s, jammed_s, 50]
    result = follow(lambda time_s: np.interp(time_s, times_s, travel_times_s), vehicles=900)
    assert result.wrong_matches <= 3
    assert result.recall > 0.95
    assert result.windows[0].window_s[1] < 250
    assert any(window.usual_s and window.usual_s[1] > jammed_s for window in result.windows)
    assert result.windows[-1].state == "ready"
    assert result.windows[-1].usual_s[1] < 90


def test_a_jam_in_one_lane_is_not_hidden():
    def typical_s(time_s):
        in_slow_lane = round(time_s * 1000) % 4 == 0
        return 150 if time_s > 600 and in_slow_lane else 50

    assert follow(typical_s).recall > 0.96


def test_unrelated_traffic_with_many_twins_is_never_ready_and_never_matched():
    result = follow(lambda _: 42, is_shared=lambda _: False, gap_s=12, twin_share=0.02)
    assert {window.state for window in result.windows} == {"learning"}
    assert result.wrong_matches == 0


def test_an_empty_road_with_one_vehicle_at_a_time_is_learned_too():
    result = follow(lambda _: 42, vehicles=40, gap_s=1500)
    assert result.windows[-1].state == "ready"
    assert result.recall > 0.9


@pytest.mark.parametrize("settings", [{}, {"travel_time_s": (20, 600)}, {"travel_time_s": (20, 80)}])
def test_cameras_that_share_no_traffic_are_never_ready(settings):
    result = follow(lambda _: 42, is_shared=lambda _: False, **settings)
    assert {window.state for window in result.windows} == {"learning"}
    if "travel_time_s" in settings:
        assert result.has_stopped
    else:
        assert not any(window.trusted for window in result.windows)
    later_reports = 320
    assert result.wrong_matches < 0.01 * later_reports


def test_a_link_that_loses_its_traffic_is_degraded_until_that_is_back():
    result = follow(lambda _: 42, is_shared=lambda time_s: not 500 < time_s < 1300)
    assert result.windows[0].state == "ready"
    assert result.windows[-1].state == "ready"
    assert result.recall > 0.93


def test_a_given_window_is_never_changed():
    result = follow(lambda time_s: 42 if time_s < 1000 else 126, travel_time_s=(20, 80))
    assert {window.window_s for window in result.windows} == {(20, 80)}
    assert result.windows[-1].state == "degraded"
    assert 0.35 < result.recall < 0.65

import numpy as np
import pytest

from resight.appearance.cascade.model import load_model
from resight.appearance.scorer import LinkScorer
from resight.association.claims import Pair
from resight.association.link_version import LinkVersion
from resight.common.reports import Report
from resight.links.history import KEPT_MODELS, History, ModelUse
from resight.links.sample import BestCandidate, take_sample
from resight.offline.replay import Replay
from resight.site import Link, Site

MODEL, ENDS = load_model(), ("a", "b")


def link(**settings):
    return Link.model_validate({"from": "a", "to": "b", **settings})


def followed(settings, typical_s, seed=0, shares=lambda time_s: True, vehicles=400, gap_s=5, twins=3e-4):
    """Scores are drawn, and a few strangers look much like the vehicle."""
    random, reports, ends = np.random.default_rng(seed), [], link(**settings)
    for number, time_s in enumerate(1000 + np.cumsum(random.exponential(gap_s, vehicles))):
        route, travel_s = random.random(), typical_s(time_s - 1000) * random.lognormal(0, 0.15)
        reports += [Report(f"a{number}", "a", round(time_s * 1e6), ())] * (route > 0.2)
        later = f"b{number}" if shares(time_s - 1000) else f"stranger{number}"
        reports += [Report(later, "b", round((time_s + travel_s) * 1e6), ())] * (route < 0.8)
    pairs, shortest_us, longest_us = [], *ends.bound_us
    for last in (one for one in reports if one.camera == "b"):
        for first in reports:
            if first.camera == "a" and shortest_us <= last.time_us - first.time_us <= longest_us:
                same, twin = first.id[1:] == last.id[1:], random.random() < twins
                score = (
                    random.normal(12, 3) if same else random.normal(5, 2) if twin else random.normal(-7, 1)
                )
                pairs.append(
                    Pair(first.id, last.id, ENDS, first.time_us, last.time_us, score, MODEL.cohort_prior[0])
                )
    by_ids = {(pair.earlier, pair.later): pair for pair in pairs}

    def pairs_of(link, later, candidates):
        return [by_ids[earlier.id, later.id] for earlier in candidates]

    site = Site.model_validate({"cameras": [{"id": camera} for camera in ENDS], "links": [ends]})
    replay = Replay(site, {ENDS: LinkVersion(LinkScorer(MODEL), ends.bound_s)}, reports, pairs_of)
    matches = {id: one.matched_report for id, one in replay.decisions().items() if one.matched_report}
    ids = {one.id for one in reports}
    right = sum(id[1:] == earlier[1:] for id, earlier in matches.items())
    due = sum(id[0] == "b" and f"a{id[1:]}" in ids for id in ids)
    return replay.histories[ENDS].timings, len(matches) - right, right / max(due, 1)


@pytest.mark.parametrize("typical_s", [2, 42, 350])
def test_a_link_finds_its_window_and_goes_back_over_its_first_reports(typical_s):
    timings, wrong, recall = followed({}, lambda _: typical_s, vehicles=250)
    assert (timings[0].from_us, {one.state for one in timings}) == (0, {"ready"})
    assert timings[-1].usual_s == pytest.approx((0.78 * typical_s, 1.28 * typical_s), rel=0.25)
    assert timings[-1].window_s[1] < 4.5 * typical_s + 2
    assert (wrong <= 1, recall > 0.97) == (True, True)


@pytest.mark.parametrize(("ramp_s", "factor"), [(1, 3), (240, 3), (1, 7), (240, 7)])
def test_a_jam_is_followed_there_and_back(ramp_s, factor):
    course = [900, 900 + ramp_s, 1900, 1900 + 2 * ramp_s], [50, 50 * factor, 50 * factor, 50]
    timings, wrong, recall = followed({}, lambda time_s: np.interp(time_s, *course), vehicles=900)
    assert (wrong <= 3, recall > 0.95) == (True, True)
    assert timings[0].window_s[1] < 250
    assert any(one.usual_s and one.usual_s[1] > 50 * factor for one in timings)
    assert (timings[-1].state, timings[-1].usual_s[1] < 90) == ("ready", True)


def test_a_jam_in_one_lane_is_not_hidden():
    _, _, recall = followed({}, lambda time_s: 150 if time_s > 600 and round(time_s * 1000) % 4 == 0 else 50)
    assert recall > 0.96


def test_strangers_with_many_twins_are_never_ready_and_never_matched():
    timings, wrong, _ = followed({}, lambda _: 42, shares=lambda _: False, gap_s=12, twins=0.02)
    assert ({one.state for one in timings}, wrong) == ({"learning"}, 0)


def test_a_trip_that_a_person_confirmed_beyond_the_bound_is_not_learned_from():
    arrivals = [(n * 10**7, BestCandidate("a", f"a{n}", 130 if n % 2 else 40, True)) for n in range(20, 40)]
    sample = take_sample(link(max_travel_time_s=100), True, arrivals, [n * 10**7 for n in range(40)])
    assert sample.travel_s.tolist() == [40] * 10


def test_an_empty_road_with_one_vehicle_at_a_time_is_learned_too():
    timings, _, recall = followed({}, lambda _: 42, vehicles=40, gap_s=1500)
    assert (timings[-1].state, recall > 0.9) == ("ready", True)


@pytest.mark.parametrize("settings", [{}, {"travel_time_s": (20, 600)}, {"travel_time_s": (20, 80)}])
def test_cameras_that_share_no_traffic_are_never_ready(settings):
    timings, wrong, _ = followed(settings, lambda _: 42, shares=lambda _: False)
    assert {(one.state, one.trusted) for one in timings} == {("learning", False)}
    assert wrong < 0.01 * 320


def test_a_link_that_loses_its_traffic_is_degraded_until_that_is_back():
    timings, _, recall = followed({}, lambda _: 42, shares=lambda time_s: not 500 < time_s < 1300)
    states = [one.state for one in timings]
    assert (states[0], states[-1], recall > 0.93) == ("ready", "ready", True)


def test_a_given_window_is_never_changed():
    timings, _, recall = followed({"travel_time_s": (20, 80)}, lambda time_s: 42 if time_s < 1000 else 126)
    assert {one.window_s for one in timings} == {(20, 80)}
    assert (timings[-1].state, 0.35 < recall < 0.65) == ("degraded", True)


def test_a_changed_site_file_keeps_what_was_learned_unless_it_says_otherwise():
    learned = History.first(link(), "default").with_model(ModelUse(from_us=5, model="own", origin="learned"))
    assert learned.with_settings(link(length_m=9), "default", 9) == learned
    assert learned.with_settings(link(), "newer default", 9).models[-1].model == "own"
    assert learned.with_settings(link(model="file.npz"), "file", 9).models[-1].model == "file"
    assert learned.with_settings(link(min_probability=0.9), "default", 9).timings[-1].min_probability == 0.9
    given = learned.with_settings(link(travel_time_s=(20, 80)), "default", 9)
    assert [(one.from_us, one.window_s) for one in given.timings] == [
        (0, (0, 600)),
        (5, (0, 600)),
        (9, (20, 80)),
    ]
    assert given.models == learned.models


def test_old_versions_are_forgotten_but_not_the_last_models():
    history = History.first(link(), "0")
    for number in range(1, 50):
        history = history.with_timing(history.timings[0].model_copy(update={"from_us": number}))
        history = history.with_model(ModelUse(from_us=number, model=str(number), origin="learned"))
    assert [one.from_us for one in history.since(48).timings] == [48, 49]
    assert (len(history.since(48).models), len(history.since(10).models)) == (KEPT_MODELS, 40)

from dataclasses import replace

import pytest

from resight.appearance.scorer import LinkScorer
from resight.learning.self_training.pseudo_labels import as_vehicles, confident_matches, same_pairs
from resight.learning.self_training.score_cache import ScoreCache
from resight.learning.self_training.unlabelled_traffic import CandidatePair
from resight.learning.self_training.validation import held_out_trials, judge
from resight.learning.supervised.train import train_under
from tests.support.samples import report, traffic


@pytest.fixture(scope="module")
def link(as_traffic):
    return as_traffic(traffic(110))


def vehicle(sighting):
    return sighting.report.id.split("-")[1]


def test_a_model_trained_on_wrong_pairs_loses(link, model):
    wrong = [
        CandidatePair(earlier, later)
        for earlier, later in zip(link.earlier[:32], link.later[50:], strict=False)
    ]
    misled = train_under(model.change, as_vehicles(wrong))
    trials = held_out_trials(link, [])
    assert not judge(trials, LinkScorer(model), LinkScorer(misled)).new_is_better
    assert judge(trials, LinkScorer(misled), LinkScorer(model)).new_is_better


def test_being_surer_of_everything_gains_nothing(link, model):
    surer = replace(model, cohort_weights=3 * model.cohort_weights + (10, 0, 0, 0, 0, 0))
    found = judge(held_out_trials(link, []), LinkScorer(model), LinkScorer(surer))
    assert found.new == found.current > 0.5
    assert not found.new_is_better


def test_nothing_is_found_where_no_traffic_is_shared(as_traffic, model):
    reports = [report(n, "north", 4 * n) for n in range(70)]
    reports += [report(n + 70, "south", 4 * n + 40) for n in range(70)]
    assert judge(held_out_trials(as_traffic(reports), []), LinkScorer(model), LinkScorer(model)).new < 0.15


def test_resent_crops_are_neither_learned_and_judged_nor_their_own_decoys(as_traffic, model):
    reports = [
        replace(one, id=f"{one.id}-{turn}", time_us=one.time_us + turn * 600_000_000)
        for turn in range(3)
        for one in traffic(48)
    ]
    link = as_traffic(reports)
    pairs = same_pairs(link, confident_matches(link, ScoreCache(LinkScorer(model)), 9000))
    trials = held_out_trials(link, pairs)
    learned, judged = (
        [vehicle(trip.earlier) for trip in pairs],
        [vehicle(t.window[0].earlier) for t in trials],
    )
    assert min(len(learned), len(judged)) >= 8
    assert len({*learned, *judged}) == len(learned) + len(judged)
    assert all(vehicle(trip.earlier) != vehicle(trip.later) for trial in trials for trip in trial.impostors)


def test_a_review_is_either_learned_from_or_judged_by(link):
    partners = {vehicle(later): later for later in link.later}
    confirmed = [
        CandidatePair(one, partners[vehicle(one)]) for one in link.earlier if vehicle(one) in partners
    ]
    reviewed = replace(link, earlier=[], confirmed=confirmed)
    pairs = same_pairs(reviewed, [])
    judged = [trip for trial in held_out_trials(reviewed, pairs) for trip in trial.window]
    assert len(pairs) > len(judged) > 10
    assert {*pairs, *judged} == set(confirmed)
    assert not set(pairs) & set(judged)

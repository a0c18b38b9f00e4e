from dataclasses import replace

import pytest

from resight.appearance.scorer import LinkScorer
from resight.learning.self_training.pseudo_labels import as_vehicles, confident_matches, same_pairs
from resight.learning.self_training.score_cache import ScoreCache
from resight.learning.self_training.train import PAIR_BUDGET
from resight.learning.self_training.unlabelled_traffic import CandidatePair
from resight.learning.self_training.validation import compare_models, held_out_trials
from resight.learning.supervised.train import train_with_transfer
from tests.support.samples import report, traffic


@pytest.fixture(scope="module")
def link_traffic(as_traffic):
    return as_traffic(traffic(110))


def vehicle_of(unlabelled):
    return unlabelled.report.id.split("-")[1]


def test_a_model_trained_on_wrong_pairs_loses(link_traffic, model):
    wrong_pairs = list(map(CandidatePair, link_traffic.earlier[:32], link_traffic.later[50:]))
    misled = LinkScorer(train_with_transfer(model.change, as_vehicles(wrong_pairs)))
    trials = held_out_trials(link_traffic, trained_on=[])
    assert not compare_models(trials, current=LinkScorer(model), new=misled).new_is_better
    assert compare_models(trials, current=misled, new=LinkScorer(model)).new_is_better


def test_being_surer_of_everything_gains_nothing(link_traffic, model):
    surer = replace(model, cohort_weights=3 * model.cohort_weights + (10, 0, 0, 0, 0, 0))
    trials = held_out_trials(link_traffic, trained_on=[])
    comparison = compare_models(trials, current=LinkScorer(model), new=LinkScorer(surer))
    assert comparison.new == comparison.current > 0.5
    assert not comparison.new_is_better


def test_nothing_is_found_where_no_traffic_is_shared(as_traffic, model):
    reports = [report(vehicle, "north", 4 * vehicle) for vehicle in range(70)]
    reports += [report(vehicle + 70, "south", 4 * vehicle + 40) for vehicle in range(70)]
    trials = held_out_trials(as_traffic(reports), trained_on=[])
    assert compare_models(trials, LinkScorer(model), LinkScorer(model)).new < 0.15


def test_a_resent_crop_is_used_once_and_is_never_its_own_impostor(as_traffic, model):
    reports = []
    for repeat in range(3):
        for original in traffic(48):
            time_us = original.time_us + repeat * 600_000_000
            reports.append(replace(original, id=f"{original.id}-{repeat}", time_us=time_us))
    resent = as_traffic(reports)

    pairs = same_pairs(resent, confident_matches(resent, ScoreCache(LinkScorer(model)), PAIR_BUDGET))
    trials = held_out_trials(resent, trained_on=pairs)

    trained_on = [vehicle_of(pair.earlier) for pair in pairs]
    judged_on = [vehicle_of(trial.window[0].earlier) for trial in trials]
    assert len(trained_on) >= 8
    assert len(judged_on) >= 8
    assert len({*trained_on, *judged_on}) == len(trained_on) + len(judged_on)
    for trial in trials:
        assert all(vehicle_of(pair.earlier) != vehicle_of(pair.later) for pair in trial.impostors)


def test_a_review_is_either_trained_on_or_judged_on(link_traffic):
    later_by_vehicle = {vehicle_of(later): later for later in link_traffic.later}
    confirmed = [
        CandidatePair(earlier, later_by_vehicle[vehicle_of(earlier)])
        for earlier in link_traffic.earlier
        if vehicle_of(earlier) in later_by_vehicle
    ]
    reviewed = replace(link_traffic, earlier=[], confirmed=confirmed)

    trained_on = same_pairs(reviewed, matches=[])
    judged_on = [pair for trial in held_out_trials(reviewed, trained_on) for pair in trial.window]

    assert len(trained_on) > len(judged_on) > 10
    assert {*trained_on, *judged_on} == set(confirmed)
    assert not set(trained_on) & set(judged_on)

from dataclasses import replace

import pytest

from resight.appearance.scorer import LinkScorer
from resight.learning.self_training.adaptation import adapt
from resight.learning.self_training.pseudo_labels import as_vehicles, confident_matches, same_pairs
from resight.learning.self_training.train import PAIR_BUDGET
from resight.learning.self_training.unlabelled_traffic import CandidatePair
from resight.learning.self_training.validation import SOONEST_RETURN_S, compare_models, held_out_trials
from resight.learning.supervised.train import train_with_transfer
from tests.support.samples import report, traffic


@pytest.fixture(scope="module")
def link_traffic(as_traffic):
    return as_traffic(traffic(110))


@pytest.fixture(scope="module")
def default_link(link_traffic, model):
    return adapt(LinkScorer(model), link_traffic, PAIR_BUDGET)


def vehicle_of(unlabelled):
    return unlabelled.report.id.split("-")[1]


def test_a_model_trained_on_wrong_pairs_loses(link_traffic, default_link, model):
    wrong_pairs = list(map(CandidatePair, link_traffic.earlier[:32], link_traffic.later[50:]))
    misled_model = train_with_transfer(model.change, as_vehicles(wrong_pairs))
    misled = adapt(LinkScorer(misled_model), link_traffic, PAIR_BUDGET)
    trials = held_out_trials(link_traffic, trained_on=[])
    assert not compare_models(trials, current=default_link, new=misled).new_is_better


def test_a_model_is_judged_beside_the_cues_that_make_up_for_it(link_traffic, default_link, model):
    blind_model = replace(model, cohort_weights=0 * model.cohort_weights)
    blind = adapt(LinkScorer(blind_model), link_traffic, PAIR_BUDGET)
    trials = held_out_trials(link_traffic, trained_on=[])
    assert compare_models(trials, current=blind, new=default_link).current > 0.3


def test_being_surer_of_everything_gains_nothing_and_is_overconfidence(link_traffic, default_link):
    scorer = default_link.version.scorer
    weights = scorer.weights.model_copy(update={"offset": scorer.weights.offset + 12})
    surer = default_link._replace(version=replace(default_link.version, scorer=scorer.with_weights(weights)))
    trials = held_out_trials(link_traffic, trained_on=[])

    comparison = compare_models(trials, current=default_link, new=surer)
    assert comparison.current > 0.5
    assert not comparison.new_is_better
    assert comparison.overconfidence.found > 2 * comparison.overconfidence.allowed
    assert compare_models(trials, current=surer, new=default_link).overconfidence is None


def test_a_vehicle_that_may_have_come_round_again_is_no_impostor(as_traffic):
    first_trips = traffic(60)
    hour_us = 3_600_000_000
    others = [report(vehicle + 60, "south", 4 * vehicle) for vehicle in range(60)]
    an_hour_later = [replace(other, time_us=other.time_us + hour_us) for other in others]
    trials = held_out_trials(as_traffic(first_trips + an_hour_later), trained_on=[])
    assert max(abs(pair.travel_time_s) for trial in trials for pair in trial.impostors) < SOONEST_RETURN_S


def test_nothing_is_found_where_no_traffic_is_shared(as_traffic, model):
    reports = [report(vehicle, "north", 4 * vehicle) for vehicle in range(70)]
    reports += [report(vehicle + 70, "south", 4 * vehicle + 40) for vehicle in range(70)]
    unrelated = as_traffic(reports)
    link = adapt(LinkScorer(model), unrelated, PAIR_BUDGET)
    assert compare_models(held_out_trials(unrelated, trained_on=[]), link, link).new < 0.15


def test_a_resent_crop_is_used_once_and_is_never_its_own_impostor(as_traffic, model):
    reports = []
    for repeat in range(3):
        for original in traffic(48):
            time_us = original.time_us + repeat * 600_000_000
            reports.append(replace(original, id=f"{original.id}-{repeat}", time_us=time_us))
    resent = as_traffic(reports)

    link = adapt(LinkScorer(model), resent, PAIR_BUDGET)
    pairs = same_pairs(resent, confident_matches(resent, link, PAIR_BUDGET))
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

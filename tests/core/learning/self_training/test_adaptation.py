from dataclasses import replace

import numpy as np

from resight.appearance.scorer import LinkScorer
from resight.learning.self_training import bootstrap
from resight.learning.self_training.adaptation import adapt, adapt_to_find_pairs
from resight.learning.self_training.pseudo_labels import as_vehicles, confident_matches
from resight.learning.self_training.train import PAIR_BUDGET
from tests.support.samples import report, traffic


def is_true(pair):
    return pair.earlier.report.id.removeprefix("north") == pair.later.report.id.removeprefix("south")


def test_the_bands_find_pairs_that_the_cascade_rejects(as_traffic, model):
    link_traffic = as_traffic(traffic(70))
    rejecting = LinkScorer(replace(model, cohort_weights=np.array([-50.0, 0, 0, 0, 0, 0])))
    link = adapt_to_find_pairs(rejecting, link_traffic, PAIR_BUDGET)
    matches = confident_matches(link_traffic, link, PAIR_BUDGET)
    assert len(matches) >= 20
    assert np.mean([is_true(match) for match in matches]) > 0.9


def test_the_bands_make_up_no_traffic(as_traffic, model):
    reports = [report(vehicle, "north", 4 * vehicle) for vehicle in range(70)]
    reports += [report(vehicle + 70, "south", 4 * vehicle + 40) for vehicle in range(70)]
    unrelated = as_traffic(reports)
    link = adapt_to_find_pairs(LinkScorer(model), unrelated, PAIR_BUDGET)
    assert len(confident_matches(unrelated, link, PAIR_BUDGET)) < bootstrap.MIN_KNOWN_PAIRS


def test_a_warp_that_has_drifted_is_not_chosen(as_traffic, model, monkeypatch):
    link_traffic = as_traffic(traffic(50))
    link = adapt(LinkScorer(model), link_traffic, PAIR_BUDGET)
    vehicles = as_vehicles(confident_matches(link_traffic, link, PAIR_BUDGET))
    zoomed_in = replace(model.change, warp=0.4 * model.change.warp)
    monkeypatch.setattr(bootstrap, "refine_transfer", lambda *arguments: zoomed_in)
    chosen = bootstrap.choose_transfer(vehicles, link.cache.scorer, link_traffic)
    assert np.array_equal(chosen.warp, model.change.warp)

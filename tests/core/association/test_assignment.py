import math

import numpy as np
import pytest

from resight.appearance.cascade.model import load_model
from resight.appearance.scorer import LinkScorer
from resight.appearance.weights import WITHOUT_TRAFFIC
from resight.association.assignment import assign
from resight.association.claims import SHORTLIST, Claim, Pair
from resight.association.link_version import LinkVersion
from resight.association.revision import decide

MODEL = load_model()
LINK = ("a", "b")
WINDOW_S = (20, 600)


def decide_report(*candidates, usual_s=None, weights=WITHOUT_TRAFFIC):
    """Decide one report. Each candidate is a score and a travel time, and their ids are a0, a1 and so on."""
    pairs = [
        Pair(
            earlier=f"a{number}",
            later="b",
            link=LINK,
            earlier_time_us=-round(travel_time_s * 1e6),
            later_time_us=0,
            cascade=score,
            cohort_score=MODEL.cohort_prior[0],
        )
        for number, (score, travel_time_s) in enumerate(candidates)
    ]
    return decide(pairs, {LINK: LinkVersion(LinkScorer(MODEL, weights=weights), WINDOW_S, usual_s)})["b"]


def claim(earlier, later, log_odds, **fields):
    """The first letter of a report's id is its camera."""
    link = (earlier[0], later[0])
    return Claim(earlier=earlier, later=later, link=link, travel_time_s=30, log_odds=log_odds, **fields)


def outcomes(*claims):
    return {later: decision.matched_report or decision.status for later, decision in assign(claims).items()}


def probability_of_none(decision):
    return 1 - sum(candidate.probability for candidate in decision.candidates)


def test_a_lone_claims_probability_is_its_odds_against_none():
    assert assign([claim("a1", "b1", math.log(9))])["b1"].probability == 0.9


def test_the_first_ranked_candidate_can_lose_to_none_of_these():
    assert outcomes(claim("a1", "b1", -1.5), claim("a2", "b1", -2.5)) == {"b1": "unmatched"}


def test_two_look_alikes_are_ambiguous_and_both_are_shown():
    decisions = assign([claim(earlier, later, 12) for earlier in ("a1", "a2") for later in ("b1", "b2")])
    assert [decision.status for decision in decisions.values()] == ["ambiguous"] * 2
    probabilities = {candidate.report: candidate.probability for candidate in decisions["b1"].candidates}
    assert probabilities == pytest.approx({"a1": 0.5, "a2": 0.5})


def test_a_better_claim_takes_the_candidate():
    assert outcomes(claim("a1", "b1", 5), claim("a1", "b2", 11)) == {"b1": "unmatched", "b2": "a1"}


def test_a_report_takes_its_second_best_candidate_if_another_surely_has_the_best():
    claims = [claim("a1", "b1", 8), claim("a2", "b1", 7), claim("a1", "b2", 15)]
    assert outcomes(*claims) == {"b1": "a2", "b2": "a1"}


def test_a_report_has_one_successor_over_all_links():
    assert outcomes(claim("a1", "b1", 12), claim("a1", "c1", 6)) == {"b1": "a1", "c1": "unmatched"}


def test_a_bridge_spans_a_miss_but_loses_to_the_whole_chain():
    bridge = claim("a1", "c1", 15)
    assert outcomes(bridge) == {"c1": "a1"}
    assert outcomes(bridge, claim("a1", "b1", 6), claim("b1", "c1", 6)) == {"b1": "a1", "c1": "b1"}


def test_a_late_report_takes_what_is_free_and_displaces_nothing():
    late_claims = [
        claim("a1", "b2", 15, late=True),
        claim("a2", "b2", 6, late=True),
        claim("a3", "b1", 15, late=True),
    ]
    assert outcomes(claim("a1", "b1", 4), *late_claims) == {"b1": "a1", "b2": "a2"}


def test_a_late_look_alike_leaves_an_ambiguous_report_ambiguous():
    decision = assign([claim("a1", "b1", 8), claim("a2", "b1", 8), claim("a3", "b1", 8, late=True)])["b1"]
    assert decision.status == "ambiguous"
    assert len(decision.candidates) == 3


@pytest.mark.parametrize(("min_probability", "status"), [(0.7, "matched"), (0.9, "ambiguous")])
def test_a_link_trades_recall_for_precision(min_probability, status):
    claims = [claim("a1", "b1", math.log(4), min_probability=min_probability)]
    assert assign(claims)["b1"].status == status


def test_look_alikes_beyond_the_shortlist_are_counted_and_lower_the_probability():
    all_listed = decide_report((12, 40), *[(10, 40)] * (SHORTLIST - 1))
    crowded = decide_report((12, 40), *[(10, 40)] * 39)
    assert all_listed.candidates_left_out == 0
    assert crowded.candidates_left_out == 40 - SHORTLIST
    assert crowded.probability < all_listed.probability / 2


def test_the_best_of_many_look_alikes_may_be_just_another():
    in_full = WITHOUT_TRAFFIC.model_copy(update={"look_alikes": 1})
    alone = decide_report((9, 40), *[(-3, 40)] * 4, weights=in_full)
    among_look_alikes = decide_report((9, 40), *[(8, 40)] * 4, weights=in_full)
    assert probability_of_none(alone) < 0.01
    assert probability_of_none(among_look_alikes) > 0.05

    # A new link marks look-alikes down only in part.
    on_a_new_link = decide_report((9, 40), *[(8, 40)] * 4)
    assert probability_of_none(on_a_new_link) > 5 * probability_of_none(alone)


def test_the_travel_time_prior_averages_one_over_the_window():
    version = LinkVersion(LinkScorer(MODEL), WINDOW_S, usual_s=(35, 60))
    priors = [math.exp(version.log_prior(travel_time_s)) for travel_time_s in np.arange(*WINDOW_S, 0.5)]
    assert np.mean(priors) == pytest.approx(1, abs=0.01)


def test_the_usual_travel_time_tells_look_alikes_apart():
    assert decide_report((9, 300), (9, 45)).status == "ambiguous"
    assert decide_report((9, 300), (9, 45), usual_s=(35, 60)).matched_report == "a1"


def test_a_jam_that_triples_the_travel_time_is_still_matched():
    assert decide_report((9, 135), (-2, 45), usual_s=(35, 60)).matched_report == "a0"

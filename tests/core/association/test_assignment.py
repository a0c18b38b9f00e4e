import math

import numpy as np
import pytest

from resight.appearance.cascade.model import load_model
from resight.appearance.scorer import LinkScorer
from resight.association import assignment
from resight.association.claims import SHORTLIST, Claim, Pair
from resight.association.link_version import LinkVersion
from resight.association.revision import decide

MODEL, LINK = load_model(), ("a", "b")


def assign(claims, **settings):
    return assignment.assign(claim._replace(**settings) for claim in claims)


def decided(*scores_and_travel_times_s, **settings):
    pairs = [
        Pair(f"a{n}", "b", LINK, -round(travel_s * 1e6), 0, score, MODEL.cohort_prior[0])
        for n, (score, travel_s) in enumerate(scores_and_travel_times_s)
    ]
    return decide(pairs, {LINK: LinkVersion(LinkScorer(MODEL), (20, 600), **settings)})["b"]


def claim(earlier, later, log_odds, late=False):
    return Claim(earlier, later, (earlier[0], later[0]), 30, log_odds, late)


def outcome(*claims):
    return {later: decision.matched_report or decision.status for later, decision in assign(claims).items()}


def test_a_lone_claims_probability_is_its_odds_against_none():
    assert assign([claim("a1", "b1", math.log(9))])["b1"].probability == 0.9


def test_the_first_ranked_candidate_can_lose_to_none_of_these():
    assert outcome(claim("a1", "b1", -1.5), claim("a2", "b1", -2.5)) == {"b1": "unmatched"}


def test_two_look_alikes_are_ambiguous_and_both_are_shown():
    decisions = assign([claim(earlier, later, 12) for earlier in ("a1", "a2") for later in ("b1", "b2")])
    assert [decision.status for decision in decisions.values()] == ["ambiguous"] * 2
    assert {c.report: c.probability for c in decisions["b1"].candidates} == pytest.approx(
        {"a1": 0.5, "a2": 0.5}
    )


def test_a_better_claim_takes_the_candidate():
    assert outcome(claim("a1", "b1", 5), claim("a1", "b2", 11)) == {"b1": "unmatched", "b2": "a1"}


def test_a_candidate_that_is_surely_anothers_leaves_the_second_best():
    assert outcome(claim("a1", "b1", 8), claim("a2", "b1", 7), claim("a1", "b2", 15)) == {
        "b1": "a2",
        "b2": "a1",
    }


def test_a_report_has_one_successor_over_all_links():
    assert outcome(claim("a1", "b1", 12), claim("a1", "c1", 6)) == {"b1": "a1", "c1": "unmatched"}


def test_a_bridge_spans_a_miss_but_loses_to_the_whole_chain():
    assert outcome(claim("a1", "c1", 15)) == {"c1": "a1"}
    assert outcome(claim("a1", "c1", 15), claim("a1", "b1", 6), claim("b1", "c1", 6)) == {
        "b1": "a1",
        "c1": "b1",
    }


def test_a_late_report_takes_what_is_free_and_displaces_nothing():
    late = claim("a1", "b2", 15, late=True), claim("a2", "b2", 6, late=True), claim("a3", "b1", 15, late=True)
    assert outcome(claim("a1", "b1", 4), *late) == {"b1": "a1", "b2": "a2"}


def test_a_late_look_alike_makes_no_ambiguous_report_sure():
    decision = assign([claim("a1", "b1", 8), claim("a2", "b1", 8), claim("a3", "b1", 8, late=True)])["b1"]
    assert (decision.status, len(decision.candidates)) == ("ambiguous", 3)


def test_a_link_trades_recall_for_precision():
    claims = [claim("a1", "b1", math.log(4))]
    assert [assign(claims, min_probability=least)["b1"].status for least in (0.7, 0.9)] == [
        "matched",
        "ambiguous",
    ]


def test_a_crowd_beyond_the_shortlist_is_stated_and_lowers_the_probability():
    listed = decided((12, 40), *[(10, 40)] * (SHORTLIST - 1))
    crowded = decided((12, 40), *[(10, 40)] * 39)
    assert (listed.candidates_left_out, crowded.candidates_left_out) == (0, 40 - SHORTLIST)
    assert crowded.probability < listed.probability / 2


def test_the_best_of_many_look_alikes_may_be_just_another():
    alone, among_look_alikes = decided((9, 40), *[(-3, 40)] * 4), decided((9, 40), *[(8, 40)] * 4)
    none_of_these = [1 - sum(c.probability for c in one.candidates) for one in (alone, among_look_alikes)]
    assert none_of_these[0] < 0.01 < 0.05 < none_of_these[1]


def test_the_travel_time_prior_averages_one_over_the_window():
    rules = LinkVersion(LinkScorer(MODEL), (20, 600), (35, 60))
    assert np.mean([math.exp(rules.log_prior(s)) for s in np.arange(20, 600, 0.5)]) == pytest.approx(
        1, abs=0.01
    )


def test_the_usual_travel_time_tells_look_alikes_apart():
    assert decided((9, 300), (9, 45)).status == "ambiguous"
    assert decided((9, 300), (9, 45), usual_s=(35, 60)).matched_report == "a1"


def test_a_jam_that_triples_the_travel_time_is_still_matched():
    assert decided((9, 135), (-2, 45), usual_s=(35, 60)).matched_report == "a0"

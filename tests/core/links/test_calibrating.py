"""What a link learns from drawn pairs, whose true weights and shares are known."""

import math

import numpy as np
import pytest

from resight.appearance import cohort
from resight.appearance.cascade.model import load_model
from resight.appearance.cue import GlobalRatios
from resight.appearance.scorer import LinkScorer
from resight.association.claims import Pair
from resight.association.link_version import LinkVersion, Timeline
from resight.association.revision import decide
from resight.links.calibrating import next_calibration
from resight.links.learned import Calibration
from resight.links.pair_table import PairTable

MODEL = load_model()
LINK = ("a", "b")
WINDOW_S = (20, 80)
TIMELINE = Timeline([0], [LinkVersion(LinkScorer(MODEL), WINDOW_S)])


def draw_log_ratio(random, is_same, separation):
    """A true log likelihood ratio, by a cue whose two normal distributions lie this far apart."""
    return separation * (random.normal(separation * is_same) - separation / 2)


def draw_pairs(share_at, cascade_is_blind=False, vehicles=800, platoon_s=0, seed=0):
    """Return the pairs of a link. Vehicle 7 is report "a7" at its first camera, and "b7" at its second."""
    random = np.random.default_rng(seed)
    departures_s = np.cumsum(random.exponential(2.5, vehicles))
    if platoon_s:
        departures_s -= departures_s % platoon_s * 0.6
    arrivals_s = departures_s + random.lognormal(math.log(42), 0.2, vehicles)
    shares = np.array([share_at(vehicle / vehicles) for vehicle in range(vehicles)])
    passes_both = random.random(vehicles) < shares / (2 - shares)
    passes_first = random.random(vehicles) < 0.5

    pairs = []
    travel_s = arrivals_s - departures_s[:, None]
    is_pair = (travel_s >= 20) & (travel_s <= 80)
    is_pair &= np.outer(passes_both | passes_first, passes_both | ~passes_first)
    for earlier, later in np.argwhere(is_pair).tolist():
        is_same = earlier == later
        pair = Pair(
            earlier=f"a{earlier}",
            later=f"b{later}",
            link=LINK,
            earlier_time_us=round(departures_s[earlier] * 1e6),
            later_time_us=round(arrivals_s[later] * 1e6),
            cascade=draw_log_ratio(random, is_same and not cascade_is_blind, 3.5),
            cohort_score=random.normal(*MODEL.cohort_prior),
            global_ratios=GlobalRatios(
                band_direction=draw_log_ratio(random, is_same, 3.5 if cascade_is_blind else 2)
            ),
        )
        pairs.append(pair)
    return pairs


def calibrate(pairs, current=None):
    now_us = max(pair.later_time_us for pair in pairs)
    return next_calibration(current or Calibration(), PairTable.of(pairs), TIMELINE, now_us, seen=1000)


@pytest.mark.parametrize("platoon_s", [0, 90])
@pytest.mark.parametrize("share", [0.15, 0.4, 0.8])
def test_the_share_and_the_usual_travel_times_are_found(share, platoon_s):
    calibration = calibrate(draw_pairs(lambda _: share, platoon_s=platoon_s))
    assert calibration.shared_traffic == "found"
    assert calibration.continuing_share == pytest.approx(share, abs=0.06)
    assert calibration.arriving_share == pytest.approx(share, abs=0.06)
    assert calibration.usual_s == pytest.approx((30, 58), rel=0.15)


def test_a_blind_cue_loses_its_weight_and_the_probabilities_stay_true():
    calibration = calibrate(draw_pairs(lambda _: 0.7, cascade_is_blind=True))
    assert calibration.weights.cascade < 0.15
    assert calibration.weights.band_direction == pytest.approx(1, abs=0.25)

    version = LinkVersion(
        scorer=LinkScorer(MODEL, weights=calibration.weights),
        window_s=WINDOW_S,
        usual_s=calibration.usual_s,
        continuing_odds=calibration.odds,
    )
    decisions = decide(draw_pairs(lambda _: 0.7, cascade_is_blind=True, seed=1), {LINK: version})
    best = {later: decision.candidates[0] for later, decision in decisions.items() if decision.candidates}
    share_right = np.mean([candidate.report[1:] == later[1:] for later, candidate in best.items()])
    assert np.mean([candidate.probability for candidate in best.values()]) == pytest.approx(
        share_right, abs=0.04
    )


@pytest.mark.parametrize("platoon_s", [0, 90])
def test_a_link_with_no_shared_traffic_finds_that_out(platoon_s):
    assert calibrate(draw_pairs(lambda _: 0, platoon_s=platoon_s)).shared_traffic == "none"


@pytest.mark.parametrize(("before", "after"), [(0.1, 0.7), (0.7, 0.1)])
def test_a_change_of_share_is_followed_from_where_it_began(before, after):
    pairs = draw_pairs(lambda progress: before if progress < 0.7 else after)
    calibration = calibrate(pairs, Calibration(seen=800, reports=600, shared_traffic="found"))
    assert calibration.arriving_share == pytest.approx(after, abs=0.1)
    assert calibration.from_us / calibration.fitted_us == pytest.approx(0.7, abs=0.07)


def test_the_same_pairs_in_any_order_call_for_no_new_version():
    pairs = draw_pairs(lambda _: 0.5)
    calibration = calibrate(pairs)
    assert calibrate(pairs[::-1]) == calibration
    assert calibrate(pairs, calibration) is None


def test_the_cohort_correction_of_many_pairs_is_that_of_each():
    random = np.random.default_rng(0)
    later, earlier = np.nonzero(random.random((8, 9)) < 0.6)
    scores, cohort_scores = random.normal(-4, 3, (2, len(later)))

    def cohort_of(reports, index, only_before):
        own = np.flatnonzero(reports == reports[index])
        best = own[scores[own].argmax()]
        return [cohort_scores[other] for other in own if other != best and (other < index or not only_before)]

    expected = [
        cohort.correct(score, cohort_of(later, index, False), cohort_of(earlier, index, True), MODEL)
        for index, score in enumerate(scores)
    ]
    assert cohort.correct_all(scores, cohort_scores, earlier, later, MODEL) == pytest.approx(expected)

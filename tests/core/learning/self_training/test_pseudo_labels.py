from dataclasses import replace

import cv2

from resight.appearance.scorer import LinkScorer
from resight.imaging.crops import decode_crop
from resight.learning.self_training.pseudo_labels import confident_matches, different_among
from resight.learning.self_training.score_cache import ScoreCache
from resight.learning.self_training.unlabelled_reports import read_unlabelled
from resight.learning.self_training.unlabelled_traffic import CandidatePair
from tests.support.samples import report, traffic


def ids(trips):
    return {(trip.earlier.report.id, trip.later.report.id) for trip in trips}


def test_a_picture_is_known_after_it_is_compressed_again():
    first = report(1, "north", 0)
    again = cv2.imencode(".jpg", decode_crop(first.crops[0]), (cv2.IMWRITE_JPEG_QUALITY, 70))[1].tobytes()
    read = read_unlabelled([first, report(2, "north", 1), replace(first, id="again", crops=(again,))])
    assert read["again"].picture == read["north-1"].picture != read["north-2"].picture


def test_a_rejected_pair_is_never_a_match(as_traffic, model):
    scorer = ScoreCache(LinkScorer(model))
    matches = ids(confident_matches(as_traffic(traffic(30)), scorer, 9000))
    rejected = {min(matches)}
    left = ids(confident_matches(as_traffic(traffic(30), rejected=rejected), scorer, 9000))
    assert matches - left == rejected


def test_vehicles_differ_only_if_time_says_so_and_they_did_not_come_back(as_traffic, model):
    departures = [(n, 100 * n) for n in range(9)] + [(20, 5)] + [(n, 1000 + 100 * n) for n in range(9)]
    trips = [
        CandidatePair(
            *read_unlabelled([report(n, "north", time_s), report(n, "south", time_s + 40)]).values()
        )
        for n, time_s in departures
    ]
    different = different_among(trips, as_traffic([]), ScoreCache(LinkScorer(model)))
    assert different(0, range(1, 9))
    assert not different(0, [9])
    assert sum(different(n, [10 + n]) for n in range(9)) <= 3


def test_a_wide_window_is_narrowed_to_the_trips(as_traffic, model):
    link = as_traffic(traffic(70), (1, 600))
    low, high = link.narrowed(confident_matches(link, ScoreCache(LinkScorer(model)), 9000)).window_s
    assert 10 < low <= 35
    assert 53 <= high < 80

from dataclasses import replace

import cv2

from resight.appearance.scorer import LinkScorer
from resight.imaging.crops import decode_crop
from resight.learning.self_training.adaptation import adapt
from resight.learning.self_training.pseudo_labels import confident_matches, different_among
from resight.learning.self_training.score_cache import ScoreCache
from resight.learning.self_training.train import PAIR_BUDGET
from resight.learning.self_training.unlabelled_reports import read_unlabelled
from resight.learning.self_training.unlabelled_traffic import CandidatePair
from tests.support.samples import report, traffic


def ids(pairs):
    return {(pair.earlier.report.id, pair.later.report.id) for pair in pairs}


def matches_in(link_traffic, model):
    return confident_matches(link_traffic, adapt(LinkScorer(model), link_traffic, PAIR_BUDGET), PAIR_BUDGET)


def trip(vehicle, departure_s):
    reports = [report(vehicle, "north", departure_s), report(vehicle, "south", departure_s + 40)]
    earlier, later = read_unlabelled(reports).values()
    return CandidatePair(earlier, later)


def test_a_picture_is_known_after_it_is_compressed_again():
    original = report(1, "north", 0)
    _, jpeg = cv2.imencode(".jpg", decode_crop(original.crops[0]), (cv2.IMWRITE_JPEG_QUALITY, 70))
    copy = replace(original, id="copy", crops=(jpeg.tobytes(),))
    unlabelled = read_unlabelled([original, report(2, "north", 1), copy])
    assert unlabelled["copy"].picture == unlabelled["north-1"].picture
    assert unlabelled["north-1"].picture != unlabelled["north-2"].picture


def test_a_rejected_pair_is_never_a_match(as_traffic, model):
    matches = ids(matches_in(as_traffic(traffic(30)), model))
    rejected = {min(matches)}
    remaining = ids(matches_in(as_traffic(traffic(30), rejected=rejected), model))
    assert matches - remaining == rejected


def test_vehicles_differ_only_if_time_says_so_and_they_did_not_come_back(as_traffic, model):
    first_trips = [trip(vehicle, 100 * vehicle) for vehicle in range(9)]  # indices 0 to 8
    close_behind_the_first = trip(20, 5)  # index 9
    second_trips = [trip(vehicle, 1000 + 100 * vehicle) for vehicle in range(9)]  # indices 10 to 18
    trips = [*first_trips, close_behind_the_first, *second_trips]

    different = different_among(trips, as_traffic([]), ScoreCache(LinkScorer(model)))

    assert different(0, range(1, 9))
    assert not different(0, [9])
    assert sum(different(vehicle, [10 + vehicle]) for vehicle in range(9)) <= 3


def test_a_wide_window_is_narrowed_to_the_trips(as_traffic, model):
    link_traffic = as_traffic(traffic(70), window_s=(1, 600))
    matches = matches_in(link_traffic, model)
    shortest_s, longest_s = link_traffic.narrowed(matches).search_window_s
    assert 10 < shortest_s <= 35
    assert 53 <= longest_s < 80

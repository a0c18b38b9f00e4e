"""Labelling unlabelled traffic for training: which pairs show the same vehicle, and which do not."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from resight.association.revision import decide
from resight.datasets.labelled import LabelledVehicle
from resight.learning.self_training.adaptation import AdaptedLink
from resight.learning.self_training.score_cache import LINK, ScoreCache
from resight.learning.self_training.unlabelled_traffic import CandidatePair, UnlabelledTraffic
from resight.learning.supervised.groups import Different

MAX_SAME_PAIRS = 300

# This is lower than a link's own threshold, as a model that learns only from easy pairs expects only those.
CONFIDENT_PROBABILITY = 0.6

# A pair that scores above this quantile of the same pairs' scores may be a vehicle that came back. A lower
# quantile would hide real look-alikes from training.
RETURNED_QUANTILE = 0.25


def mutual_bests(
    traffic: UnlabelledTraffic, cache: ScoreCache, pair_budget: int
) -> dict[CandidatePair, float]:
    """Return the pairs that are best for both their reports, with their scores, highest first.

    This uses only the order of the scores, so it suits a model whose probabilities cannot be trusted.
    Held-out reports compete, but their pairs are not returned.
    """
    scores = cache.corrected(list(chain.from_iterable(traffic.latest_windows(pair_budget))))
    lowest_first = sorted(scores, key=scores.__getitem__)
    best_by_report = {}
    for pair in lowest_first:
        best_by_report[pair.earlier] = pair
        best_by_report[pair.later] = pair

    bests = {}
    for pair in reversed(lowest_first):
        is_mutual = best_by_report[pair.earlier] == pair and best_by_report[pair.later] == pair
        if is_mutual and not pair.earlier.held_out:
            bests[pair] = scores[pair]
    return bests


def confident_matches(traffic: UnlabelledTraffic, link: AdaptedLink, pair_budget: int) -> list[CandidatePair]:
    """Return the matches that the link would make, newest first, less those of held-out reports."""
    pairs = link.cache.link_pairs(chain.from_iterable(traffic.latest_windows(pair_budget)))
    candidates_by_ids = {(pair.earlier, pair.later): candidate for pair, candidate in pairs.items()}
    version = replace(link.version, min_probability=CONFIDENT_PROBABILITY)

    matches = []
    for later_id, decision in decide(pairs, {LINK: version}).items():
        if decision.matched_report:
            match = candidates_by_ids[decision.matched_report, later_id]
            if not match.earlier.held_out:
                matches.append(match)
    return sorted(matches, key=lambda match: match.later.time_s, reverse=True)


def same_pairs(traffic: UnlabelledTraffic, matches: Iterable[CandidatePair]) -> list[CandidatePair]:
    """Return the pairs to train on: those that people confirmed, and then the given matches.

    No picture is used twice, and none that is kept for validation is used at all.
    """
    pairs = []
    used_earlier_pictures = set()
    used_later_pictures = {pair.later.picture for pair in held_out_reviews(traffic)}
    for pair in chain(traffic.confirmed, matches):
        is_used = pair.earlier.picture in used_earlier_pictures or pair.later.picture in used_later_pictures
        if not is_used and not pair.earlier.held_out:
            pairs.append(pair)
            used_earlier_pictures.add(pair.earlier.picture)
            used_later_pictures.add(pair.later.picture)
    return pairs[:MAX_SAME_PAIRS]


def held_out_reviews(traffic: UnlabelledTraffic) -> list[CandidatePair]:
    """Return the pairs that people confirmed and that are kept for validation."""
    return [pair for pair in traffic.confirmed if pair.earlier.held_out]


def as_vehicles(pairs: Sequence[CandidatePair]) -> list[LabelledVehicle]:
    return [LabelledVehicle(pair.earlier.small_crops(), pair.later.small_crops()) for pair in pairs]


def different_among(
    pairs: Sequence[CandidatePair], traffic: UnlabelledTraffic, cache: ScoreCache
) -> Different:
    """Return a test of whether the vehicle of one same pair differs from those of others, all by index.

    Two vehicles differ if time rules out a trip from either one's earlier report to the other's later report.
    The exception is two that score as high as a same pair, which may be one vehicle that came back.
    """
    weights = cache.scorer.weights
    same_scores = [weights.total(raw) for raw in cache.scores(pairs).values()]
    returned_score = max(float(np.quantile(same_scores, RETURNED_QUANTILE)), 0)

    def different(vehicle: int, others: Sequence[int]) -> bool:
        from_others = [CandidatePair(pairs[other].earlier, pairs[vehicle].later) for other in others]
        to_others = [CandidatePair(pairs[vehicle].earlier, pairs[other].later) for other in others]
        if any(traffic.allows(pair) for pair in from_others + to_others):
            return False
        return all(weights.total(raw) < returned_score for raw in cache.scores(from_others).values())

    return different

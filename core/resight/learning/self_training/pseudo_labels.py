"""Same pairs and different pairs, from traffic that nobody labelled."""

from collections.abc import Iterable, Sequence

import numpy as np

from resight.association.claims import Pair
from resight.association.link_version import LinkVersion
from resight.association.revision import decide
from resight.datasets.labelled import LabelledVehicle
from resight.learning.self_training.score_cache import ScoreCache
from resight.learning.self_training.unlabelled_traffic import CandidatePair, UnlabelledTraffic
from resight.learning.supervised.groups import Different

MAX_SAME_PAIRS = 300
CONFIDENT = 0.6  # lower than a decision's, as a model that learns only from easy pairs expects only those
RETURNED_QUANTILE = 0.25  # of same pairs' scores. A lower one would hide real look-alikes from training.
_LINK = ("earlier", "later")


def mutual_bests(traffic: UnlabelledTraffic, scorer: ScoreCache, budget: int) -> dict[CandidatePair, float]:
    """Pairs that are best for both their reports, with their scores, highest first. Needs no calibration."""
    scores = scorer.corrected([trip for window in traffic.latest_windows(budget) for trip in window])
    rising = sorted(scores, key=scores.__getitem__)
    best = {sighting: trip for trip in rising for sighting in trip}
    return {
        trip: scores[trip]
        for trip in reversed(rising)
        if best[trip.earlier] == trip == best[trip.later] and not trip.earlier.held_out
    }


def confident_matches(traffic: UnlabelledTraffic, scorer: ScoreCache, budget: int) -> list[CandidatePair]:
    """What the link would decide, latest first."""
    trips = {
        (f"earlier {trip.earlier.report.id}", f"later {trip.later.report.id}"): trip
        for window in traffic.latest_windows(budget)
        for trip in window
    }
    scores = scorer.scores(trips.values())
    pairs = (
        Pair(*ids, _LINK, trip.earlier.report.time_us, trip.later.report.time_us, *scores[trip])
        for ids, trip in trips.items()
    )
    decisions = decide(
        pairs, {_LINK: LinkVersion(scorer.scorer, traffic.window_s, min_probability=CONFIDENT)}
    )
    matches = [trips[one.matched_report, later] for later, one in decisions.items() if one.matched_report]
    return sorted((trip for trip in matches if not trip.earlier.held_out), key=lambda t: -t.later.time_s)


def same_pairs(traffic: UnlabelledTraffic, matches: Iterable[CandidatePair]) -> list[CandidatePair]:
    """Operators' pairs and then these, with no picture twice."""
    kept, earlier, later = [], set[int](), {trip.later.picture for trip in held_out_reviews(traffic)}
    for trip in (*traffic.confirmed, *matches):
        if not (trip.earlier.held_out or trip.earlier.picture in earlier or trip.later.picture in later):
            kept.append(trip)
            earlier.add(trip.earlier.picture)
            later.add(trip.later.picture)
    return kept[:MAX_SAME_PAIRS]


def held_out_reviews(traffic: UnlabelledTraffic) -> list[CandidatePair]:
    return [trip for trip in traffic.confirmed if trip.earlier.held_out]


def as_vehicles(pairs: Sequence[CandidatePair]) -> list[LabelledVehicle]:
    return [LabelledVehicle(trip.earlier.small_crops(), trip.later.small_crops()) for trip in pairs]


def different_among(
    pairs: Sequence[CandidatePair], traffic: UnlabelledTraffic, scorer: ScoreCache
) -> Different:
    """Two vehicles differ if time rules out a trip between them, unless they score as one that came back."""
    same = [scored.score for scored in scorer.scores(pairs).values()]
    returned = max(float(np.quantile(same, RETURNED_QUANTILE)), 0)

    def different(one: int, others: Sequence[int]) -> bool:
        onto = [CandidatePair(pairs[other].earlier, pairs[one].later) for other in others]
        back = [CandidatePair(pairs[one].earlier, pairs[other].later) for other in others]
        in_time = any(map(traffic.allows, onto + back))
        return not in_time and all(scored.score < returned for scored in scorer.scores(onto).values())

    return different

"""Deciding made-up traffic of labelled vehicles, to see if decisions are right and probabilities honest."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from resight.appearance.all_pairs import Scores
from resight.appearance.cohort import TYPICAL_SIZE
from resight.appearance.scorer import LinkScorer
from resight.association.claims import Pair
from resight.association.link_version import LinkVersion
from resight.association.revision import decide
from resight.common.arrays import Floats

WINDOW_S, MEDIAN_S, LOG_SPREAD = (20, 80), 42, 0.25
USUAL_S = (28, 63)  # nine in ten of those travel times
PASSING_SHARE = 0.6  # of the rest, half turn off and half join
TRIPS = 3000  # each vehicle travels again until there are about this many
BIN_EDGES = (0.3, 0.5, 0.7, 0.9, 0.99, 1.01)
_LINK = ("from", "to")


@dataclass(frozen=True)
class Bin:
    """Decisions whose likeliest candidate has a probability of `low` or more, below the next bin's."""

    low: float
    decisions: int
    probability: float
    right: float


@dataclass(frozen=True)
class DecisionMetrics:
    precision: float | None
    recall: float
    right_at_90: float | None  # of decisions given 0.9 or more
    reliability: list[Bin]


def decide_traffic(scores: Scores, scorer: LinkScorer, *, with_prior: bool = False) -> DecisionMetrics:
    random, rules = (
        np.random.default_rng(0),
        {_LINK: LinkVersion(scorer, WINDOW_S, USUAL_S if with_prior else None)},
    )
    outcomes, due = [], 0
    for _ in range(min(50, TRIPS // len(scores.raw) + 1)):
        shares = [PASSING_SHARE, (1 - PASSING_SHARE) / 2, (1 - PASSING_SHARE) / 2]
        routes = random.choice(["passes", "leaves", "joins"], len(scores.raw), p=shares).tolist()
        due += routes.count("passes")
        for later, decision in decide(_pairs(scores, routes, random), rules).items():
            for best in decision.candidates[:1]:
                outcomes.append(
                    (best.probability, best.report[1:] == later[1:], decision.status == "matched")
                )
    probability, right, matched = np.array(outcomes, float).reshape(-1, 3).T
    bins = [
        Bin(low, int(inside.sum()), round(probability[inside].mean(), 4), round(right[inside].mean(), 4))
        for low, high in pairwise(BIN_EDGES)
        if (inside := (probability >= low) & (probability < high)).any()
    ]
    precision, at_90 = (
        round(right[kept].mean(), 4) if kept.any() else None for kept in (matched > 0, probability >= 0.9)
    )
    return DecisionMetrics(precision, round(float(right @ matched) / max(due, 1), 4), at_90, bins)


def draw_travel_times_s(random: np.random.Generator, count: int) -> Floats:
    return np.clip(random.lognormal(np.log(MEDIAN_S), LOG_SPREAD, count), WINDOW_S[0] + 1, WINDOW_S[1] - 1)


def _pairs(scores: Scores, routes: list[str], random: np.random.Generator) -> Iterator[Pair]:
    gap_s = (WINDOW_S[1] - WINDOW_S[0]) / TYPICAL_SIZE * (1 + PASSING_SHARE) / 2
    departures = random.uniform(0, gap_s * len(routes), len(routes))
    arrivals = departures + draw_travel_times_s(random, len(routes))
    travel_s = arrivals - departures[:, None]
    for row, column in np.argwhere((travel_s >= WINDOW_S[0]) & (travel_s <= WINDOW_S[1])).tolist():
        if routes[row] != "joins" and routes[column] != "leaves":
            times_us = int(departures[row] * 1e6), int(arrivals[column] * 1e6)
            scored = float(scores.raw[row, column]), float(scores.cohort_score[row, column])
            yield Pair(f"e{row}", f"l{column}", _LINK, *times_us, *scored)

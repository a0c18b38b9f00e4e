"""Comparing two models on held-back reports, with time as the witness.

Neither model's matches are taken for the truth. A model that knows vehicles scores some pair in a report's
window above the decoys, which time rules out. One that is merely sure of itself scores both alike.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from resight.appearance.scorer import LinkScorer
from resight.common.arrays import Floats, Integers
from resight.learning.self_training.pseudo_labels import held_out_reviews
from resight.learning.self_training.score_cache import ScoreCache
from resight.learning.self_training.unlabelled_reports import UnlabelledReport
from resight.learning.self_training.unlabelled_traffic import CandidatePair, UnlabelledTraffic

IMPOSTORS = 100  # for each report
BUDGET = 30_000  # pairs that each model scores
FALSE_RATES = np.array([0.005, 0.01, 0.02, 0.05, 0.1, 0.2])  # the shares of windows that decoys would match
RESAMPLINGS = 200
CLEAR = 2.5  # standard errors; a link tries again and again, so two would let chance through
MIN_GAIN = 0.02


class Trial(NamedTuple):
    """The pairs of one held-back earlier report."""

    window: list[CandidatePair]
    impostors: list[CandidatePair]


class Judgement(NamedTuple):
    """A figure is the share of reports that a model matches, beyond those that chance would."""

    current: float
    new: float
    standard_error: float  # of their difference

    @property
    def new_is_better(self) -> bool:
        return self.new - self.current > max(CLEAR * self.standard_error, MIN_GAIN)


def held_out_trials(traffic: UnlabelledTraffic, trained_on: Sequence[CandidatePair]) -> list[Trial]:
    """One for each held-back picture. The window of a confirmed report is its partner alone."""
    used = {trip.later.picture for trip in trained_on}
    unseen = replace(traffic, later=[later for later in traffic.later if later.picture not in used])
    copies = defaultdict[int, list[list[CandidatePair]]](list)
    for trip in held_out_reviews(traffic):
        copies[trip.earlier.picture].append([trip])
    for earlier in reversed(traffic.earlier):
        if earlier.held_out and (window := unseen.continuations(earlier)):
            copies[earlier.picture].append(window)
    trials, pairs = [], 0
    for windows in copies.values():
        possible = {trip.later.picture for window in windows for trip in window}
        if pairs < BUDGET and (impostors := _impostors(windows[0][0].earlier, possible, unseen)):
            trials.append(Trial(windows[0], impostors))
            pairs += len(windows[0]) + len(impostors)
    return trials


def judge(trials: Sequence[Trial], current: LinkScorer, new: LinkScorer) -> Judgement:
    results = [_Results(trials, scorer) for scorer in (current, new)]
    draws = np.random.default_rng(0).integers(len(trials), size=(RESAMPLINGS, len(trials)))
    gains = [results[1].figure(drawn) - results[0].figure(drawn) for drawn in draws]
    figures = [max(result.figure(np.arange(len(trials))), 0.0) for result in results]
    return Judgement(figures[0], figures[1], float(np.std(gains)))


def _impostors(
    earlier: UnlabelledReport, possible: set[int], traffic: UnlabelledTraffic
) -> list[CandidatePair]:
    """The nearest in time, which share the window's light and are least likely to be the vehicle's return."""
    low, high = traffic.bounds_s
    too_slow_s = high + (high - low) / 2  # a vehicle that was held up is no decoy
    ruled_out = [
        later
        for later in traffic.later
        if later.picture not in possible and not low / 2 <= later.time_s - earlier.time_s <= too_slow_s
    ]
    ruled_out.sort(key=lambda later: abs(later.time_s - earlier.time_s - sum(traffic.window_s) / 2))
    nearest = {later.picture: later for later in reversed(ruled_out[:IMPOSTORS])}
    return [CandidatePair(earlier, later) for later in nearest.values()]


class _Results:
    def __init__(self, trials: Sequence[Trial], scorer: LinkScorer) -> None:
        scores = ScoreCache(scorer).corrected(
            [trip for trial in trials for trip in trial.window + trial.impostors]
        )
        self._sizes = np.array([len(trial.window) for trial in trials])
        self._best = np.array([max(scores[trip] for trip in trial.window) for trial in trials])
        self._impostors: list[Floats] = [
            np.array([scores[trip] for trip in trial.impostors]) for trial in trials
        ]

    def figure(self, drawn: Integers) -> float:
        impostors = np.concatenate([self._impostors[index] for index in drawn])
        thresholds = np.quantile(impostors, (1 - FALSE_RATES) ** (1 / self._sizes.mean()))
        matched = (self._best[drawn, None] > thresholds).mean(axis=0)
        return float(((matched - FALSE_RATES) / (1 - FALSE_RATES)).mean())

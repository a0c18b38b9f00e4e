"""Comparing two models on held-out reports, with no labels.

Neither model's matches are taken for the truth. Instead each report is scored against the later reports in
its travel-time window, and against impostors: later reports that time rules out. A model that knows vehicles
scores some pair in the window above the impostors. One that is merely sure of itself scores both alike.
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

MAX_IMPOSTORS = 100  # for each report
PAIR_BUDGET = 30_000  # about how many pairs each model scores
# A model's figure is averaged over these shares of reports that would match in a window of impostors alone.
FALSE_MATCH_RATES = np.array([0.005, 0.01, 0.02, 0.05, 0.1, 0.2])
RESAMPLINGS = 200  # of the trials, to estimate the standard error

# The new model's figure must lead by both of these. A link tries again and again, so a lead of two standard
# errors would let chance through.
MIN_GAIN_IN_STANDARD_ERRORS = 2.5
MIN_GAIN = 0.02


class Trial(NamedTuple):
    """The pairs that one held-out earlier report is scored in."""

    window: list[CandidatePair]  # with the later reports that may be the same vehicle
    impostors: list[CandidatePair]  # with later reports that time rules out


class Comparison(NamedTuple):
    """The figures of two models: the share of the held-out reports that each matches, beyond chance."""

    current: float
    new: float
    standard_error: float  # of their difference

    @property
    def new_is_better(self) -> bool:
        return self.new - self.current > max(MIN_GAIN_IN_STANDARD_ERRORS * self.standard_error, MIN_GAIN)


def held_out_trials(traffic: UnlabelledTraffic, trained_on: Sequence[CandidatePair]) -> list[Trial]:
    """Return a trial for each held-out picture, until the budget is spent. Reviewed and new ones come first.

    The later pictures that the new model was trained on take no part. The window of a report whose match a
    person confirmed holds that match alone.
    """
    trained_pictures = {pair.later.picture for pair in trained_on}
    unseen_later = [later for later in traffic.later if later.picture not in trained_pictures]
    unseen = replace(traffic, later=unseen_later)

    # A picture that was sent several times has a window for each time.
    windows_by_picture: dict[int, list[list[CandidatePair]]] = defaultdict(list)
    for pair in held_out_reviews(traffic):
        windows_by_picture[pair.earlier.picture].append([pair])
    for earlier in reversed(traffic.earlier):
        if earlier.held_out:
            window = unseen.continuations(earlier)
            if window:
                windows_by_picture[earlier.picture].append(window)

    trials = []
    pair_count = 0
    for windows in windows_by_picture.values():
        if pair_count >= PAIR_BUDGET:
            break
        # Only the first window is tried, but a picture in any of them may be the vehicle.
        window = windows[0]
        possible_pictures = {pair.later.picture for pairs in windows for pair in pairs}
        impostors = _impostors(window[0].earlier, possible_pictures, unseen)
        if impostors:
            trials.append(Trial(window, impostors))
            pair_count += len(window) + len(impostors)
    return trials


def _impostors(
    earlier: UnlabelledReport, possible_pictures: set[int], traffic: UnlabelledTraffic
) -> list[CandidatePair]:
    """Pair a report with later ones that time rules out, each picture once.

    Those nearest to its window are taken, as they share its light and are least likely to be the vehicle on
    a second trip. A margin is left around the link's window, for a vehicle that sped or was held up.
    """
    shortest_s, longest_s = traffic.link_window_s
    too_fast_s = shortest_s / 2
    too_slow_s = longest_s + (longest_s - shortest_s) / 2
    ruled_out = []
    for later in traffic.later:
        could_be_trip = too_fast_s <= later.time_s - earlier.time_s <= too_slow_s
        if not could_be_trip and later.picture not in possible_pictures:
            ruled_out.append(later)

    window_centre_s = sum(traffic.search_window_s) / 2
    ruled_out.sort(key=lambda later: abs(later.time_s - earlier.time_s - window_centre_s))
    nearest_by_picture = {later.picture: later for later in reversed(ruled_out[:MAX_IMPOSTORS])}
    return [CandidatePair(earlier, later) for later in nearest_by_picture.values()]


def compare_models(trials: Sequence[Trial], current: LinkScorer, new: LinkScorer) -> Comparison:
    """Work out both models' figures, and the standard error of their difference by resampling the trials."""
    current_scores = _TrialScores(trials, current)
    new_scores = _TrialScores(trials, new)
    resamples = np.random.default_rng(0).integers(len(trials), size=(RESAMPLINGS, len(trials)))
    gains = [new_scores.figure(indices) - current_scores.figure(indices) for indices in resamples]
    all_trials = np.arange(len(trials))
    return Comparison(
        current=max(current_scores.figure(all_trials), 0.0),
        new=max(new_scores.figure(all_trials), 0.0),
        standard_error=float(np.std(gains)),
    )


class _TrialScores:
    """One model's scores in every trial."""

    def __init__(self, trials: Sequence[Trial], scorer: LinkScorer) -> None:
        pairs = [pair for trial in trials for pair in trial.window + trial.impostors]
        scores = ScoreCache(scorer).corrected(pairs)
        self._mean_window_size = np.mean([len(trial.window) for trial in trials])
        self._best_in_window = np.array([max(scores[pair] for pair in trial.window) for trial in trials])
        self._impostor_scores: list[Floats] = [
            np.array([scores[pair] for pair in trial.impostors]) for trial in trials
        ]

    def figure(self, indices: Integers) -> float:
        """Return the share of these trials that match beyond chance, averaged over the false-match rates."""
        # A window of n impostors has no false match only if all n score below the threshold.
        quantiles = (1 - FALSE_MATCH_RATES) ** (1 / self._mean_window_size)
        impostor_scores = np.concatenate([self._impostor_scores[index] for index in indices])
        thresholds = np.quantile(impostor_scores, quantiles)
        matched_shares = (self._best_in_window[indices, None] > thresholds).mean(axis=0)
        beyond_chance = (matched_shares - FALSE_MATCH_RATES) / (1 - FALSE_MATCH_RATES)
        return float(beyond_chance.mean())

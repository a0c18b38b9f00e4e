"""Comparing two models on held-out reports, with no labels.

Neither model's matches are taken for the truth. Instead each report is scored against the later reports in
its travel-time window, and against impostors: later reports that time rules out. A model that knows vehicles
scores some pair in the window above the impostors. One that is merely sure of itself scores both alike.

The impostors also test calibration. A likelihood ratio of R says that impostors score so 1/R times as often
as true pairs do. So the ratios in the windows foretell how many impostors will reach each ratio.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from resight.association.claims import MAX_LOG_ODDS, MIN_SCORE, make_claims
from resight.association.link_version import TWIN_RATE, LinkVersion
from resight.common.arrays import Floats, Integers
from resight.learning.self_training.adaptation import AdaptedLink
from resight.learning.self_training.pseudo_labels import held_out_reviews
from resight.learning.self_training.score_cache import LINK
from resight.learning.self_training.unlabelled_reports import UnlabelledReport
from resight.learning.self_training.unlabelled_traffic import CandidatePair, UnlabelledTraffic
from resight.links.mixture import MAX_SHARE

MAX_IMPOSTORS = 100  # for each report
# A vehicle that comes round again is no impostor. Reports that are further apart than this serve only where
# the nearer ones are fewer than the minimum.
SOONEST_RETURN_S = 300
MIN_IMPOSTORS = 15
PAIR_BUDGET = 30_000  # about how many pairs each model scores
# A model's figure is averaged over these shares of reports that would match in a window of impostors alone.
FALSE_MATCH_RATES = np.array([0.005, 0.01, 0.02, 0.05, 0.1, 0.2])
RESAMPLINGS = 200  # of the trials, to estimate the standard error

# The new model's figure must lead by both of these. A link tries again and again, so a lead of two standard
# errors would let chance through.
MIN_GAIN_IN_STANDARD_ERRORS = 2.5
MIN_GAIN = 0.02

TESTED_RATIOS = (10, 30, 100, 300, 1000)  # the likelihood ratios at which calibration is tested
# A model is overconfident if the impostors that reach a ratio outnumber those foretold by this factor, and by
# so many standard deviations of the count besides. The forecast itself rests on only a few dozen true pairs.
TOLERATED_EXCESS = 2.0
EXCESS_STANDARD_DEVIATIONS = 2.0
_GENEROUS_ODDS = 1e6  # as continuing odds, these make a claim of every shortlisted pair


class Trial(NamedTuple):
    """The pairs that one held-out earlier report is scored in."""

    window: list[CandidatePair]  # with the later reports that may be the same vehicle
    impostors: list[CandidatePair]  # with later reports that time rules out


class Overconfidence(NamedTuple):
    """More impostors with a high likelihood ratio than a true ratio allows."""

    ratio: int
    impostors: int  # how many were scored
    found: int  # how many of them got the ratio or more
    allowed: float


class Comparison(NamedTuple):
    """The figures of two models: the share of the held-out reports that each matches, beyond chance."""

    current: float
    new: float
    standard_error: float  # of their difference
    overconfidence: Overconfidence | None  # of the new model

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
    nearest = ruled_out[:MIN_IMPOSTORS]
    for later in ruled_out[MIN_IMPOSTORS:MAX_IMPOSTORS]:
        if abs(later.time_s - earlier.time_s) < SOONEST_RETURN_S:
            nearest.append(later)
    nearest_by_picture = {later.picture: later for later in reversed(nearest)}
    return [CandidatePair(earlier, later) for later in nearest_by_picture.values()]


def compare_models(trials: Sequence[Trial], current: AdaptedLink, new: AdaptedLink) -> Comparison:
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
        overconfidence=new_scores.overconfidence(),
    )


def _log_ratios(candidates: Sequence[CandidatePair], link: AdaptedLink) -> dict[CandidatePair, float]:
    """Return the log likelihood ratio that the link's claim on each pair would rest on, whatever its time."""
    pairs = link.cache.link_pairs(candidates)
    candidates_by_ids = {(pair.earlier, pair.later): candidate for pair, candidate in pairs.items()}
    incoming = defaultdict(list)
    outgoing = defaultdict(list)
    for pair in pairs:
        incoming[pair.later].append(pair)
        outgoing[pair.earlier].append(pair)

    version = LinkVersion(link.version.scorer, link.version.window_s, continuing_odds=_GENEROUS_ODDS)
    log_ratios = dict.fromkeys(candidates, MIN_SCORE)
    for its_pairs in incoming.values():
        log_prior = math.log(_GENEROUS_ODDS / (len(its_pairs) + 1))
        for claim in make_claims(its_pairs, outgoing, {LINK: version}):
            candidate = candidates_by_ids[claim.earlier, claim.later]
            log_ratios[candidate] = max(claim.log_odds - log_prior, MIN_SCORE)
    return log_ratios


class _TrialScores:
    """One model's scores in every trial."""

    def __init__(self, trials: Sequence[Trial], link: AdaptedLink) -> None:
        pairs = [pair for trial in trials for pair in trial.window + trial.impostors]
        scores = _log_ratios(pairs, link)
        self._mean_window_size = np.mean([len(trial.window) for trial in trials])
        self._best_in_window = np.array([max(scores[pair] for pair in trial.window) for trial in trials])
        self._window_scores = [np.array([scores[pair] for pair in trial.window]) for trial in trials]
        self._continuing_share = min(link.continuing_share, MAX_SHARE)
        self._impostor_scores: list[Floats] = [
            np.array([scores[pair] for pair in trial.impostors]) for trial in trials
        ]

    def overconfidence(self) -> Overconfidence | None:
        """Return the lowest tested ratio that too many impostors reach, if there is one."""
        scores = np.concatenate(self._impostor_scores)
        for ratio in TESTED_RATIOS:
            found = int((scores >= math.log(ratio)).sum())
            # The link's probabilities already allow for twins.
            allowed = len(scores) * (self._foretold_share(ratio) + TWIN_RATE)
            tolerated = TOLERATED_EXCESS * allowed
            if found > tolerated + EXCESS_STANDARD_DEVIATIONS * math.sqrt(tolerated):
                return Overconfidence(ratio=ratio, impostors=len(scores), found=found, allowed=allowed)
        return None

    def _foretold_share(self, least_ratio: float) -> float:
        """Return the share of impostors that would reach a ratio if the model's ratios were true.

        It is the mean, over the true pairs, of 1/R for those whose R reaches it. So it is at most one in
        `least_ratio`. With no labels, each pair in a window counts as far as it is likely to be true.
        """
        share = self._continuing_share
        # A sharp model has few true pairs near the ratio, and by chance none. So one is added right at it.
        true_pairs = 1.0
        inverse_ratios = 1 / least_ratio
        for scores in self._window_scores:
            ratios = np.exp(np.minimum(scores, MAX_LOG_ODDS))
            odds = share / (1 - share) * ratios / len(ratios)
            probabilities = odds / (1 + odds.sum())
            true_pairs += probabilities.sum()
            inverse_ratios += (probabilities / ratios)[ratios >= least_ratio].sum()
        return inverse_ratios / true_pairs

    def figure(self, indices: Integers) -> float:
        """Return the share of these trials that match beyond chance, averaged over the false-match rates."""
        # A window of n impostors has no false match only if all n score below the threshold.
        quantiles = (1 - FALSE_MATCH_RATES) ** (1 / self._mean_window_size)
        impostor_scores = np.concatenate([self._impostor_scores[index] for index in indices])
        thresholds = np.quantile(impostor_scores, quantiles)
        matched_shares = (self._best_in_window[indices, None] > thresholds).mean(axis=0)
        beyond_chance = (matched_shares - FALSE_MATCH_RATES) / (1 - FALSE_MATCH_RATES)
        return float(beyond_chance.mean())

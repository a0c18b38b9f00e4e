"""Finding a starting model that matches well enough to learn from, when the link's own may match nothing.

The default model is tried under several guesses at the camera transfer, which is how the second camera warps
and recolours a vehicle. Each guess is refined on the pairs that it matches best.
"""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from resight.appearance.cascade.camera_transfer import CameraTransfer
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.model import Model, load_model
from resight.appearance.scorer import LinkScorer
from resight.common.arrays import Integers
from resight.common.progress import Progress, with_progress
from resight.learning.self_training.pseudo_labels import as_vehicles, mutual_bests, same_pairs
from resight.learning.self_training.score_cache import ScoreCache
from resight.learning.self_training.unlabelled_reports import UnlabelledReport
from resight.learning.self_training.unlabelled_traffic import UnlabelledTraffic
from resight.learning.supervised.colour_fit import match_tones
from resight.learning.supervised.transfer_fit import learn_transfer, refine_transfer
from resight.learning.supervised.warp_search import PROBES, Probe, search_warps

PAIR_BUDGET = 2500  # about how many pairs are scored in one pass
MIN_REVIEWED_PAIRS = 10  # with this many pairs that people confirmed, a transfer is fitted to them as a guess
TONE_CROPS = 150  # how many of each camera's newest crops its tones are measured on
PROBE_CANDIDATES = 16  # the most candidates that a probe of the warp search has
TRUSTED_SHARE = 0.6  # of the mutually best pairs are fitted to. The right ones among them outvote the wrong.
FURTHER_REFINEMENTS = 2  # for the best guess, which may still be far off
COLOUR_BLIND_DEPTH = 6  # the depth at which the colour-blind cascade stops
# Which of a model's weights to keep: constant, alignment, colour layout, colour histogram and patches.
COLOUR_BLIND_MASK = (1, 1, 0, 0, 1)


class StartingPoint(NamedTuple):
    """A scorer to start from, and the traffic with its search window narrowed by that scorer's matches."""

    scorer: LinkScorer
    traffic: UnlabelledTraffic


def find_starting_point(traffic: UnlabelledTraffic, current: LinkScorer, progress: Progress) -> StartingPoint:
    """Return the current scorer, or the default model under a camera transfer if that matches better."""
    default = load_model()
    unchanged = StartingPoint(current, traffic)

    def refine(model: Model, transfer: CameraTransfer, traffic: UnlabelledTraffic) -> StartingPoint:
        """Match with `model` under a transfer, and return the default model under the refitted transfer."""
        scorer = current.with_model(replace(model, change=transfer))
        refitted, narrowed = _refit_transfer(scorer, traffic)
        return StartingPoint(current.with_model(replace(default, change=refitted)), narrowed)

    refined_guesses = []
    for guess in with_progress(_guess_transfers(traffic), "Seeking the camera change", progress):
        # Hues mislead until some pairs have shown how the second camera changes them.
        rough = refine(_colour_blind(default), guess, traffic)
        refined_guesses.append(refine(default, rough.scorer.model.change, rough.traffic))
    if not refined_guesses:
        return unchanged

    best = max(refined_guesses, key=_match_evidence)
    for _ in range(FURTHER_REFINEMENTS):
        best = refine(default, best.scorer.model.change, best.traffic)
    return max(unchanged, best, key=_match_evidence)


def _guess_transfers(traffic: UnlabelledTraffic) -> list[CameraTransfer]:
    """Return the guesses of a search over warps, and one from people's reviews if there are enough."""
    guesses = []
    probes = _probes(traffic)
    if probes:
        earlier_crops = [report.small_crops()[0] for report in traffic.earlier[-TONE_CROPS:]]
        later_crops = [report.small_crops()[0] for report in traffic.later[-TONE_CROPS:]]
        guesses += search_warps(probes, match_tones(earlier_crops, later_crops))
    reviewed = same_pairs(traffic, matches=[])
    if len(reviewed) >= MIN_REVIEWED_PAIRS:
        guesses.append(learn_transfer(as_vehicles(reviewed)))
    return guesses


def _probes(traffic: UnlabelledTraffic) -> list[Probe]:
    """Return an even spread of recent later crops, each with an even spread of its candidates."""

    @cache
    def centre_patch(earlier: UnlabelledReport) -> Integers:
        return Encoding(earlier.crop()).centre_patch

    windows = traffic.latest_windows(PAIR_BUDGET)
    window_stride = len(windows) // (2 * PROBES) + 1
    probes = []
    for window in windows[::window_stride]:
        pairs = [pair for pair in window if not pair.earlier.held_out]
        if pairs:
            pair_stride = math.ceil(len(pairs) / PROBE_CANDIDATES)
            centre_patches = [centre_patch(pair.earlier) for pair in pairs[::pair_stride]]
            probes.append(Probe(pairs[0].later.crop(), centre_patches))
    return probes


def _colour_blind(model: Model) -> Model:
    """Return the model without its colour evidence.

    Its learned thresholds no longer fit, and its scores serve only to rank, so every pair stops at one depth.
    """
    thresholds = np.full_like(model.thresholds, np.inf)  # Never accept early, and reject at once...
    thresholds[:COLOUR_BLIND_DEPTH, 0] = -np.inf  # ...except before the stopping depth.
    return replace(model, weights=model.weights * COLOUR_BLIND_MASK, thresholds=thresholds)


def _refit_transfer(
    scorer: LinkScorer, traffic: UnlabelledTraffic
) -> tuple[CameraTransfer, UnlabelledTraffic]:
    """Fit a scorer's transfer again to its best matches, and narrow the traffic's window by them."""
    ranked = list(mutual_bests(traffic, ScoreCache(scorer), PAIR_BUDGET))
    trusted = ranked[: round(TRUSTED_SHARE * len(ranked))]
    pairs = same_pairs(traffic, trusted)
    transfer = scorer.model.change
    if pairs:
        transfer = refine_transfer(as_vehicles(pairs), transfer)
    return transfer, traffic.narrowed(trusted)


def _match_evidence(start: StartingPoint) -> float:
    """Return the mean evidence for a report's best match, beyond what its number of candidates explains.

    By chance alone, the best of n candidates has a log likelihood ratio of up to about log n.
    """
    windows = start.traffic.latest_windows(PAIR_BUDGET)
    if not windows:
        return 0
    scores = np.array(list(mutual_bests(start.traffic, ScoreCache(start.scorer), PAIR_BUDGET).values()))
    chance_score = np.log(np.mean([len(window) for window in windows]))
    return float(np.maximum(scores - chance_score, 0).sum() / len(windows))

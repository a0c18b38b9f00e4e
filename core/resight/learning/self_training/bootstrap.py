"""Finding a starting model that matches well enough to learn from, when the link's own may match nothing.

The default model is tried under several guesses at the camera transfer, which is how the second camera warps
and recolours a vehicle. Some come from a search over warps. Another is fitted to the pairs that the link
finds already, which the band cues can do where the cascade is blind. Each guess is refined on the pairs that
it matches best.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from resight.appearance.cascade.camera_transfer import CameraTransfer
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.model import Model, load_model
from resight.appearance.scorer import LinkScorer
from resight.appearance.weights import WITHOUT_TRAFFIC
from resight.common.arrays import Integers
from resight.common.progress import Progress, with_progress
from resight.datasets.labelled import LabelledVehicle
from resight.learning.self_training.adaptation import adapt_to_find_pairs
from resight.learning.self_training.pseudo_labels import (
    as_vehicles,
    confident_matches,
    mutual_bests,
    same_pairs,
)
from resight.learning.self_training.score_cache import ScoreCache
from resight.learning.self_training.unlabelled_reports import UnlabelledReport
from resight.learning.self_training.unlabelled_traffic import UnlabelledTraffic
from resight.learning.supervised.colour_fit import fit_colours, match_tones
from resight.learning.supervised.transfer_fit import learn_transfer, refine_transfer
from resight.learning.supervised.warp_search import PROBES, Probe, search_warps

PAIR_BUDGET = 2500  # about how many pairs are scored in one pass
MIN_KNOWN_PAIRS = 10  # with this many confirmed or matched pairs, a transfer is fitted to them as a guess
MAX_KNOWN_PAIRS = 40  # more would cost time, and a guess is refined later anyway
TONE_CROPS = 150  # how many of each camera's newest crops its tones are measured on
PROBE_CANDIDATES = 16  # the most candidates that a probe of the warp search has
TRUSTED_SHARE = 0.6  # of the mutually best pairs are fitted to. The right ones among them outvote the wrong.
FURTHER_REFINEMENTS = 3  # at most, for the best guess, which may still be far off
COLOUR_BLIND_DEPTH = 6  # the depth at which the colour-blind cascade stops
# Which of a model's weights to keep: constant, alignment, colour layout, colour histogram and patches.
COLOUR_BLIND_MASK = (1, 1, 0, 0, 1)
CASCADE_ALONE = WITHOUT_TRAFFIC.model_copy(update={"colour_difference": 0})


class StartingPoint(NamedTuple):
    """A scorer to start from, and the traffic with its search window narrowed by that scorer's matches."""

    cache: ScoreCache
    traffic: UnlabelledTraffic


def find_starting_point(traffic: UnlabelledTraffic, current: LinkScorer, progress: Progress) -> StartingPoint:
    """Return the current scorer, or the default model under a camera transfer if that matches better."""
    default = load_model()
    current_link = adapt_to_find_pairs(current, traffic, PAIR_BUDGET)
    unchanged = StartingPoint(current_link.cache, traffic)

    def refine(start: StartingPoint) -> StartingPoint:
        transfer, narrowed = _refit_transfer(start)
        return _start_under(transfer, current, narrowed)

    guesses = []
    for transfer in with_progress(_search_transfers(traffic), "Seeking the camera change", progress):
        # Hues mislead until some pairs have shown how the second camera changes them.
        scorer = current.with_model(replace(_colour_blind(default), change=transfer))
        rough = StartingPoint(ScoreCache(scorer.with_weights(CASCADE_ALONE)), traffic)
        # Refining can spoil a guess as well as mend it, so both compete.
        guesses += [refine(rough), _start_under(transfer, current, traffic)]

    matches = confident_matches(traffic, current_link, PAIR_BUDGET)
    known_pairs = same_pairs(traffic, matches)
    if len(known_pairs) >= MIN_KNOWN_PAIRS:
        transfer = learn_transfer(as_vehicles(known_pairs[:MAX_KNOWN_PAIRS]))
        guesses.append(_start_under(transfer, current, traffic.narrowed(matches)))
    if not guesses:
        return unchanged

    best = max(guesses, key=_match_evidence)
    for _ in range(FURTHER_REFINEMENTS):
        refined = refine(best)
        if _match_evidence(refined) < _match_evidence(best):
            break
        best = refined
    return max(unchanged, best, key=_match_evidence)


def choose_transfer(
    vehicles: Sequence[LabelledVehicle], scorer: LinkScorer, traffic: UnlabelledTraffic
) -> CameraTransfer:
    """Refit as much of a scorer's transfer to same pairs as helps the link: all, its colours, or nothing.

    Where the cameras see different sides, few patches align. A fitted warp then drifts, and blinds every cue.
    """
    known = scorer.model.change
    best_views = [(vehicle.earlier[0], vehicle.later[0]) for vehicle in vehicles]
    transfers = [refine_transfer(vehicles, known), fit_colours(best_views, known), known]
    return max(transfers, key=lambda transfer: _match_evidence(_start_under(transfer, scorer, traffic)))


def _start_under(transfer: CameraTransfer, scorer: LinkScorer, traffic: UnlabelledTraffic) -> StartingPoint:
    """Put the default model under a transfer in the scorer's place, and adapt the link to it."""
    model = replace(load_model(), change=transfer)
    return StartingPoint(adapt_to_find_pairs(scorer.with_model(model), traffic, PAIR_BUDGET).cache, traffic)


def _search_transfers(traffic: UnlabelledTraffic) -> list[CameraTransfer]:
    """Return the guesses of a search over warps, which needs no pairs."""
    probes = _probes(traffic)
    if not probes:
        return []
    earlier_crops = [report.small_crops()[0] for report in traffic.earlier[-TONE_CROPS:]]
    later_crops = [report.small_crops()[0] for report in traffic.later[-TONE_CROPS:]]
    return search_warps(probes, match_tones(earlier_crops, later_crops))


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


def _refit_transfer(start: StartingPoint) -> tuple[CameraTransfer, UnlabelledTraffic]:
    """Fit a scorer's transfer again to its best matches, and narrow the traffic's window by them."""
    cache, traffic = start
    ranked = list(mutual_bests(traffic, cache, PAIR_BUDGET))
    trusted = ranked[: round(TRUSTED_SHARE * len(ranked))]
    pairs = same_pairs(traffic, trusted)
    transfer = cache.scorer.model.change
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
    scores = np.array(list(mutual_bests(start.traffic, start.cache, PAIR_BUDGET).values()))
    chance_score = np.log(np.mean([len(window) for window in windows]))
    return float(np.maximum(scores - chance_score, 0).sum() / len(windows))

"""A model that matches well enough to learn from, when the link's own may match almost nothing."""

from dataclasses import replace
from functools import cache

import numpy as np

from resight.appearance.cascade.camera_transfer import CameraTransfer
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.model import Model, load_model
from resight.appearance.scorer import LinkScorer
from resight.common.arrays import Integers
from resight.common.progress import Progress, counted
from resight.learning.self_training.pseudo_labels import as_vehicles, mutual_bests, same_pairs
from resight.learning.self_training.score_cache import ScoreCache
from resight.learning.self_training.unlabelled_reports import UnlabelledReport
from resight.learning.self_training.unlabelled_traffic import UnlabelledTraffic
from resight.learning.supervised.colour_fit import match_tones
from resight.learning.supervised.transfer_fit import learn_transfer, refine_transfer
from resight.learning.supervised.warp_search import PROBES, Probe, search_warps

BUDGET = 2500  # pairs that are scored in one pass
MIN_REVIEWED = 10  # operators' pairs, to guess the change from them too
TONE_CROPS = 150
PROBE_CANDIDATES = 16
TRUSTED_SHARE = 0.6  # of mutually best pairs. The fits outvote the wrong ones among them.
COLOUR_BLIND_DEPTH = 6
FURTHER_STEPS = 2  # for the best guess, which may still be far off


def find_teacher(
    traffic: UnlabelledTraffic, current: LinkScorer, progress: Progress
) -> tuple[LinkScorer, UnlabelledTraffic]:
    """The current model, or the default under a camera change. Also the traffic, narrowed by its matches."""
    default, trials = load_model(), []
    guesses, reviewed = _guesses(traffic), same_pairs(traffic, [])
    if len(reviewed) >= MIN_REVIEWED:
        guesses.append(learn_transfer(as_vehicles(reviewed)))
    for guess in counted(guesses, "Seeking the camera change", progress):
        change, narrowed = _improve(
            current.with_model(replace(_colour_blind(default), change=guess)), traffic
        )
        change, narrowed = _improve(current.with_model(replace(default, change=change)), narrowed)
        trials.append((current.with_model(replace(default, change=change)), narrowed))
    if not trials:
        return current, traffic
    teacher, narrowed = max(trials, key=lambda trial: _merit(*trial))
    for _ in range(FURTHER_STEPS):
        change, narrowed = _improve(teacher, narrowed)
        teacher = current.with_model(replace(default, change=change))
    return max((current, traffic), (teacher, narrowed), key=lambda trial: _merit(*trial))


def _guesses(traffic: UnlabelledTraffic) -> list[CameraTransfer]:
    @cache
    def centre_patch(earlier: UnlabelledReport) -> Integers:
        return Encoding(earlier.crop()).centre_patch

    windows = [[trip for trip in one if not trip.earlier.held_out] for one in traffic.latest_windows(BUDGET)]
    probes = [
        Probe(
            window[0].later.crop(),
            [centre_patch(trip.earlier) for trip in window[:: -(-len(window) // PROBE_CANDIDATES)]],
        )
        for window in windows[:: len(windows) // (2 * PROBES) + 1]
        if window
    ]
    if not probes:
        return []
    earlier, later = (
        [sighting.small_crops()[0] for sighting in sightings[-TONE_CROPS:]]
        for sightings in (traffic.earlier, traffic.later)
    )
    return search_warps(probes, match_tones(earlier, later))


def _colour_blind(model: Model) -> Model:
    """Hues mislead until pairs have shown how they change. Its scores only rank, so all stop at one depth."""
    thresholds = np.full_like(model.thresholds, np.inf)
    thresholds[:COLOUR_BLIND_DEPTH, 0] = -np.inf
    return replace(model, weights=model.weights * (1, 1, 0, 0, 1), thresholds=thresholds)


def _improve(scorer: LinkScorer, traffic: UnlabelledTraffic) -> tuple[CameraTransfer, UnlabelledTraffic]:
    ranked = list(mutual_bests(traffic, ScoreCache(scorer), BUDGET))
    trusted = ranked[: round(TRUSTED_SHARE * len(ranked))]
    pairs = same_pairs(traffic, trusted)
    change = refine_transfer(as_vehicles(pairs), scorer.model.change) if pairs else scorer.model.change
    return change, traffic.narrowed(trusted)


def _merit(scorer: LinkScorer, traffic: UnlabelledTraffic) -> float:
    """The evidence for a report's best match, on average, beyond what its number of candidates explains."""
    windows = traffic.latest_windows(BUDGET)
    if not windows:
        return 0
    scores = np.array(list(mutual_bests(traffic, ScoreCache(scorer), BUDGET).values()))
    return float(np.maximum(scores - np.log(np.mean(list(map(len, windows)))), 0).sum() / len(windows))

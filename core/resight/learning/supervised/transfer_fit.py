"""Learns a link's camera transfer from same pairs."""

import math
from collections.abc import Sequence

from resight.appearance.cascade.camera_transfer import CameraTransfer
from resight.appearance.cascade.encoding import Encoding
from resight.common.progress import Progress, silent, with_progress
from resight.datasets.labelled import LabelledVehicle
from resight.learning.supervised.colour_fit import fit_colours, match_tones
from resight.learning.supervised.warp_fit import fit_warp
from resight.learning.supervised.warp_search import Probe, mean_best_correlation, search_warps

MAX_PAIRS = 300
WARP_ITERATIONS = 3


def learn_transfer(vehicles: Sequence[LabelledVehicle], progress: Progress = silent) -> CameraTransfer:
    """Guess a few transfers, refine each, and then refine once more the one that aligns the pairs best."""
    sampled = vehicles[:: math.ceil(len(vehicles) / MAX_PAIRS)]
    earlier_crops = [vehicle.earlier[0] for vehicle in sampled]
    later_crops = [vehicle.later[0] for vehicle in sampled]
    probes = [
        Probe(later=later, centre_patches=[Encoding(earlier).centre_patch])
        for earlier, later in zip(earlier_crops, later_crops, strict=True)
    ]
    guesses = search_warps(probes, match_tones(earlier_crops, later_crops))
    refined = [
        refine_transfer(sampled, guess)
        for guess in with_progress(guesses, "Learning the camera change", progress)
    ]
    best = max(refined, key=lambda transfer: mean_best_correlation(probes, transfer))
    return refine_transfer(sampled, best)


def refine_transfer(vehicles: Sequence[LabelledVehicle], transfer: CameraTransfer) -> CameraTransfer:
    """Fit the warp and then the colours, starting from a transfer under which the pairs roughly align."""
    pairs = [(vehicle.earlier[0], vehicle.later[0]) for vehicle in vehicles]
    encoded_pairs = [(Encoding(earlier), later) for earlier, later in pairs]
    for _ in range(WARP_ITERATIONS):
        transfer = fit_warp(encoded_pairs, transfer)
    return fit_colours(pairs, transfer)

"""Learning a link's camera change from same pairs."""

from collections.abc import Sequence

from resight.appearance.cascade.camera_transfer import CameraTransfer
from resight.appearance.cascade.encoding import Encoding
from resight.common.progress import Progress, counted, silent
from resight.datasets.labelled import LabelledVehicle
from resight.learning.supervised.colour_fit import fit_colours, match_tones
from resight.learning.supervised.warp_fit import fit_warp
from resight.learning.supervised.warp_search import Probe, likeness, search_warps

MAX_PAIRS = 300
WARP_STEPS = 3


def learn_transfer(vehicles: Sequence[LabelledVehicle], progress: Progress = silent) -> CameraTransfer:
    some = vehicles[:: -(-len(vehicles) // MAX_PAIRS)]
    probes = [Probe(vehicle.later[0], [Encoding(vehicle.earlier[0]).centre_patch]) for vehicle in some]
    toned = match_tones([vehicle.earlier[0] for vehicle in some], [vehicle.later[0] for vehicle in some])
    guesses = counted(search_warps(probes, toned), "Learning the camera change", progress)
    best = max(
        (refine_transfer(some, guess) for guess in guesses), key=lambda change: likeness(probes, change)
    )
    return refine_transfer(some, best)


def refine_transfer(vehicles: Sequence[LabelledVehicle], change: CameraTransfer) -> CameraTransfer:
    pairs = [(vehicle.earlier[0], vehicle.later[0]) for vehicle in vehicles]
    encoded = [(Encoding(earlier), later) for earlier, later in pairs]
    for _ in range(WARP_STEPS):
        change = fit_warp(encoded, change)
    return fit_colours(pairs, change)

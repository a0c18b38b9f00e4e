"""Training from start to end."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from resight.appearance.cascade.alignment import NO_DISTORTION, align, build_warp_stack
from resight.appearance.cascade.camera_transfer import CameraTransfer
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.model import Model
from resight.common.arrays import Floats
from resight.common.errors import InputError
from resight.common.progress import Progress, counted, silent
from resight.datasets.labelled import LabelledVehicle
from resight.learning.supervised.calibration import calibrate, trace_groups
from resight.learning.supervised.groups import Different, Groups
from resight.learning.supervised.patch_model import fit_patch_model, sample_patches
from resight.learning.supervised.transfer_fit import learn_transfer

MIN_VEHICLES = 30


def require_enough(vehicles: Sequence[LabelledVehicle]) -> None:
    if len(vehicles) < MIN_VEHICLES:
        raise InputError(
            f"too few training pairs: {len(vehicles)} vehicles are seen by both cameras, "
            f"and at least {MIN_VEHICLES} are needed"
        )


def train(
    vehicles: Sequence[LabelledVehicle], *, any_camera: bool = False, progress: Progress = silent
) -> Model:
    """Learn a model. With `any_camera` it is meant for other cameras than these, and trusts theirs less."""
    if any_camera:
        return _fit(Groups(vehicles, any_camera), NO_DISTORTION, progress)
    return train_under(learn_transfer(vehicles, progress), vehicles, progress=progress)


def train_under(
    change: CameraTransfer,
    vehicles: Sequence[LabelledVehicle],
    *,
    different: Different | None = None,
    progress: Progress = silent,
) -> Model:
    """Learn the rest of a link's model, once its camera change is known."""
    corrected = [vehicle._replace(later=list(map(change.correct, vehicle.later))) for vehicle in vehicles]
    groups = Groups(corrected, any_camera=False, different=different)
    return replace(_fit(groups, typical_distortion(corrected), progress), change=change)


def _fit(groups: Groups, distortion: Floats, progress: Progress) -> Model:
    patch_model = fit_patch_model(sample_patches(counted(groups, "Sampling patches", progress), distortion))
    return calibrate(
        patch_model, trace_groups(counted(groups, "Calibrating cascades", progress), patch_model)
    )


def typical_distortion(vehicles: Sequence[LabelledVehicle]) -> Floats:
    """The median warp between a vehicle's two crops. Each pass searches around the last one's result."""
    some, distortion = vehicles[:: len(vehicles) // 100 + 1], NO_DISTORTION
    pairs = [
        (Encoding(vehicle.earlier[0]).centre_patch, Encoding(vehicle.later[0]).pyramid) for vehicle in some
    ]
    for _ in range(3):
        warps = [
            align(centre_patch, build_warp_stack(pyramid, distortion))[1][:, :2]
            for centre_patch, pyramid in pairs
        ]
        distortion = np.median(warps, axis=0)
    return distortion

"""Trains a model from labelled vehicles: the camera transfer, the patch model, and then its calibration."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from resight.appearance.cascade.alignment import NO_DISTORTION, align, build_warp_stack
from resight.appearance.cascade.camera_transfer import CameraTransfer
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.model import Model
from resight.common.arrays import Floats
from resight.common.errors import InputError
from resight.common.progress import Progress, silent, with_progress
from resight.datasets.labelled import LabelledVehicle
from resight.learning.supervised.calibration import calibrate, trace_groups
from resight.learning.supervised.groups import Different, Groups
from resight.learning.supervised.patch_model import fit_patch_model, sample_patches
from resight.learning.supervised.transfer_fit import learn_transfer

MIN_VEHICLES = 30
MAX_DISTORTION_PAIRS = 100
DISTORTION_PASSES = 3


def require_enough(vehicles: Sequence[LabelledVehicle]) -> None:
    """Raise an InputError if there are too few vehicles to train on."""
    if len(vehicles) < MIN_VEHICLES:
        raise InputError(
            f"too few training pairs: {len(vehicles)} vehicles are seen by both cameras, "
            f"and at least {MIN_VEHICLES} are needed"
        )


def train(
    vehicles: Sequence[LabelledVehicle], *, any_camera: bool = False, progress: Progress = silent
) -> Model:
    """Learn a model for the link that saw these vehicles.

    With `any_camera` the model is meant for other cameras. It then learns no camera transfer or distortion,
    and trains on random changes of camera instead.
    """
    if any_camera:
        return _fit_cascade(Groups(vehicles, any_camera=True), NO_DISTORTION, progress)
    return train_with_transfer(learn_transfer(vehicles, progress), vehicles, progress=progress)


def train_with_transfer(
    transfer: CameraTransfer,
    vehicles: Sequence[LabelledVehicle],
    *,
    different: Different | None = None,
    progress: Progress = silent,
) -> Model:
    """Learn the rest of a link's model, once its camera transfer is known."""
    corrected = []
    for vehicle in vehicles:
        later_crops = [transfer.correct(crop) for crop in vehicle.later]
        corrected.append(vehicle._replace(later=later_crops))
    groups = Groups(corrected, any_camera=False, different=different)
    model = _fit_cascade(groups, typical_distortion(corrected), progress)
    return replace(model, change=transfer)


def typical_distortion(vehicles: Sequence[LabelledVehicle]) -> Floats:
    """Return the median linear part of the warp between a vehicle's two crops.

    Each pass searches around the result of the one before, so it can follow a distortion that is too strong
    for one alignment.
    """
    sampled = vehicles[:: len(vehicles) // MAX_DISTORTION_PAIRS + 1]
    centre_patches = [Encoding(vehicle.earlier[0]).centre_patch for vehicle in sampled]
    later_pyramids = [Encoding(vehicle.later[0]).pyramid for vehicle in sampled]
    distortion = NO_DISTORTION
    for _ in range(DISTORTION_PASSES):
        linear_parts = []
        for centre_patch, pyramid in zip(centre_patches, later_pyramids, strict=True):
            _, warp = align(centre_patch, build_warp_stack(pyramid, distortion))
            linear_parts.append(warp[:, :2])
        distortion = np.median(linear_parts, axis=0)
    return distortion


def _fit_cascade(groups: Groups, distortion: Floats, progress: Progress) -> Model:
    samples = sample_patches(with_progress(groups, "Sampling patches", progress), distortion)
    patch_model = fit_patch_model(samples)
    traces = trace_groups(with_progress(groups, "Calibrating cascades", progress), patch_model)
    return calibrate(patch_model, traces)

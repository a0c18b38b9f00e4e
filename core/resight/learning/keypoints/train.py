"""Trains a link's descriptors: fits them to half of the vehicles, and calibrates them on the rest."""

from collections.abc import Sequence

import numpy as np

from resight.appearance.cascade.model import Model
from resight.appearance.keypoints.description import LearnedDescriptor
from resight.appearance.keypoints.evidence import Calibration
from resight.common.progress import Progress, silent
from resight.datasets.labelled import LabelledVehicle
from resight.learning.keypoints.calibration import calibrate, run_trials
from resight.learning.keypoints.fitting import Recipe, fit_descriptor

MAX_VEHICLES = 600  # that are used; more would give more keypoints than the fit takes


def train_descriptors(
    vehicles: Sequence[LabelledVehicle], model: Model, progress: Progress = silent
) -> tuple[LearnedDescriptor, Calibration]:
    """Return a descriptor for the vehicles' link, and its calibration for the scores of `model`."""
    fitting, held_out = split_for_calibration(vehicles)
    descriptor = fit_descriptor(fitting, Recipe(), progress)
    trials = run_trials(held_out, descriptor, model, progress)
    return descriptor, calibrate(trials, model)


def split_for_calibration(
    vehicles: Sequence[LabelledVehicle],
) -> tuple[list[LabelledVehicle], list[LabelledVehicle]]:
    """Draw up to MAX_VEHICLES at random. Return one half to fit to, and the other to calibrate on.

    A descriptor matches the vehicles that it was fitted to too well, so they cannot also calibrate it.
    """
    indices = np.random.default_rng(0).permutation(len(vehicles))[:MAX_VEHICLES]
    shuffled = [vehicles[index] for index in indices]
    return shuffled[::2], shuffled[1::2]

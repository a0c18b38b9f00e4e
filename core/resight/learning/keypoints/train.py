"""Training a link's descriptors from start to end."""

from collections.abc import Sequence

import numpy as np

from resight.appearance.cascade.model import Model
from resight.appearance.keypoints.description import Learned
from resight.appearance.keypoints.evidence import Calibration
from resight.common.progress import Progress, silent
from resight.datasets.labelled import LabelledVehicle
from resight.learning.keypoints.calibration import calibrate, run_trials
from resight.learning.keypoints.fitting import Recipe, fit_descriptor

MAX_VEHICLES = 600  # more would give more spots than the fit takes


def train_descriptors(
    vehicles: Sequence[LabelledVehicle], model: Model, progress: Progress = silent
) -> tuple[Learned, Calibration]:
    fitting, held_out = halve(vehicles)
    descriptor = fit_descriptor(fitting, Recipe(), progress)
    return descriptor, calibrate(run_trials(held_out, descriptor, model, progress), model)


def halve(vehicles: Sequence[LabelledVehicle]) -> tuple[list[LabelledVehicle], list[LabelledVehicle]]:
    """Descriptors match the vehicles that they were fitted to too well, so others calibrate them."""
    drawn = [vehicles[index] for index in np.random.default_rng(0).permutation(len(vehicles))[:MAX_VEHICLES]]
    return drawn[::2], drawn[1::2]

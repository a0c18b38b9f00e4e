"""Training from start to end."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from resight.errors import InputError
from resight.identification.model import Model
from resight.progress import Progress, silent
from resight.training import calibration
from resight.training.groups import Group, Groups, Vehicle
from resight.training.patch_model import fit_patch_model, sample_patches

MIN_VEHICLES = 30


def train(vehicles: Sequence[Vehicle], *, any_camera: bool = False, progress: Progress = silent) -> Model:
    """Learn a model. With `any_camera` it is meant for other cameras than these, and trusts theirs less."""
    if len(vehicles) < MIN_VEHICLES:
        raise InputError(
            f"too few training pairs: {len(vehicles)} vehicles are seen by both cameras, "
            f"and at least {MIN_VEHICLES} are needed"
        )
    groups = Groups(vehicles, any_camera)

    def counted(stage: str) -> Iterator[Group]:
        for done, group in enumerate(groups, 1):
            yield group
            progress(stage, done / len(groups))

    unset = np.zeros(0)
    patch_model = fit_patch_model(sample_patches(counted("Sampling patches")))
    model = Model(*patch_model, weights=unset, thresholds=unset, cohort_prior=unset, cohort_weights=unset)
    traces = calibration.trace_groups(counted("Calibrating cascades"), model)
    weights = calibration.fit_weights(traces)
    thresholds = calibration.fit_thresholds(traces, weights)
    prior, cohort_weights = calibration.fit_cohort(traces, weights, thresholds)
    return replace(
        model, weights=weights, thresholds=thresholds, cohort_prior=prior, cohort_weights=cohort_weights
    )

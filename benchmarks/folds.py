"""The one split of the training vehicles that every cross-validating benchmark uses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from resight.datasets.labelled import LabelledVehicle

FOLD_COUNT = 2
SEED = 1


class Fold(NamedTuple):
    """One round of cross-validation: the vehicles to train on, and the others to measure on."""

    training: list[LabelledVehicle]
    held_out: list[LabelledVehicle]


def split_into_folds(vehicles: Sequence[LabelledVehicle]) -> tuple[list[Fold], np.random.Generator]:
    """Return the folds, and the generator that drew them, from which to draw synthetic changes of camera."""
    random = np.random.default_rng(SEED)
    fold_of_vehicle = random.permutation(len(vehicles)) % FOLD_COUNT
    folds = []
    for fold in range(FOLD_COUNT):
        training = [vehicles[index] for index in np.flatnonzero(fold_of_vehicle != fold).tolist()]
        held_out = [vehicles[index] for index in np.flatnonzero(fold_of_vehicle == fold).tolist()]
        folds.append(Fold(training=training, held_out=held_out))
    return folds, random

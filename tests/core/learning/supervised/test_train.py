from itertools import pairwise

import cv2
import numpy as np
import pytest

from resight.datasets.labelled import LabelledVehicle
from resight.evaluation import holdout
from resight.evaluation.holdout import check_against_default
from resight.learning.supervised.train import train, typical_distortion
from tests.support.samples import crop

pytestmark = pytest.mark.slow

SIDE = 96


def distorted(image, distortion):
    """Square an image, and apply a linear map to it about its centre."""
    centre = SIDE / 2
    warp = np.column_stack([distortion, centre - np.sum(distortion, axis=1) * centre])
    squared = cv2.resize(image, (SIDE, SIDE))
    return cv2.warpAffine(squared, warp, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)


def test_a_links_typical_distortion_is_recovered():
    true_distortion = [[0.7, 0.3], [0, 1]]
    crops = [crop(vehicle, "north") for vehicle in range(12)]
    vehicles = [LabelledVehicle([image], [distorted(image, true_distortion)]) for image in crops]
    np.testing.assert_allclose(typical_distortion(vehicles), true_distortion, atol=0.07)


def test_the_check_sees_a_model_that_has_learned_its_link():
    def at_later_camera(image):
        squeezed = distorted(image, [[0.62, 0.3], [0, 1]])
        return cv2.cvtColor(squeezed, cv2.COLOR_BGR2RGB)  # swaps red with blue

    crops = [crop(vehicle, "north") for vehicle in range(45)]
    vehicles = [LabelledVehicle([image], [at_later_camera(image)]) for image in crops]
    assert check_against_default(vehicles, any_camera=False).verdict == "better"


def test_the_check_sees_a_model_that_has_learned_nothing(monkeypatch):
    vehicles = [LabelledVehicle([crop(vehicle, "north")], [crop(vehicle, "south")]) for vehicle in range(36)]

    def train_on_wrong_labels(training_vehicles, **options):
        mislabelled = [
            LabelledVehicle(vehicle.earlier, next_vehicle.later)
            for vehicle, next_vehicle in pairwise(training_vehicles)
        ]
        return train(mislabelled, **options)

    monkeypatch.setattr(holdout, "train", train_on_wrong_labels)
    assert check_against_default(vehicles, any_camera=False).verdict == "worse"

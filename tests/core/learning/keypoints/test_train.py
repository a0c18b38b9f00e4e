import numpy as np
import pytest

from resight.common.errors import InputError
from resight.datasets.labelled import LabelledVehicle
from resight.learning.keypoints.train import split_for_calibration, train_descriptors


def test_no_vehicle_both_fits_and_calibrates():
    fitting, held_out = split_for_calibration(range(31))
    assert sorted(fitting + held_out) == list(range(31))


def test_blank_crops_cannot_be_trained_on(model):
    blank = np.full((60, 80, 3), 90, np.uint8)
    with pytest.raises(InputError, match="keypoints"):
        train_descriptors([LabelledVehicle([blank], [blank])] * 30, model)

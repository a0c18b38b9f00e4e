import numpy as np
import pytest

from resight.appearance.keypoints.file import save_descriptors
from resight.datasets.labelled import LabelledVehicle
from resight.learning.keypoints.train import train_descriptors
from tests.support.samples import crop


@pytest.fixture(scope="session")
def trained(model):
    """A descriptor and its calibration, from vehicles of which two have no keypoints."""
    vehicles = [LabelledVehicle([crop(number, "north")], [crop(number, "south")]) for number in range(28)]
    blank = np.full((60, 80, 3), 90, np.uint8)
    blank_vehicles = [LabelledVehicle([blank], [blank])] * 2
    return train_descriptors(vehicles + blank_vehicles, model)


@pytest.fixture
def descriptor_file(trained, tmp_path):
    descriptor, calibration = trained
    path = tmp_path / "link.npz"
    save_descriptors(descriptor, calibration, path)
    return path

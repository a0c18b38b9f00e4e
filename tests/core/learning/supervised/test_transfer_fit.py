from dataclasses import replace

import cv2
import numpy as np
import pytest

from resight.appearance.cascade.camera_transfer import CORRECTED_SIDE, NO_TRANSFER, aspect_of
from resight.appearance.cascade.pyramid import square
from resight.datasets.labelled import LabelledVehicle
from resight.learning.supervised.transfer_fit import learn_transfer
from tests.support.samples import crop

SIZES = [(120, 80), (80, 120)]  # width and height


def roll_matrix(width, height):
    return cv2.getRotationMatrix2D((width / 2, height / 2), 30, 0.9)


def at_later_camera(image):
    """Return an image mirrored, rolled, darker, and with its channels in another order."""
    height, width = image.shape[:2]
    mirrored = cv2.flip(image, 1)
    rolled = cv2.warpAffine(
        mirrored, roll_matrix(width, height), (width, height), borderMode=cv2.BORDER_REPLICATE
    )
    return (200 * (rolled[..., [1, 2, 0]] / 255) ** 1.4).astype(np.uint8)


@pytest.fixture(scope="module")
def vehicles():
    crops = [cv2.resize(crop(vehicle, "north"), SIZES[vehicle % 2]) for vehicle in range(16)]
    return [LabelledVehicle([image], [at_later_camera(image)]) for image in crops]


@pytest.fixture(scope="module")
def transfer(vehicles):
    return learn_transfer(vehicles)


@pytest.mark.parametrize(("width", "height"), SIZES)
def test_a_mirror_and_a_roll_are_recovered_for_wide_and_tall_crops(transfer, width, height):
    points = np.array([(0.3, 0.3), (0.7, 0.35), (0.5, 0.7)])
    x, y = points.T
    mirrored_pixels = np.column_stack([(1 - x) * width, y * height, np.ones(len(points))])
    expected = mirrored_pixels @ roll_matrix(width, height).T / (width, height)
    np.testing.assert_allclose(transfer.uncorrected_points(points, width / height), expected, atol=0.03)


def test_a_corrected_crop_has_the_earlier_cameras_colours(vehicles, transfer):
    def central_colours(image):
        return cv2.resize(square(image)[16:48, 16:48], (4, 4), interpolation=cv2.INTER_AREA).astype(float)

    def mean_error(tried_transfer):
        corrected = [central_colours(tried_transfer.correct(vehicle.later[0])) for vehicle in vehicles]
        expected = [central_colours(vehicle.earlier[0]) for vehicle in vehicles]
        return np.abs(np.subtract(corrected, expected)).mean()

    tones_alone = replace(transfer, colours=NO_TRANSFER.colours)
    assert mean_error(transfer) < mean_error(tones_alone) / 3


def test_a_box_is_traced_back_to_what_it_showed(transfer):
    stored = np.zeros((120, 80, 3), np.uint8)
    stored[36:48, 20:28] = 255  # centred at x = 0.3 and y = 0.35
    corrected_box = np.array(cv2.boundingRect(transfer.straighten(stored)[..., 0])) / CORRECTED_SIDE
    left, top, width, height = transfer.uncorrected_box(tuple(corrected_box), aspect_of(stored))
    assert (left + width / 2, top + height / 2) == pytest.approx((0.3, 0.35), abs=0.02)

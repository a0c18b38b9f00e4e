from dataclasses import replace

import cv2
import numpy as np
import pytest

from resight.appearance.cascade.camera_transfer import NO_TRANSFER, aspect_of
from resight.appearance.cascade.pyramid import square
from resight.datasets.labelled import LabelledVehicle
from resight.learning.supervised.groups import Groups, TooFewDifferentError
from resight.learning.supervised.transfer_fit import learn_transfer
from tests.support.samples import crop

SIZES = [(120, 80), (80, 120)]


def roll(size):
    return cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), 30, 0.9)


def seen_otherwise(image):
    """Mirrored, rolled, darker, and with its channels in another order."""
    size = image.shape[1::-1]
    turned = cv2.warpAffine(cv2.flip(image, 1), roll(size), size, borderMode=cv2.BORDER_REPLICATE)
    return (200 * (turned[..., [1, 2, 0]] / 255) ** 1.4).astype(np.uint8)


@pytest.fixture(scope="module")
def vehicles():
    crops = [cv2.resize(crop(n, "north"), SIZES[n % 2]) for n in range(16)]
    return [LabelledVehicle([image], [seen_otherwise(image)]) for image in crops]


@pytest.fixture(scope="module")
def change(vehicles):
    return learn_transfer(vehicles)


@pytest.mark.parametrize("size", SIZES)
def test_a_mirror_and_a_roll_are_recovered_for_wide_and_tall_crops(change, size):
    points = np.array([(0.3, 0.3), (0.7, 0.35), (0.5, 0.7)])
    mirrored = np.column_stack([(1 - points[:, 0]) * size[0], points[:, 1] * size[1], np.ones(3)])
    expected = mirrored @ roll(size).T / size
    np.testing.assert_allclose(change.uncorrected(points, size[0] / size[1]), expected, atol=0.03)


def test_a_corrected_crop_has_the_earlier_cameras_colours(vehicles, change):
    def middle(image):
        return cv2.resize(square(image)[16:48, 16:48], (4, 4), interpolation=cv2.INTER_AREA).astype(float)

    def error(correct):
        return np.abs([middle(correct(one.later[0])) - middle(one.earlier[0]) for one in vehicles]).mean()

    tones_alone = replace(change, colours=NO_TRANSFER.colours)
    assert error(change.correct) < error(tones_alone.correct) / 3


def test_a_box_is_traced_back_to_what_it_showed(change):
    stored = np.zeros((120, 80, 3), np.uint8)
    stored[36:48, 20:28] = 255
    left, top, width, height = np.array(cv2.boundingRect(change.straighten(stored)[..., 0])) / 64
    box = change.uncorrected_box((left, top, width, height), aspect_of(stored))
    assert (box[0] + box[2] / 2, box[1] + box[3] / 2) == pytest.approx((0.3, 0.35), abs=0.02)


def test_vehicles_that_may_be_one_never_share_a_group(vehicles):
    twice = vehicles + vehicles
    groups = Groups(twice, False, lambda one, others: all((one - other) % 16 for other in others))
    for group in groups:
        assert len({earlier.middle.tobytes() for earlier in group.earlier}) == len(group.earlier) > 2
    with pytest.raises(TooFewDifferentError):
        Groups(twice, False, lambda one, others: False)

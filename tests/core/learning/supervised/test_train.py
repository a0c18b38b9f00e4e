from itertools import pairwise

import cv2
import numpy as np

from resight.datasets.labelled import LabelledVehicle
from resight.evaluation import holdout
from resight.evaluation.holdout import check_against_default
from resight.learning.supervised.train import train, typical_distortion
from tests.support.samples import crop


def warped(image, linear):
    warp = np.column_stack([linear, 48 - np.sum(linear, axis=1) * 48])
    return cv2.warpAffine(cv2.resize(image, (96, 96)), warp, (96, 96), borderMode=cv2.BORDER_REPLICATE)


def test_a_links_typical_distortion_is_recovered():
    true = [[0.7, 0.3], [0, 1]]
    vehicles = [LabelledVehicle([crop(n, "north")], [warped(crop(n, "north"), true)]) for n in range(12)]
    np.testing.assert_allclose(typical_distortion(vehicles), true, atol=0.07)


def test_the_check_sees_a_model_that_has_learned_its_link():
    # The second camera squeezes the view, and swaps red with blue.
    vehicles = [
        LabelledVehicle(
            [crop(n, "north")], [warped(crop(n, "north"), [[0.62, 0.3], [0, 1]])[..., ::-1].copy()]
        )
        for n in range(45)
    ]
    assert check_against_default(vehicles, any_camera=False).verdict == "better"


def test_the_check_sees_a_model_that_has_learned_nothing(monkeypatch):
    vehicles = [LabelledVehicle([crop(n, "north")], [crop(n, "south")]) for n in range(36)]

    def train_on_wrong_labels(kept, **options):
        return train([LabelledVehicle(a.earlier, b.later) for a, b in pairwise(kept)], **options)

    monkeypatch.setattr(holdout, "train", train_on_wrong_labels)
    assert check_against_default(vehicles, any_camera=False).verdict == "worse"

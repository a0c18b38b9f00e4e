from dataclasses import replace

import cv2
import numpy as np
import pytest

from resight.appearance.all_pairs import score_pairs
from resight.appearance.scorer import LinkScorer
from resight.evaluation.metrics import rank
from resight.imaging.crops import decode_crop, encode_crop
from resight.learning.self_training.train import TrainingData, self_train
from resight.learning.supervised import warp_search
from tests.support.samples import crop, report, traffic

WINDOW_S = (20, 80)


def leaning(image):
    size = image.shape[1::-1]
    roll = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), -35, 0.9)
    turned = cv2.warpAffine(image, roll, size, borderMode=cv2.BORDER_REPLICATE)
    return (turned[..., [1, 2, 0]] * (0.6, 0.8, 1)).astype(np.uint8)


def by_camera(reports):
    return [[one for one in reports if one.camera == camera] for camera in ("north", "south")]


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(warp_search, "PROBES", 12)
    monkeypatch.setattr(warp_search, "MOVES", 1)


def test_a_link_teaches_itself_a_camera_that_the_default_cannot_match(model):
    earlier, later = by_camera(traffic(110))
    later = [replace(one, crops=(encode_crop(leaning(decode_crop(one.crops[0]))),)) for one in later]
    lesson = self_train(TrainingData(earlier, later, WINDOW_S), LinkScorer(model))
    assert lesson.model, lesson.reason
    unseen = [crop(n, "north") for n in range(110, 140)], [leaning(crop(n, "south")) for n in range(110, 140)]
    assert rank([score_pairs(*unseen, LinkScorer(model)).score]).rank1 < 0.5
    assert rank([score_pairs(*unseen, LinkScorer(lesson.model)).score]).rank1 > 0.9


def test_cameras_that_share_no_traffic_teach_nothing(model):
    earlier = [report(n, "north", 4 * n) for n in range(70)]
    later = [report(n + 70, "south", 4 * n + 40) for n in range(70)]
    lesson = self_train(TrainingData(earlier, later, WINDOW_S), LinkScorer(model))
    assert lesson.model is None
    assert "Too few confident matches" in lesson.reason


def test_cameras_that_ran_at_other_times_teach_nothing(model):
    earlier, later = by_camera(traffic(70))
    later = [replace(one, time_us=one.time_us + 10**10) for one in later]
    assert self_train(TrainingData(earlier, later, WINDOW_S), LinkScorer(model))[:3] == (None, 0, 0)


@pytest.mark.parametrize(
    "crops",
    [(), (b"broken",), (encode_crop(np.zeros((40, 40, 3), np.uint8)),), report(1, "south", 0).crops],
    ids=["none", "broken", "blank", "frozen"],
)
def test_useless_crops_are_too_little_traffic(model, crops):
    earlier, later = by_camera(traffic(70))
    lesson = self_train(
        TrainingData(earlier, [replace(one, crops=crops) for one in later], WINDOW_S), LinkScorer(model)
    )
    assert lesson.model is None
    assert lesson.reason.startswith("Too little traffic")

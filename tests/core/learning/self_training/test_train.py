from dataclasses import replace

import cv2
import numpy as np
import pytest

from resight.appearance.scorer import LinkScorer
from resight.evaluation.metrics import rank
from resight.imaging.crops import decode_crop, encode_crop
from resight.learning.self_training import train
from resight.learning.self_training.bootstrap import StartingPoint
from resight.learning.self_training.score_cache import ScoreCache
from resight.learning.self_training.train import TrainingData, self_train
from resight.learning.self_training.validation import Comparison, Overconfidence
from resight.learning.supervised import warp_search
from resight.links.all_pairs import score_pairs
from tests.support.samples import crop, report, traffic

WINDOW_S = (20, 80)


def leaning(image):
    """The picture as a camera that leans, and has other colours, would see it."""
    height, width = image.shape[:2]
    roll = cv2.getRotationMatrix2D((width / 2, height / 2), -35, 0.9)
    turned = cv2.warpAffine(image, roll, (width, height), borderMode=cv2.BORDER_REPLICATE)
    return (turned[..., [1, 2, 0]] * (0.6, 0.8, 1)).astype(np.uint8)


def with_leaning_crop(original):
    return replace(original, crops=(encode_crop(leaning(decode_crop(original.crops[0]))),))


def by_camera(reports):
    earlier = [report for report in reports if report.camera == "north"]
    later = [report for report in reports if report.camera == "south"]
    return earlier, later


def train_on(earlier, later, model):
    return self_train(TrainingData(earlier, later, WINDOW_S), LinkScorer(model))


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(warp_search, "PROBES", 12)
    monkeypatch.setattr(warp_search, "MOVES", 1)


@pytest.mark.slow
def test_a_link_learns_a_camera_that_the_default_model_cannot_match(model):
    earlier, later = by_camera(traffic(110))
    result = train_on(earlier, list(map(with_leaning_crop, later)), model)
    assert result.model, result.reason

    unseen_earlier = [crop(vehicle, "north") for vehicle in range(110, 140)]
    unseen_later = [leaning(crop(vehicle, "south")) for vehicle in range(110, 140)]

    def rank1(model):
        return rank([score_pairs(unseen_earlier, unseen_later, LinkScorer(model)).score]).rank1

    assert rank1(model) < 0.5
    assert rank1(result.model) > 0.9


@pytest.mark.slow
def test_cameras_that_share_no_traffic_give_no_model(model):
    earlier = [report(vehicle, "north", 4 * vehicle) for vehicle in range(70)]
    later = [report(vehicle + 70, "south", 4 * vehicle + 40) for vehicle in range(70)]
    result = train_on(earlier, later, model)
    assert result.model is None
    assert "Too few confident matches" in result.reason


@pytest.fixture
def trained_on(monkeypatch, model):
    """Skip the search and the training, and collect the vehicles that would have been trained on."""
    collected = []

    def start_as_it_is(link_traffic, current, progress):
        return StartingPoint(ScoreCache(current), link_traffic)

    def collect(transfer, vehicles, **options):
        collected.extend(vehicles)
        return model

    monkeypatch.setattr(train, "find_starting_point", start_as_it_is)
    monkeypatch.setattr(train, "choose_transfer", lambda *arguments: model.change)
    monkeypatch.setattr(train, "train_with_transfer", collect)
    return collected


def test_a_better_model_is_refused_if_it_is_overconfident(model, trained_on, monkeypatch):
    excess = Overconfidence(ratio=100, impostors=2000, found=40, allowed=5.2)
    comparison = Comparison(current=0.1, new=0.7, standard_error=0.05, overconfidence=excess)
    monkeypatch.setattr(train, "compare_models", lambda *arguments, **links: comparison)
    result = train_on(*by_camera(traffic(110)), model)
    assert result.model is None
    assert result.refused is model
    assert result.reason == (
        "The new model is overconfident: of 2000 pairs that time rules out, "
        "it gives 40 odds of 100 to 1 or more, and true odds allow 5."
    )


def test_a_privacy_mask_is_not_trained_on(model, trained_on):
    def masked(original):
        image = decode_crop(original.crops[0]).copy()
        height, width = image.shape[:2]
        image[height // 5 : 2 * height // 5, width // 4 : 3 * width // 4] = 0
        return replace(original, crops=(encode_crop(image),))

    train_on(*by_camera([masked(original) for original in traffic(110)]), model)
    crops = [crop for vehicle in trained_on for crop in (vehicle.earlier[0], vehicle.later[0])]
    assert np.median([image[3 * len(image) // 10, image.shape[1] // 2].max() for image in crops]) > 20


def test_cameras_that_ran_at_other_times_give_no_model(model):
    earlier, later = by_camera(traffic(70))
    hours_later = [replace(report, time_us=report.time_us + 10**10) for report in later]
    result = train_on(earlier, hours_later, model)
    assert result.model is None
    assert result.same_pairs == 0
    assert result.held_out == 0


@pytest.mark.parametrize(
    "crops",
    [(), (b"broken",), (encode_crop(np.zeros((40, 40, 3), np.uint8)),), report(1, "south", 0).crops],
    ids=["none", "broken", "blank", "frozen"],
)
def test_useless_crops_are_too_little_traffic(model, crops):
    earlier, later = by_camera(traffic(70))
    result = train_on(earlier, [replace(report, crops=crops) for report in later], model)
    assert result.model is None
    assert result.reason.startswith("Too little traffic")

import cv2
import numpy as np
import pytest

from resight.appearance.keypoints.description import Learned, Sift, describe
from resight.appearance.keypoints.keypoints import Sampling, sample_patches
from resight.appearance.keypoints.matching import agreeing_matches
from resight.appearance.keypoints.patches import patch_vectors
from resight.evaluation.keypoints.voting import UNRECOGNIZED, References, confusion
from resight.learning.keypoints.whitening import principal_components

SAMPLING = Sampling(side=128, keypoints=100, span=6, upright=False)


def texture(seed):
    noise = np.random.default_rng(seed).integers(256, size=(20, 20), dtype=np.uint8)
    return cv2.resize(noise, (128, 128), interpolation=cv2.INTER_CUBIC)


@pytest.fixture(params=["normalized", "gradient", "pooled", "sift"], scope="module")
def descriptor(request):
    if request.param == "sift":
        return Sift(SAMPLING)
    vectors = patch_vectors(sample_patches(texture(9), SAMPLING), request.param)
    return Learned(SAMPLING, request.param, principal_components(vectors))


def test_matches_follow_a_known_turn_zoom_and_change_of_light(descriptor):
    warp = cv2.getRotationMatrix2D((60, 70), 30, 1.2)
    moved = cv2.warpAffine(texture(0), warp, (128, 128), borderMode=cv2.BORDER_REPLICATE) // 2 + 40
    first, second = describe(texture(0), descriptor), describe(moved, descriptor)
    matches = agreeing_matches(first, second)
    expected = first.keypoints[matches.first, :2] @ warp[:, :2].T + warp[:, 2]
    assert len(matches.first) >= 20
    assert np.median(np.linalg.norm(expected - second.keypoints[matches.second, :2], axis=1)) < 1


def test_another_image_or_an_implausible_turn_has_few_matches(descriptor):
    first = describe(texture(0), descriptor)
    for other in (texture(1), cv2.rotate(texture(0), cv2.ROTATE_180)):
        assert len(agreeing_matches(first, describe(other, descriptor)).first) <= 4


@pytest.mark.parametrize("shape", [(12, 12, 3), (12, 320, 3), (90, 60)])
def test_a_blank_image_has_no_keypoints_and_no_matches(descriptor, shape):
    blank, other = describe(np.full(shape, 90, np.uint8), descriptor), describe(texture(0), descriptor)
    assert blank.values.shape == (0, other.values.shape[1])
    assert len(agreeing_matches(blank, other).first) == len(agreeing_matches(other, blank).first) == 0


def test_the_two_votes_can_differ_and_an_image_can_be_left_out():
    axes = np.eye(6)
    references = References([axes[:1], axes[1:2], axes[2:3], axes[3:]], np.array([0, 0, 0, 1]))
    votes = references.votes(axes[:5])
    assert (references.by_class(votes), references.by_image(votes)) == (0, 1)
    assert references.votes(axes[3:], without=3)[3] == 0
    assert references.by_class(references.votes(axes[:0])) == UNRECOGNIZED


def test_an_unrecognized_image_counts_as_an_error():
    assert confusion(np.array([0, 0, 1]), [0, UNRECOGNIZED, 0]).tolist() == [[0.5, 0], [1, 0]]

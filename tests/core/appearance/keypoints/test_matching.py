import cv2
import numpy as np
import pytest

from resight.appearance.keypoints.description import LearnedDescriptor, Sift, describe
from resight.appearance.keypoints.keypoints import Sampling, sample_patches
from resight.appearance.keypoints.matching import agreeing_matches
from resight.appearance.keypoints.patches import patch_vectors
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
    return LearnedDescriptor(SAMPLING, request.param, principal_components(vectors))


def test_matches_follow_a_known_turn_zoom_and_change_of_light(descriptor):
    warp = cv2.getRotationMatrix2D(center=(60, 70), angle=30, scale=1.2)
    moved = cv2.warpAffine(texture(0), warp, (128, 128), borderMode=cv2.BORDER_REPLICATE)
    faded = moved // 2 + 40
    first = describe(texture(0), descriptor)
    second = describe(faded, descriptor)

    matches = agreeing_matches(first, second)

    expected_positions = first.keypoints[matches.first, :2] @ warp[:, :2].T + warp[:, 2]
    errors_px = np.linalg.norm(expected_positions - second.keypoints[matches.second, :2], axis=1)
    assert len(matches) >= 20
    assert np.median(errors_px) < 1


def test_another_image_or_an_implausible_turn_has_few_matches(descriptor):
    first = describe(texture(0), descriptor)
    for other in (texture(1), cv2.rotate(texture(0), cv2.ROTATE_180)):
        assert len(agreeing_matches(first, describe(other, descriptor))) <= 4


@pytest.mark.parametrize("shape", [(12, 12, 3), (12, 320, 3), (90, 60)])
def test_a_blank_image_has_no_keypoints_and_no_matches(descriptor, shape):
    blank = describe(np.full(shape, 90, np.uint8), descriptor)
    textured = describe(texture(0), descriptor)
    assert blank.values.shape == (0, textured.values.shape[1])
    assert len(agreeing_matches(blank, textured)) == 0
    assert len(agreeing_matches(textured, blank)) == 0

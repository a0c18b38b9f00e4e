import numpy as np
import pytest

from resight.evaluation.keypoints.voting import UNRECOGNIZED, References, confusion

KEYPOINTS = np.eye(6)  # the values of six keypoints, no two alike


@pytest.fixture
def references():
    """Class 0 has three images with one keypoint each, and class 1 has one image with three."""
    values_by_image = [KEYPOINTS[:1], KEYPOINTS[1:2], KEYPOINTS[2:3], KEYPOINTS[3:]]
    return References(values_by_image, labels=np.array([0, 0, 0, 1]))


def test_the_votes_by_class_and_by_image_can_differ(references):
    votes = references.votes(KEYPOINTS[:5])
    assert references.by_class(votes) == 0
    assert references.by_image(votes) == 1


def test_an_image_that_is_left_out_gets_no_votes(references):
    assert references.votes(KEYPOINTS[3:], without=3)[3] == 0


def test_an_image_with_no_keypoints_is_unrecognized(references):
    assert references.by_class(references.votes(KEYPOINTS[:0])) == UNRECOGNIZED


def test_an_unrecognized_image_counts_as_an_error():
    assert confusion(np.array([0, 0, 1]), [0, UNRECOGNIZED, 0]).tolist() == [[0.5, 0], [1, 0]]

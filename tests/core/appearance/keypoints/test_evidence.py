import numpy as np

from resight.appearance.cascade.cascade import BLANK_SCORE
from resight.appearance.keypoints.evidence import MAX_CONTRIBUTION
from resight.appearance.keypoints.file import load_descriptors
from resight.imaging.augmentation import misframe
from tests.support.samples import crop


def weigh_crops(descriptors, earlier, later):
    return descriptors.weigh(descriptors.describe(earlier), descriptors.describe(later), cascade_score=0)


def test_a_turned_crop_gains_most_against_the_same_vehicle(descriptor_file, model):
    descriptors = load_descriptors(descriptor_file, model)
    random = np.random.default_rng(0)
    crops = [crop(number, "north") for number in range(100, 106)]
    earlier = [descriptors.describe(image) for image in crops]
    later = [descriptors.describe(misframe(image, random, 20)) for image in crops]

    contributions = np.zeros((6, 6))
    for row, column in np.ndindex(contributions.shape):
        contributions[row, column] = descriptors.weigh(earlier[row], later[column], 0).contribution

    assert contributions.argmax(axis=0).tolist() == list(range(6))
    assert np.diag(contributions).min() > 0
    other_vehicles = contributions[~np.eye(6, dtype=bool)]
    assert np.median(other_vehicles) < 0
    assert np.abs(contributions).max() <= MAX_CONTRIBUTION


def test_evidence_is_repeatable_and_in_fractions_of_the_crops(descriptor_file):
    whole = crop(100, "north")
    without_left_fifth = whole[:, whole.shape[1] // 5 :]
    evidence = weigh_crops(load_descriptors(descriptor_file), whole, without_left_fifth)
    assert weigh_crops(load_descriptors(descriptor_file), whole, without_left_fifth) == evidence

    earlier = np.array([match.earlier for match in evidence.matches])
    later = np.array([match.later for match in evidence.matches])
    later_in_whole = later * (0.8, 1) + (0.2, 0)
    assert np.median(np.abs(later_in_whole - earlier)) < 0.02


def test_no_keypoints_give_no_evidence(descriptor_file):
    descriptors = load_descriptors(descriptor_file)
    blank = np.full((60, 80, 3), 90, np.uint8)
    vehicle = crop(100, "north")
    assert weigh_crops(descriptors, blank, vehicle) is None
    assert weigh_crops(descriptors, vehicle, blank) is None


def test_only_middling_scores_are_undecided(descriptor_file):
    descriptors = load_descriptors(descriptor_file)
    assert not descriptors.is_undecided(BLANK_SCORE)
    assert descriptors.is_undecided(0)
    assert not descriptors.is_undecided(30)

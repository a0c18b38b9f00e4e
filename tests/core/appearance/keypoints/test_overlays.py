"""Under an overlay, a pair's evidence ignores what is hidden, and still points into the stored crops."""

import cv2
import numpy as np
import pytest

from resight.appearance.cameras import CameraProfile, Cameras
from resight.appearance.gallery import report_of_images
from resight.appearance.keypoints.cue import KeypointCue
from resight.appearance.keypoints.evidence import LinkDescriptors
from resight.appearance.scorer import LinkScorer
from resight.imaging.constant_parts import FAR_SIDE, GRID_SIDE, Box
from resight.imaging.overlay import BOX_MARGIN, Overlay
from tests.support.samples import crop

SIZE = (160, 120)
BAR_ROWS = 40
TOP_BAR = Overlay(boxes=(Box("top left", 0, 0, FAR_SIDE, BAR_ROWS - BOX_MARGIN),))
PADDING = Overlay(padded=True)
LOGO = Box("crop", 16, 12, 80, 52)


@pytest.fixture
def scorer(model, trained):
    """A scorer that compares the keypoints of every pair."""
    descriptor, calibration = trained
    always = calibration._replace(undecided=(-np.inf, np.inf))
    return LinkScorer(model, [KeypointCue(LinkDescriptors("trained", descriptor, always))])


def picture(vehicle, camera):
    return cv2.resize(crop(vehicle, camera), SIZE)


def explain(scorer, earlier, later, earlier_overlay=None, later_overlay=None):
    cameras = Cameras(
        earlier=CameraProfile(overlay=earlier_overlay), later=CameraProfile(overlay=later_overlay)
    )
    return scorer.with_cameras(cameras).explain(report_of_images(earlier), report_of_images(later))


def in_pixels(fractions, image):
    """Turn rows of points, or of boxes, into pixels."""
    height, width = image.shape[:2]
    return np.multiply(fractions, np.resize((width, height), len(fractions[0])))


def test_patches_and_keypoints_are_placed_in_the_stored_crops(scorer):
    earlier = cv2.copyMakeBorder(picture(3, "north"), BAR_ROWS, 0, 0, 0, cv2.BORDER_CONSTANT)
    later = cv2.copyMakeBorder(picture(3, "south"), 16, 16, 48, 48, cv2.BORDER_CONSTANT)
    trimmed_earlier = TOP_BAR.remove(earlier)
    trimmed_later = PADDING.remove(later)
    earlier_corner = (0, BAR_ROWS)
    later_corner = np.subtract(later.shape, trimmed_later.shape)[1::-1] / 2
    assert later_corner == pytest.approx((48, 16), abs=2)

    stored = explain(scorer, earlier, later, TOP_BAR, PADDING)
    trimmed = explain(scorer, trimmed_earlier, trimmed_later)

    assert stored.score == trimmed.score
    assert stored.keypoints.matches
    sides = [
        ("earlier", earlier, trimmed_earlier, earlier_corner),
        ("later", later, trimmed_later, later_corner),
    ]
    for side, stored_crop, trimmed_crop, corner in sides:
        boxes = in_pixels([getattr(patch, f"{side}_box") for patch in stored.patches], stored_crop)
        trimmed_boxes = in_pixels([getattr(patch, f"{side}_box") for patch in trimmed.patches], trimmed_crop)
        np.testing.assert_allclose(boxes, np.add(trimmed_boxes, (*corner, 0, 0)), atol=1)
        points = in_pixels([getattr(match, side) for match in stored.keypoints.matches], stored_crop)
        trimmed_points = in_pixels(
            [getattr(match, side) for match in trimmed.keypoints.matches], trimmed_crop
        )
        np.testing.assert_allclose(points, trimmed_points + corner, atol=1)


def with_logo(image):
    rows, columns = LOGO.pixels(*SIZE)
    height, width = image[rows, columns].shape[:2]
    blotches = np.random.default_rng(0).integers(0, 256, (8, 14, 1), np.uint8)
    image[rows, columns] = cv2.resize(blotches, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]
    return image


def matches_on_logo(evidence):
    left, top, right, bottom = np.divide(LOGO[1:], GRID_SIDE)
    points = [point for match in evidence.keypoints.matches for point in (match.earlier, match.later)]
    return sum(left < x < right and top < y < bottom for x, y in points)


@pytest.mark.parametrize("later_vehicle", [3, 4], ids=["same", "different"])
def test_no_keypoint_is_matched_under_an_overlay(later_vehicle, scorer):
    earlier = with_logo(picture(3, "north"))
    later = with_logo(picture(later_vehicle, "south"))
    overlay = Overlay(boxes=(LOGO,))
    assert matches_on_logo(explain(scorer, earlier, later)) > 10
    assert matches_on_logo(explain(scorer, earlier, later, overlay, overlay)) == 0


def test_the_fill_of_one_picture_does_not_match_itself(scorer):
    image = with_logo(picture(3, "north"))
    overlay = Overlay(boxes=(LOGO,))
    evidence = explain(scorer, image, image, overlay, overlay)
    assert evidence.keypoints.matches
    assert matches_on_logo(evidence) == 0

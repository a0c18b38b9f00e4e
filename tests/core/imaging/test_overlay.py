from functools import cache, partial

import cv2
import numpy as np
import pytest

from resight.imaging.constant_parts import Box
from resight.imaging.overlay import Overlay, find_overlay
from resight.simulation.rendering import VIEWS, Renderer
from resight.simulation.traffic import LANES_M
from resight.simulation.vehicles import random_vehicle
from tests.support import drawn

BLACK = (0, 0, 0)
WHITE = (255, 255, 255)
RED = (0, 0, 220)
PADDING_GREY = (114, 114, 114)
WINDSCREEN = Overlay(boxes=(Box("crop", 19, 14, 77, 44),))


@cache
def traffic(view=0, fleet_share=0):
    """Return 24 crops of differing sizes."""
    random = np.random.default_rng(view)
    renderer = Renderer(VIEWS[view], random)
    crops = [renderer.crop(random_vehicle(random, fleet_share), random.choice(LANES_M)) for _ in range(24)]
    return [cv2.resize(crop, None, fx=random.uniform(1, 1.6), fy=random.uniform(0.8, 1.2)) for crop in crops]


def compressed(crop):
    return cv2.imdecode(cv2.imencode(".jpg", crop, (cv2.IMWRITE_JPEG_QUALITY, 85))[1], cv2.IMREAD_COLOR)


def painted(paint, crops=None):
    return [compressed(paint(crop.copy())) for crop in crops or traffic()]


def mask(crop, colour=BLACK):
    height, width = crop.shape[:2]
    crop[round(0.15 * height) : round(0.45 * height), round(0.2 * width) : round(0.8 * width)] = colour
    return crop


def disc(crop):
    height, width = crop.shape[:2]
    return cv2.ellipse(crop, (width // 2, height // 2), (width // 5, height // 5), 0, 0, 360, WHITE, -1)


def corner_caption(crop):
    return cv2.putText(crop, "CAM 03 N", (4, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.45, WHITE, 1, cv2.LINE_AA)


def clock_bar(crop):
    """Draw a bar along the bottom, with digits that differ from crop to crop."""
    bar = np.zeros((40, 240, 3), np.uint8)
    cv2.putText(bar, f"CAM 3 {crop.sum() % 10_000:04}", (8, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.9, WHITE, 2)
    height, width = crop.shape[:2]
    rows = round(height / 6)
    crop[-rows:] = cv2.resize(bar, (width, rows), interpolation=cv2.INTER_AREA)
    return crop


def rim(crop, colour=BLACK):
    rows, columns = np.array(crop.shape[:2]) // 8
    return cv2.copyMakeBorder(crop, rows, rows, columns, columns, cv2.BORDER_CONSTANT, value=colour)


def letterbox(crop, colour=BLACK):
    rows, columns = (max(crop.shape) - np.array(crop.shape[:2])) // 2
    return cv2.copyMakeBorder(crop, rows, rows, columns, columns, cv2.BORDER_CONSTANT, value=colour)


@pytest.mark.parametrize("view", range(len(VIEWS)))
@pytest.mark.parametrize("fleet_share", [0, 0.7, 1])
def test_ordinary_traffic_has_no_overlay(view, fleet_share):
    assert find_overlay([compressed(crop) for crop in traffic(view, fleet_share)]) is None


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda crop: cv2.subtract(crop, (135, 135, 135, 0)), id="black road"),
        pytest.param(lambda crop: cv2.add(crop, (140, 140, 140, 0)), id="white road"),
        pytest.param(lambda crop: crop[..., [1, 1, 1]], id="grey"),
        pytest.param(np.zeros_like, id="blank"),
    ],
)
def test_poor_light_is_no_overlay(change):
    assert find_overlay(painted(change)) is None


def test_a_picture_that_is_sent_again_counts_once():
    crops = painted(mask)
    assert find_overlay(crops[:1] * 40) is None
    assert find_overlay(crops[:5] * 8) is None
    assert find_overlay(crops[:1] * 40 + crops).is_like(WINDSCREEN)


def test_a_parked_vehicle_is_no_overlay():
    random = np.random.default_rng(0)
    parked = traffic()[0]
    crops = [
        compressed(cv2.convertScaleAbs(parked[top:, left:], alpha=random.uniform(0.7, 1.2)))
        for top, left in random.integers(0, 4, (40, 2))
    ]
    assert find_overlay(crops) is None


def test_drawn_cars_are_no_overlay():
    assert find_overlay([drawn.scene((x, 60))[38:83, x - 35 : x + 36] for x in range(50, 270, 7)]) is None


def test_too_few_crops_give_no_overlay():
    assert find_overlay([]) is None
    assert find_overlay(painted(mask)[:7]) is None


@pytest.mark.parametrize("colour", [BLACK, WHITE, RED, (90, 90, 90)])
def test_a_mask_of_any_colour_is_found(colour):
    assert find_overlay(painted(partial(mask, colour=colour))).is_like(WINDSCREEN)


def test_a_few_crops_may_lack_the_overlay():
    assert find_overlay(traffic(1)[:3] + painted(mask)).is_like(WINDSCREEN)
    assert find_overlay(traffic(1)[:16] + painted(mask)[:8]) is None


@pytest.mark.parametrize("paint", [mask, disc, corner_caption])
def test_removal_leaves_nothing_of_what_was_drawn(paint):
    overlay = find_overlay(painted(paint))
    for crop in traffic():
        road = np.full_like(crop, 120)
        removed = overlay.remove(compressed(paint(road.copy())))
        assert removed.shape == road.shape
        assert cv2.absdiff(removed, road).max() < 40


def test_a_bar_along_a_side_is_cut_off():
    crops = painted(clock_bar)
    overlay = find_overlay(crops)
    for crop in crops:
        height, width = overlay.remove(crop).shape[:2]
        assert width == crop.shape[1]
        assert 0.75 < height / len(crop) <= 5 / 6


@pytest.mark.parametrize("pad", [rim, letterbox])
@pytest.mark.parametrize("colour", [BLACK, WHITE, PADDING_GREY])
def test_padding_is_cut_off_crop_by_crop(pad, colour):
    crops = painted(partial(pad, colour=colour))
    overlay = find_overlay(crops)
    assert overlay == Overlay(padded=True)
    pairs = zip(crops, traffic(), strict=True)
    errors = [np.abs(np.subtract(overlay.remove(crop).shape, own.shape)).max() for crop, own in pairs]
    assert np.mean(np.array(errors) <= 4) >= 0.85  # grey padding can blend into a grey road


def test_a_crop_without_padding_keeps_its_even_road():
    for crop in traffic():
        assert Overlay(padded=True).remove(crop).shape == crop.shape


def test_a_mask_is_found_inside_a_letterbox():
    overlay = find_overlay(painted(lambda crop: letterbox(mask(crop))))
    assert overlay.is_like(Overlay(padded=True, boxes=WINDSCREEN.boxes))


def test_removal_is_repeatable_and_changes_only_a_copy_of_the_box():
    crop = painted(mask)[0]
    original = crop.copy()
    removed = WINDSCREEN.remove(crop)
    assert np.array_equal(crop, original)
    assert np.array_equal(removed, WINDSCREEN.remove(crop))
    assert np.array_equal(removed[len(crop) // 2 :], crop[len(crop) // 2 :])


@pytest.mark.parametrize("shape", [(12, 12, 3), (12, 320, 3), (320, 12, 3)])
@pytest.mark.parametrize("box", [WINDSCREEN.boxes[0], Box("bottom right", 0, 0, 999, 40)])
def test_any_crop_survives_removal(shape, box):
    noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert find_overlay([np.roll(noise, shift) for shift in range(0, 300, 30)]) is None
    for crop in (noise, np.zeros_like(noise)):
        assert min(Overlay(padded=True, boxes=(box,)).remove(crop).shape[:2]) >= 12


def test_overlays_are_alike_only_if_they_remove_nearly_the_same():
    assert WINDSCREEN.is_like(Overlay(boxes=(Box("crop", 20, 15, 78, 43),)))
    for other in (
        Overlay(boxes=(Box("crop", 19, 14, 77, 54),)),
        Overlay(boxes=(*WINDSCREEN.boxes, Box("top left", 0, 0, 60, 16))),
        Overlay(padded=True, boxes=WINDSCREEN.boxes),
    ):
        assert not WINDSCREEN.is_like(other)
        assert not other.is_like(WINDSCREEN)


def test_an_overlay_is_stored_as_short_json():
    overlay = find_overlay(painted(lambda crop: corner_caption(mask(crop))))
    stored = overlay.model_dump_json()
    assert len(stored) < 200
    assert {Overlay.model_validate_json(stored)} == {overlay}

"""What a report holds besides its time: crops and a direction."""

import cv2
import numpy as np
import pytest

from resight.common.errors import InputError
from resight.imaging.crops import decode_crop
from tests.support.drawn import HEIGHT, ROAD, WIDTH, detect, draw_car, one_car, red_pixels, scene, seconds


def test_the_crop_holds_the_whole_vehicle_in_its_middle():
    (report,) = detect(one_car)
    xs, ys, crop = red_pixels(report)
    assert (np.ptp(xs), np.ptp(ys)) == (50, 28)
    assert (ys.mean(), np.median([xs.min(), xs.max()])) == pytest.approx(
        np.divide(crop.shape[:2], 2), abs=1.5
    )


def test_the_crop_is_centred_on_the_mask_and_not_on_its_box():
    def picture_at(t):
        x = round(160 + 90 * (t - 4))
        return cv2.fillConvexPoly(
            ROAD.copy(), np.array([(x - 30, 40), (x + 30, 60), (x + 30, 80), (x - 30, 80)]), (30, 30, 200)
        )

    xs, ys, crop = red_pixels(*detect(picture_at))
    assert (ys.mean(), xs.mean()) == pytest.approx(np.divide(crop.shape[:2], 2), abs=1.5)


def test_nothing_outside_the_zone_gets_into_a_crop():
    def picture_at(time_s):
        image = one_car(time_s)
        image[:44] = 0, 255, 0
        return image

    (report,) = detect(picture_at, zone=[(0, 44), (320, 44), (320, 180), (0, 180)])
    assert max(decode_crop(crop)[..., 1].max() for crop in report.crops) < 160


def test_the_best_view_is_a_sharp_one_and_a_few_others_are_kept():
    def picture_at(t):
        return one_car(t) if 4.7 < t < 4.8 else cv2.blur(one_car(t), (7, 7))

    (report,) = detect(picture_at, line=None)
    assert 4.7 < seconds([report])[0] < 4.8
    assert len(detect(one_car, line=None)[0].crops) == 3


def test_mirroring_makes_opposite_views_alike():
    (plain,), (mirrored,) = detect(one_car), detect(lambda t: one_car(t)[:, ::-1], mirror=True)
    for report in (plain, mirrored):
        xs, _, _ = red_pixels(report)
        assert xs.mean() < np.median([xs.min(), xs.max()]) - 0.3  # the window is ahead of the middle
    assert (plain.heading_deg, mirrored.heading_deg) == (90, 270)


def test_rectification_undoes_a_slanted_view():
    flat, slanted = (
        np.float32([(0, 0), (320, 0), (320, 120), (0, 120)]),
        [(70, 20), (330, 0), (250, 150), (-10, 140)],
    )
    warp = cv2.getPerspectiveTransform(flat, np.float32(slanted))

    def picture_at(t):
        return cv2.warpPerspective(one_car(t), warp, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)

    def squareness(**settings):
        xs, ys, _ = red_pixels(*detect(picture_at, **settings))
        return cv2.contourArea(cv2.convexHull(np.column_stack([xs, ys]))) / (np.ptp(xs) * np.ptp(ys))

    assert squareness() < 0.8 < 0.93 < squareness(rectify=slanted)


def test_traffic_both_ways_has_its_headings():
    found = detect(lambda t: draw_car(scene((160 + 90 * (t - 4), 60)), 160 - 90 * (t - 5), 135))
    assert {round(report.centre[1], -1): report.heading_deg for report in found} == {60: 90, 140: 270}


def two_cars(t):
    return scene(*((160 + 90 * (t - at), 60) for at in (3, 12)))


def test_shapes_scale_when_the_resolution_changes():
    zone = [(0, 30), (320, 30), (320, 100), (0, 100)]
    found = detect(
        lambda t: cv2.resize(two_cars(t), None, fx=1 + (t > 7), fy=1 + (t > 7)), duration_s=15, zone=zone
    )
    assert seconds(found) == pytest.approx([3, 12], abs=0.03)
    assert found[1].centre == pytest.approx((160, 60), abs=2)
    assert np.ptp(red_pixels(found[1])[0]) == pytest.approx(101, abs=2)


def test_a_picture_of_another_shape_is_refused_unless_nothing_was_drawn():
    def picture_at(t):
        return two_cars(t)[: 120 if t > 7 else None]

    with pytest.raises(InputError, match=r"320x120, but .* another shape, 320x180"):
        detect(picture_at)
    assert len(detect(picture_at, duration_s=15, line=None)) == 2


@pytest.mark.parametrize("gap_s", [9, 900])
def test_no_track_is_carried_over_a_gap(gap_s):
    """One vehicle is short of the line as the gap begins, and another just past it as it ends."""
    times_s = np.concatenate([np.arange(0, 6, 0.1), np.arange(0, 7, 0.1) + 6 + gap_s])
    found = detect(
        lambda t: scene(*((160 + 90 * (t - at), 60) for at in (6.1, 5.8 + gap_s, 11 + gap_s))),
        times_s=times_s,
    )
    assert seconds(found) == pytest.approx([11 + gap_s], abs=0.03)

"""What a report holds besides its time: crops and a direction."""

import cv2
import numpy as np
import pytest

from resight.imaging.crops import decode_crop
from tests.support.drawn import (
    HEIGHT,
    RED,
    ROAD,
    WIDTH,
    car_x,
    detect,
    one_car,
    red_pixels,
    scene,
)


def midpoint(values):
    return (values.min() + values.max()) / 2


def test_the_crop_holds_the_whole_vehicle_in_its_middle():
    (report,) = detect(one_car)
    xs, ys, crop = red_pixels(report)
    assert (np.ptp(xs), np.ptp(ys)) == (50, 28)
    assert (ys.mean(), midpoint(xs)) == pytest.approx(np.divide(crop.shape[:2], 2), abs=1.5)


def test_the_crop_is_centred_on_the_mask_and_not_on_its_box():
    def picture_at(time_s):
        x = round(car_x(time_s, crossing_s=4))
        wedge = np.array([(x - 30, 40), (x + 30, 60), (x + 30, 80), (x - 30, 80)])
        return cv2.fillConvexPoly(ROAD.copy(), wedge, RED)

    (report,) = detect(picture_at)
    xs, ys, crop = red_pixels(report)
    assert (ys.mean(), xs.mean()) == pytest.approx(np.divide(crop.shape[:2], 2), abs=1.5)


def test_nothing_outside_the_zone_gets_into_a_crop():
    def picture_at(time_s):
        image = one_car(time_s)
        image[:44] = 0, 255, 0
        return image

    (report,) = detect(picture_at, zone=[(0, 44), (320, 44), (320, 180), (0, 180)])
    assert max(decode_crop(crop)[..., 1].max() for crop in report.crops) < 160


def test_the_best_view_is_a_sharp_one_and_a_few_others_are_kept():
    def picture_at(time_s):
        return one_car(time_s) if 4.7 < time_s < 4.8 else cv2.blur(one_car(time_s), (7, 7))

    (report,) = detect(picture_at, line=None)
    assert 4.7 < report.time_us / 1e6 < 4.8
    sharp_reports = detect(one_car, line=None)
    assert len(sharp_reports[0].crops) == 3


def test_mirroring_makes_opposite_views_alike():
    (plain,) = detect(one_car)
    (mirrored,) = detect(lambda time_s: one_car(time_s)[:, ::-1], mirror=True)
    for report in (plain, mirrored):
        xs, _, _ = red_pixels(report)
        assert xs.mean() < midpoint(xs) - 0.3  # the window is ahead of the middle
    assert (plain.heading_deg, mirrored.heading_deg) == (90, 270)


def test_rectification_undoes_a_slanted_view():
    flat = np.float32([(0, 0), (320, 0), (320, 120), (0, 120)])
    slanted = [(70, 20), (330, 0), (250, 150), (-10, 140)]
    warp = cv2.getPerspectiveTransform(flat, np.float32(slanted))

    def picture_at(time_s):
        return cv2.warpPerspective(one_car(time_s), warp, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)

    def squareness(**settings):
        (report,) = detect(picture_at, **settings)
        xs, ys, _ = red_pixels(report)
        return cv2.contourArea(cv2.convexHull(np.column_stack([xs, ys]))) / (np.ptp(xs) * np.ptp(ys))

    assert squareness() < 0.8
    assert squareness(rectify=slanted) > 0.93


def test_traffic_both_ways_has_its_headings():
    def picture_at(time_s):
        rightward = (car_x(time_s, crossing_s=4), 60)
        leftward = (car_x(time_s, crossing_s=5, speed=-90), 135)
        return scene(rightward, leftward)

    headings_by_row = {round(report.centre[1], -1): report.heading_deg for report in detect(picture_at)}
    assert headings_by_row == {60: 90, 140: 270}

import cv2
import numpy as np
import pytest

from resight.detection.background import _median
from resight.detection.passages import Detector
from resight.detection.video import Frame
from resight.detection.zone import Zone

LINE = np.array([(160, 0), (160, 180)])
ROAD = cv2.GaussianBlur(np.random.default_rng(0).integers(90, 150, (180, 320, 3), np.uint8), (0, 0), 2)


def scene(*centres):
    image = ROAD.copy()
    for x, y in np.rint(centres).astype(int).tolist():
        cv2.rectangle(image, (x - 25, y - 14), (x + 25, y + 14), (30, 30, 200), cv2.FILLED)
        cv2.rectangle(image, (x - 8, y - 9), (x + 12, y + 9), (40, 30, 20), cv2.FILLED)
    return image


def passages(picture_at, *, line=LINE, corners=None, duration_s=9, rate=15):
    detector = Detector(
        Zone(corners, 320, 180), line, [picture_at(time_s) for time_s in np.arange(0, 5, 0.5)]
    )
    frames = (Frame(time_s, picture_at(time_s)) for time_s in np.arange(0, duration_s, 1 / rate).tolist())
    return [passage for frame in frames for passage in detector.step(frame)] + detector.finish()


def one_car(time_s):
    return scene((160 + 90 * (time_s - 4.03), 60))


@pytest.mark.parametrize("rate", [5, 15, 30])
def test_a_vehicle_gives_one_report_timed_at_its_crossing(rate):
    (passage,) = passages(one_car, rate=rate)
    assert passage.time_s == pytest.approx(4.03, abs=0.02)
    assert passage.centre == pytest.approx((160, 60), abs=1)


def test_the_crop_holds_the_whole_vehicle_in_its_middle():
    (passage,) = passages(one_car)
    ys, xs = np.nonzero(passage.crop[..., 2] > 190)
    assert (np.ptp(xs), np.ptp(ys)) == (50, 28)
    assert (np.median([ys.min(), ys.max()]), xs.mean()) == pytest.approx(
        np.divide(passage.crop.shape[:2], 2), abs=2
    )


def test_without_a_line_a_vehicle_still_gives_one_report():
    assert len(passages(one_car, line=None)) == 1


def test_a_vehicle_that_misses_the_line_or_the_zone_gives_none():
    assert passages(one_car, line=np.array([(160, 100), (160, 180)])) == []
    assert passages(one_car, corners=[(0, 100), (320, 100), (320, 180), (0, 180)]) == []


def test_nothing_outside_the_zone_gets_into_a_crop():
    def picture_at(time_s):
        image = one_car(time_s)
        image[:44] = 0, 255, 0
        return image

    (passage,) = passages(picture_at, corners=[(0, 44), (320, 44), (320, 180), (0, 180)])
    assert passage.crop[..., 1].max() < 160


def test_a_vehicle_that_dithers_on_the_line_is_reported_once():
    path = (2, 4, 4.5, 5, 5.5, 6, 8), (-30, 163, 157, 163, 157, 163, 360)
    assert len(passages(lambda time_s: scene((np.interp(time_s, *path), 60)))) == 1


def test_traffic_in_the_first_frame_leaves_no_ghost():
    assert len(passages(lambda time_s: scene((60 + 90 * time_s, 60)), line=None)) == 1


@pytest.mark.parametrize(("speed", "offset"), [(-90, (0, 29)), (90, (-38, 28))], ids=["passing", "following"])
def test_vehicles_that_touch_are_reported_apart(speed, offset):
    found = passages(
        lambda t: scene((160 + 90 * (t - 4), 60), (160 + offset[0] + speed * (t - 4), 60 + offset[1]))
    )
    assert sorted(passage.centre[1] for passage in found) == pytest.approx([60, 60 + offset[1]], abs=3)


@pytest.mark.parametrize(
    "gain_at", [lambda t: 1 if t < 3.5 else 0.55, lambda t: min(1, t)], ids=["jump", "fade-in"]
)
def test_a_change_of_exposure_neither_adds_nor_hides_a_vehicle(gain_at):
    assert len(passages(lambda time_s: cv2.convertScaleAbs(one_car(time_s), alpha=gain_at(time_s)))) == 1


@pytest.mark.parametrize("count", [1, 9, 41])
def test_the_backgrounds_median_is_numpys(count):
    images = np.random.default_rng(0).integers(0, 256, (count, 6, 7, 3), np.uint8)
    np.testing.assert_array_equal(_median(images), np.median(images, axis=0))

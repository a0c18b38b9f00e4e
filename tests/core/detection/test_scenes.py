"""One report for each vehicle, and none for anything else."""

import cv2
import numpy as np
import pytest

from resight.detection.motion.pixels import quantile
from resight.imaging.crops import decode_crop
from resight.simulation.scenes import LINE, SCENES, Filming
from tests.support.drawn import GLASS, HEIGHT, ROAD, WIDTH, detect, draw_car, one_car, scene, seconds

with_and_without_a_line = pytest.mark.parametrize("settings", [{}, {"line": None}], ids=["line", "no-line"])


@pytest.mark.parametrize("rate", [3, 5, 15, 30])
def test_a_vehicle_gives_one_report_timed_at_its_crossing(rate):
    (report,) = detect(one_car, rate=rate)
    assert seconds([report]) == pytest.approx([4.03], abs=0.02)
    assert report.centre == pytest.approx((160, 60), abs=1.5)


def test_dropped_frames_and_an_uneven_rate_change_no_time():
    random = np.random.default_rng(0)
    times_s = np.cumsum(random.uniform(0.03, 0.12, 150))[random.random(150) > 0.3]
    found = detect(lambda t: scene(*((160 + 90 * (t - at), 60) for at in (3, 6, 8))), times_s=times_s)
    assert seconds(found) == pytest.approx([3, 6, 8], abs=0.02)


def test_a_vehicle_that_clears_its_length_between_frames_is_followed():
    found = detect(lambda t: scene(*((160 + 700 * (t - at), 60) for at in (3.02, 6.05))), rate=10)
    assert seconds(found) == pytest.approx([3.02, 6.05], abs=0.02)


def test_a_vehicle_that_misses_the_line_or_the_zone_gives_none():
    assert detect(one_car, line=[(160, 100), (160, 180)]) == []
    assert detect(one_car, zone=[(0, 100), (320, 100), (320, 180), (0, 180)]) == []


def test_what_is_smaller_than_the_smallest_vehicle_gives_none():
    assert [len(detect(one_car, smallest_vehicle=share)) for share in (0.1, 0.3)] == [1, 0]


def along(*path):
    return lambda time_s: scene((np.interp(time_s, *path), 60))


@with_and_without_a_line
@pytest.mark.parametrize(
    "path",
    [
        ((2, 4, 4.5, 5, 5.5, 6, 8), (-30, 163, 157, 163, 157, 163, 360)),
        ((5, 7, 19, 23, 33, 35), (-30, 120, 160, 160, 190, 360)),
    ],
    ids=["dithers", "creeps"],
)
def test_a_vehicle_that_lingers_on_the_line_is_reported_once(path, settings):
    assert len(detect(along(*path), duration_s=path[0][-1] + 2, rate=10, **settings)) == 1


@with_and_without_a_line
@pytest.mark.parametrize("stop_x", [135, 170])
def test_a_vehicle_that_waits_90_s_is_reported_once_and_leaves_no_ghost(stop_x, settings):
    def picture_at(t):
        waiting = np.interp(t, (5, 7, 97, 99), (-30, stop_x, stop_x, 360))
        return cv2.convertScaleAbs(scene((waiting, 60), (160 + 90 * (t - 100.5), 60)), alpha=1 - t / 500)

    times_s = np.concatenate([np.arange(0, 8, 0.1), np.arange(8, 96, 0.5), np.arange(96, 104, 0.1)])
    waiter, follower = sorted(detect(picture_at, times_s=times_s, **settings), key=lambda r: r.time_us)
    for report in (waiter, follower):
        assert decode_crop(report.crops[0]).shape[:2] == pytest.approx((38, 66), abs=5)


@with_and_without_a_line
def test_a_vehicle_that_stood_there_from_the_start_is_reported_once(settings):
    assert len(detect(along((8, 9, 12), (100, 130, 360)), duration_s=15, **settings)) == 1


@pytest.mark.parametrize("parked_since_s", [-9, 7], ids=["always", "just-now"])
def test_a_vehicle_that_passes_a_parked_one_is_the_only_one_reported(parked_since_s):
    def picture_at(t):
        parked_x = np.interp(t, (parked_since_s - 2, parked_since_s), (-30, 140))
        return draw_car(draw_car(ROAD.copy(), parked_x, 50, (200, 90, 30)), 160 + 90 * (t - 12), 70)

    (report,) = detect(picture_at, duration_s=16)
    assert (*seconds([report]), report.centre[1]) == pytest.approx((12, 70), rel=0.03)


@with_and_without_a_line
def test_traffic_in_the_first_frame_leaves_no_ghost(settings):
    assert len(detect(lambda time_s: scene((60 + 90 * time_s, 60)), **settings)) == 1


@pytest.mark.parametrize(("speed", "offset"), [(-90, (0, 29)), (90, (-38, 28))], ids=["passing", "following"])
def test_vehicles_that_touch_are_reported_apart(speed, offset):
    found = detect(
        lambda t: scene((160 + 90 * (t - 4), 60), (160 + offset[0] + speed * (t - 4), 60 + offset[1]))
    )
    assert sorted(report.centre[1] for report in found) == pytest.approx([60, 60 + offset[1]], abs=3)


@pytest.mark.parametrize(("shade", "softness"), [(0.3, 0.1), (0.4, 1.8), (0.7, 0.1)])
@pytest.mark.parametrize("lanes", [(40, 95), (40,), (-20,)], ids=["joins-two", "next-lane", "from-outside"])
def test_a_long_shadow_is_no_vehicle_and_joins_none(lanes, shade, softness):
    def picture_at(t):
        x, light = round(160 + 90 * (t - 4)), np.ones((HEIGHT, WIDTH))
        for y in lanes:
            light[max(0, y) : y + 58, max(0, x - 25) : max(0, x + 25)] = shade
        image = (ROAD * cv2.GaussianBlur(light, (0, 0), softness)[..., None]).astype(np.uint8)
        for y in lanes:
            draw_car(image, x, y)
        return image

    heights = sorted(report.centre[1] for report in detect(picture_at))
    assert heights == pytest.approx([y for y in lanes if y > 0], abs=4)


@pytest.mark.parametrize("paint", [120, 128], ids=["the-same", "nearly"])
@with_and_without_a_line
def test_a_vehicle_of_the_roads_colour_gives_one_whole_crop(paint, settings):
    def picture_at(t):
        x, image = round(160 + 90 * (t - 4)), ROAD.copy()
        cv2.rectangle(image, (x - 32, 45), (x + 32, 75), (paint,) * 3, cv2.FILLED)
        for start, end in ((-32, -28), (-19, -10), (8, 19), (29, 32)):  # bumpers and windows
            cv2.rectangle(image, (x + start, 46), (x + end, 74), GLASS, cv2.FILLED)
        return image

    (report,) = detect(picture_at, **settings)
    assert decode_crop(report.crops[0]).shape[:2] == pytest.approx((39, 85), abs=5)


def infrared(image):
    """Grey, and with grass that is suddenly bright."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) * 0.7 + 20
    grey[(image[..., 1] > 150) & (image[..., 0] < 70)] = 220
    return cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2BGR)


@with_and_without_a_line
@pytest.mark.parametrize(
    "change",
    [lambda image: image // 2, lambda image: cv2.convertScaleAbs(image, alpha=1.6), infrared, np.invert],
    ids=["darker", "brighter", "infrared", "negative"],
)
def test_a_sudden_change_of_the_picture_gives_no_report_and_is_over_in_2_s(change, settings):
    def picture_at(t):
        image = scene((160 + 150 * (t - 2), 60), (160 + 150 * (t - 10.2), 60))
        image[:45] = image[125:] = 40, 160, 60
        return change(image) if t > 7 else image

    assert seconds(detect(picture_at, duration_s=13, **settings)) == pytest.approx([2, 10.2], abs=1)


@pytest.mark.parametrize(
    "gain_at", [lambda t: 1 if t < 3.5 else 0.55, lambda t: min(1, t)], ids=["jump", "fade-in"]
)
def test_a_change_of_exposure_hides_no_vehicle(gain_at):
    assert len(detect(lambda time_s: cv2.convertScaleAbs(one_car(time_s), alpha=gain_at(time_s)))) == 1


def shaken(image, t):
    shift = np.array([[1, 0, 7 * np.sin(17 * t)], [0, 1, 5 * np.sin(11 * t)]])
    return cv2.warpAffine(image, shift, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)


def with_a_tree(image, t):
    for x, y, phase in np.random.default_rng(0).uniform((130, 120, 0), (190, 175, 2), (60, 3)):
        cv2.circle(image, (round(x + 6 * np.sin(3 * t + phase)), round(y)), 4, (30, 60 + 50 * phase, 40), -1)
    return image


def with_a_clock(image, t):
    return cv2.putText(image, f"08:00:{t:05.2f}", (70, 150), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (255,) * 3, 2)


@with_and_without_a_line
@pytest.mark.parametrize("nuisance", [shaken, with_a_tree, with_a_clock])
def test_shake_trees_and_a_clock_give_no_report(nuisance, settings):
    assert len(detect(lambda t: nuisance(one_car(t), t), duration_s=15, **settings)) == 1


@pytest.mark.parametrize(("name", "f1"), list(zip(SCENES, (0.9, 0.9, 0.9, 0.7), strict=True)))
def test_most_vehicles_are_found_on_hard_simulated_roads(name, f1):
    scene = SCENES[name]
    filming = Filming(scene, duration_s=12, seed=0)
    pictures = filming.pictures()
    reports = detect(lambda _: next(pictures), duration_s=12, rate=scene.frame_rate, line=LINE)
    found, missed, false = filming.count([(report.time_us / 1e6, report.centre[0]) for report in reports])
    assert 2 * found / (2 * found + missed + false) >= f1


@pytest.mark.parametrize("count", [1, 9, 25])
def test_the_weighted_quantile_is_numpys(count):
    random = np.random.default_rng(0)
    images, weights = random.integers(0, 256, (count, 6, 7), np.uint8), random.integers(1, 10, (count, 6, 7))
    expected = np.quantile(images, 0.353, axis=0, weights=weights, method="inverted_cdf")
    np.testing.assert_array_equal(quantile(images, weights, 0.353), expected)

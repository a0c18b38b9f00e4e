"""Motion detection gives one report for each vehicle, and none for anything else."""

import cv2
import numpy as np
import pytest

from resight.imaging.crops import decode_crop
from resight.simulation.scenes import LINE, SCENES, SceneRecording
from tests.support.drawn import (
    GLASS,
    HEIGHT,
    ROAD,
    WIDTH,
    car_following,
    car_x,
    cars_crossing_at,
    detect,
    draw_car,
    one_car,
    report_times_s,
    scene,
)

pytestmark = pytest.mark.slow

with_and_without_a_line = pytest.mark.parametrize("settings", [{}, {"line": None}], ids=["line", "no-line"])


@pytest.mark.parametrize("rate", [3, 5, 15, 30])
def test_a_vehicle_gives_one_report_timed_at_its_crossing(rate):
    (report,) = detect(one_car, rate=rate)
    assert report.time_us / 1e6 == pytest.approx(4.03, abs=0.02)
    assert report.centre == pytest.approx((160, 60), abs=1.5)


def test_dropped_frames_and_an_uneven_rate_change_no_time():
    random = np.random.default_rng(0)
    uneven_times_s = np.cumsum(random.uniform(0.03, 0.12, 150))
    times_s = uneven_times_s[random.random(150) > 0.3]
    reports = detect(cars_crossing_at(3, 6, 8), times_s=times_s)
    assert report_times_s(reports) == pytest.approx([3, 6, 8], abs=0.02)


def test_a_vehicle_that_clears_its_length_between_frames_is_followed():
    reports = detect(cars_crossing_at(3.02, 6.05, speed=700), rate=10)
    assert report_times_s(reports) == pytest.approx([3.02, 6.05], abs=0.02)


def test_a_vehicle_that_misses_the_line_or_the_zone_gives_none():
    assert detect(one_car, line=[(160, 100), (160, 180)]) == []
    assert detect(one_car, zone=[(0, 100), (320, 100), (320, 180), (0, 180)]) == []


def test_what_is_smaller_than_the_smallest_vehicle_gives_none():
    assert len(detect(one_car, smallest_vehicle=0.1)) == 1
    assert detect(one_car, smallest_vehicle=0.3) == []


@with_and_without_a_line
@pytest.mark.parametrize(
    ("times_s", "xs"),
    [
        ((2, 4, 4.5, 5, 5.5, 6, 8), (-30, 163, 157, 163, 157, 163, 360)),
        ((5, 7, 19, 23, 33, 35), (-30, 120, 160, 160, 190, 360)),
    ],
    ids=["dithers", "creeps"],
)
def test_a_vehicle_that_lingers_on_the_line_is_reported_once(times_s, xs, settings):
    reports = detect(car_following(times_s, xs), duration_s=times_s[-1] + 2, rate=10, **settings)
    assert len(reports) == 1


@with_and_without_a_line
@pytest.mark.parametrize("stop_x", [135, 170])
def test_a_vehicle_that_waits_90_s_is_reported_once_and_leaves_no_ghost(stop_x, settings):
    def picture_at(time_s):
        waiting_x = np.interp(time_s, (5, 7, 97, 99), (-30, stop_x, stop_x, 360))
        image = scene((waiting_x, 60), (car_x(time_s, crossing_s=100.5), 60))
        return cv2.convertScaleAbs(image, alpha=1 - time_s / 500)  # the light slowly fades

    times_s = np.concatenate([np.arange(0, 8, 0.1), np.arange(8, 96, 0.5), np.arange(96, 104, 0.1)])
    reports = detect(picture_at, times_s=times_s, **settings)
    assert len(reports) == 2
    for report in reports:
        assert decode_crop(report.crops[0]).shape[:2] == pytest.approx((38, 66), abs=5)


@with_and_without_a_line
def test_a_vehicle_that_stood_there_from_the_start_is_reported_once(settings):
    picture_at = car_following(times_s=(8, 9, 12), xs=(100, 130, 360))
    assert len(detect(picture_at, duration_s=15, **settings)) == 1


@pytest.mark.parametrize("parked_since_s", [-9, 7], ids=["always", "just-now"])
def test_a_vehicle_that_passes_a_parked_one_is_the_only_one_reported(parked_since_s):
    def picture_at(time_s):
        parked_x = np.interp(time_s, (parked_since_s - 2, parked_since_s), (-30, 140))
        image = draw_car(ROAD.copy(), parked_x, 50, paint=(200, 90, 30))
        return draw_car(image, car_x(time_s, crossing_s=12), 70)

    (report,) = detect(picture_at, duration_s=16)
    assert report.time_us / 1e6 == pytest.approx(12, rel=0.03)
    assert report.centre[1] == pytest.approx(70, rel=0.03)


@with_and_without_a_line
def test_traffic_in_the_first_frame_leaves_no_ghost(settings):
    assert len(detect(lambda time_s: scene((60 + 90 * time_s, 60)), **settings)) == 1


@pytest.mark.parametrize(("speed", "offset"), [(-90, (0, 29)), (90, (-38, 28))], ids=["passing", "following"])
def test_vehicles_that_touch_are_reported_apart(speed, offset):
    x_offset, y_offset = offset

    def picture_at(time_s):
        first = (car_x(time_s, crossing_s=4), 60)
        second = (car_x(time_s, crossing_s=4, speed=speed) + x_offset, 60 + y_offset)
        return scene(first, second)

    rows = sorted(report.centre[1] for report in detect(picture_at))
    assert rows == pytest.approx([60, 60 + y_offset], abs=3)


@pytest.mark.parametrize(("shade", "softness"), [(0.3, 0.1), (0.4, 1.8), (0.7, 0.1)])
@pytest.mark.parametrize("lanes", [(40, 95), (40,), (-20,)], ids=["joins-two", "next-lane", "from-outside"])
def test_a_long_shadow_is_no_vehicle_and_joins_none(lanes, shade, softness):
    def picture_at(time_s):
        x = round(car_x(time_s, crossing_s=4))
        light = np.ones((HEIGHT, WIDTH))
        for y in lanes:
            light[max(0, y) : y + 58, max(0, x - 25) : max(0, x + 25)] = shade
        image = (ROAD * cv2.GaussianBlur(light, (0, 0), softness)[..., None]).astype(np.uint8)
        for y in lanes:
            draw_car(image, x, y)
        return image

    rows = sorted(report.centre[1] for report in detect(picture_at))
    assert rows == pytest.approx([y for y in lanes if y > 0], abs=4)


@pytest.mark.parametrize("paint", [120, 128], ids=["the-same", "nearly"])
@with_and_without_a_line
def test_a_vehicle_of_the_roads_colour_gives_one_whole_crop(paint, settings):
    def picture_at(time_s):
        x = round(car_x(time_s, crossing_s=4))
        image = ROAD.copy()
        cv2.rectangle(image, (x - 32, 45), (x + 32, 75), (paint,) * 3, cv2.FILLED)
        for start, end in ((-32, -28), (-19, -10), (8, 19), (29, 32)):  # bumpers and windows
            cv2.rectangle(image, (x + start, 46), (x + end, 74), GLASS, cv2.FILLED)
        return image

    (report,) = detect(picture_at, **settings)
    assert decode_crop(report.crops[0]).shape[:2] == pytest.approx((39, 85), abs=5)


def infrared(image):
    """Return the picture as a camera's night mode shows it: grey, with bright grass."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) * 0.7 + 20
    is_grass = (image[..., 1] > 150) & (image[..., 0] < 70)
    grey[is_grass] = 220
    return cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2BGR)


@with_and_without_a_line
@pytest.mark.parametrize(
    "change",
    [lambda image: image // 2, lambda image: cv2.convertScaleAbs(image, alpha=1.6), infrared, np.invert],
    ids=["darker", "brighter", "infrared", "negative"],
)
def test_a_sudden_change_of_the_picture_gives_no_report_and_is_over_in_2_s(change, settings):
    traffic = cars_crossing_at(2, 10.2, speed=150)
    grass = (40, 160, 60)

    def picture_at(time_s):
        image = traffic(time_s)
        image[:45] = grass
        image[125:] = grass
        return change(image) if time_s > 7 else image

    reports = detect(picture_at, duration_s=13, **settings)
    assert report_times_s(reports) == pytest.approx([2, 10.2], abs=1)


@pytest.mark.parametrize(
    "gain_at",
    [lambda time_s: 1 if time_s < 3.5 else 0.55, lambda time_s: min(1, time_s)],
    ids=["jump", "fade-in"],
)
def test_a_change_of_exposure_hides_no_vehicle(gain_at):
    assert len(detect(lambda time_s: cv2.convertScaleAbs(one_car(time_s), alpha=gain_at(time_s)))) == 1


def shaken(image, time_s):
    shift = np.array([[1, 0, 7 * np.sin(17 * time_s)], [0, 1, 5 * np.sin(11 * time_s)]])
    return cv2.warpAffine(image, shift, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)


def with_a_tree(image, time_s):
    leaves = np.random.default_rng(0).uniform((130, 120, 0), (190, 175, 2), (60, 3))
    for x, y, phase in leaves:
        sway = 6 * np.sin(3 * time_s + phase)
        green = (30, 60 + 50 * phase, 40)
        cv2.circle(image, (round(x + sway), round(y)), 4, green, cv2.FILLED)
    return image


def with_a_caption(image, text, scale):
    return cv2.putText(image, text, (70, 150), cv2.FONT_HERSHEY_SIMPLEX, scale, (255,) * 3, 2)


def with_a_clock(image, time_s):
    return with_a_caption(image, f"08:00:{int(time_s):02}", scale=0.9)


def with_hundredths(image, time_s, scale=0.6):
    return with_a_caption(image, f"08:00:{time_s:05.2f}", scale)


@with_and_without_a_line
@pytest.mark.parametrize("nuisance", [shaken, with_a_tree, with_a_clock, with_hundredths])
def test_shake_trees_and_a_clock_give_no_report(nuisance, settings):
    assert len(detect(lambda time_s: nuisance(one_car(time_s), time_s), duration_s=15, **settings)) == 1


@with_and_without_a_line
def test_a_large_clock_with_hundredths_gives_no_report_in_15_s(settings, request):
    if settings and cv2.__version__.startswith("4."):
        reason = "in this font its digits soon pass for a vehicle; the manual's Where detection fails says so"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))

    def picture_at(time_s):
        return with_hundredths(one_car(time_s), time_s, scale=0.9)

    assert len(detect(picture_at, duration_s=15, **settings)) == 1


@pytest.mark.parametrize(
    ("name", "min_f1"),
    [("shadows to the side", 0.9), ("shadows ahead", 0.9), ("small vehicles", 0.9), ("dense and slow", 0.7)],
)
def test_most_vehicles_are_found_on_hard_simulated_roads(name, min_f1):
    recording = SceneRecording(SCENES[name], duration_s=12, seed=0)
    pictures = recording.pictures()
    reports = detect(lambda _: next(pictures), duration_s=12, rate=SCENES[name].frame_rate, line=LINE)
    counts = recording.count([(report.time_us / 1e6, report.centre[0]) for report in reports])
    assert counts.f1 >= min_f1

"""Weather, lights and spoiled frames change no count, or else the picture is called unreliable."""

import cv2
import numpy as np
import pytest

from resight.detection.reporter import Reporter
from resight.site import Camera
from resight.video.frames import Frame
from tests.support.drawn import HEIGHT, LINE, ROAD, WIDTH, car_x, cars_crossing_at, report_times_s

RATE = 15
DURATION_S = 5
CROSSINGS_S = [1.5, 3.5]
traffic = cars_crossing_at(*CROSSINGS_S, speed=150)
ACROSS = ((0, 120), (WIDTH, 120))  # rain crosses this line, and the cars do not

ROWS, COLUMNS = np.mgrid[:HEIGHT, :WIDTH]
GLOW = np.exp(-((COLUMNS - 150) ** 2 + (ROWS - 70) ** 2) / (2 * 45**2))[..., None] * (110, 40, 0)
DROPS = np.random.default_rng(0).uniform((-1, 0, 250), (DURATION_S, WIDTH, 450), (130, 3))


def play(picture_at, line=LINE, duration_s=DURATION_S):
    """Return the times of the reports, and the causes of the faults."""
    reporter = Reporter(Camera(id="a", line=line))
    reports = []
    for number in range(duration_s * RATE):
        reports += reporter.step(Frame(number * 1_000_000 // RATE, picture_at(number / RATE)))
    reports += reporter.finish()
    return report_times_s(reports), {fault.cause for fault in reporter.faults}


def rain(time_s):
    image = traffic(time_s)
    for start_s, x, speed in DROPS:
        y = round((time_s - start_s) * speed)
        cv2.line(image, (round(x), y), (round(x) + 3, y + 28), (230, 230, 230), 3)
    return image


def web(time_s):
    sway = round(14 * np.sin(5 * time_s))
    return cv2.line(traffic(time_s), (90 + sway, 0), (230 + sway, HEIGHT), (220, 220, 220), 3)


def beacon(time_s):
    return cv2.add(traffic(time_s), (GLOW * (time_s % 0.8 < 0.4)).astype(np.uint8))


def torn_frames(time_s):
    image = traffic(time_s)
    return np.roll(image, (40, 90), (0, 1)) if round(time_s * RATE) % 15 == 6 else image


def dark_cars(time_s):
    """Only each car's front, and a mirror and a light beside it, differ from the road."""
    image = ROAD // 3
    for crossing_s in CROSSINGS_S:
        x = round(car_x(time_s, crossing_s, speed=150))
        cv2.rectangle(image, (x - 25, 40), (x + 25, 90), (10, 10, 10), cv2.FILLED)
        cv2.rectangle(image, (x - 5, 94), (x + 6, 103), (160, 160, 160), cv2.FILLED)
        cv2.rectangle(image, (x - 38, 55), (x - 29, 68), (160, 160, 160), cv2.FILLED)
    return image


@pytest.mark.parametrize("picture_at", [rain, web, beacon, torn_frames, dark_cars])
def test_each_car_is_counted_once_and_nothing_is_said(picture_at):
    times_s, causes = play(picture_at)
    assert times_s == pytest.approx(CROSSINGS_S, abs=0.1)
    assert not causes


def test_no_raindrop_is_counted():
    assert play(rain, line=ACROSS)[0] == []


def test_a_flash_that_cannot_be_removed_makes_the_picture_unreliable():
    def sharp_edged_flash(time_s):
        image = traffic(time_s)
        image[30:110, 100:220] += np.uint8(30 * (time_s % 0.8 < 0.3))
        return image

    assert play(sharp_edged_flash)[1] == {"its picture is unreliable, as a flashing light passes for traffic"}


def test_a_line_that_the_traffic_never_crosses_is_named():
    _, causes = play(cars_crossing_at(*np.arange(0.6, 5, 0.6), speed=300), line=ACROSS, duration_s=6)
    assert "none has crossed a line" in causes.pop()


def test_timestamps_that_come_in_bunches_are_named():
    reporter = Reporter(Camera(id="a", line=LINE))
    for number in range(8 * RATE):
        reporter.step(Frame(number // RATE * 1_000_000 + number % RATE * 80, ROAD))
    assert "timestamps come in bunches" in reporter.faults[0].cause

"""Flat drawings of a road, for cases where the truth must be exact."""

import cv2
import numpy as np

from resight.detection.reporter import Reporter
from resight.imaging.crops import decode_crop
from resight.site import Camera
from resight.video.frames import Frame

WIDTH = 320
HEIGHT = 180
LINE_X = 160
LINE = ((LINE_X, 0), (LINE_X, HEIGHT))
LANE_Y = 60
SPEED = 90  # pixels a second
RED = (30, 30, 200)
GLASS = (40, 30, 20)


def _draw_road():
    noise = np.random.default_rng(0).integers(90, 150, (HEIGHT, WIDTH, 3), np.uint8)
    road = cv2.GaussianBlur(noise, (0, 0), 2)
    marking_grey = 210
    for x in range(10, WIDTH, 50):
        road[20:23, x + 5 : x + 15] = marking_grey
        road[108:111, x : x + 20] = marking_grey
        road[160:166, x : x + 8] = marking_grey
    return road


ROAD = _draw_road()


def draw_car(image, x, y, paint=RED):
    """Draw a car of 51 by 29 pixels into an image, and return the image."""
    x = round(x)
    y = round(y)
    cv2.rectangle(image, (x - 25, y - 14), (x + 25, y + 14), paint, cv2.FILLED)
    cv2.rectangle(image, (x - 8, y - 9), (x + 12, y + 9), GLASS, cv2.FILLED)
    return image


def scene(*centres):
    """Draw the road with a car at each centre."""
    image = ROAD.copy()
    for x, y in centres:
        draw_car(image, x, y)
    return image


def car_x(time_s, crossing_s, speed=SPEED):
    """Return where a car is that crosses the line at `crossing_s`."""
    return LINE_X + speed * (time_s - crossing_s)


def cars_crossing_at(*crossings_s, speed=SPEED):
    """Return a function that draws, for any time, the cars that cross the line at the given times."""

    def picture_at(time_s):
        return scene(*[(car_x(time_s, crossing_s, speed), LANE_Y) for crossing_s in crossings_s])

    return picture_at


def car_following(times_s, xs):
    """Return a function that draws, for any time, one car that is at each of `xs` at the matching time."""
    return lambda time_s: scene((np.interp(time_s, times_s, xs), LANE_Y))


one_car = cars_crossing_at(4.03)


def detect(picture_at, *, duration_s=9, rate=15, times_s=None, **settings):
    """Return the reports of a camera with these settings that sees `picture_at(time_s)`."""
    settings = {"id": "a", "line": LINE} | settings
    reporter = Reporter(Camera(**settings))
    if times_s is None:
        times_s = np.arange(0, duration_s, 1 / rate)
    reports = []
    for time_s in times_s:
        reports += reporter.step(Frame(round(time_s * 1e6), picture_at(float(time_s))))
    return reports + reporter.finish()


def report_times_s(reports):
    return sorted(report.time_us / 1e6 for report in reports)


def red_pixels(report):
    """Return the columns and rows of the car's paint in a report's best crop, and that crop."""
    crop = decode_crop(report.crops[0])
    ys, xs = np.nonzero((crop[..., 2] > 150) & (crop[..., 1] < 80))
    return xs, ys, crop

"""Flat drawings of a road, for cases where the truth must be exact."""

import cv2
import numpy as np

from resight.detection.reporter import Reporter
from resight.imaging.crops import decode_crop
from resight.site import Camera
from resight.video.frames import Frame

WIDTH, HEIGHT = 320, 180
LINE = ((160, 0), (160, HEIGHT))
RED, GLASS = (30, 30, 200), (40, 30, 20)
ROAD = cv2.GaussianBlur(np.random.default_rng(0).integers(90, 150, (HEIGHT, WIDTH, 3), np.uint8), (0, 0), 2)
for _x in range(10, WIDTH, 50):
    ROAD[108:111, _x : _x + 20] = ROAD[20:23, _x + 5 : _x + 15] = ROAD[160:166, _x : _x + 8] = 210


def draw_car(image, x, y, paint=RED):
    x, y = round(x), round(y)
    cv2.rectangle(image, (x - 25, y - 14), (x + 25, y + 14), paint, cv2.FILLED)
    cv2.rectangle(image, (x - 8, y - 9), (x + 12, y + 9), GLASS, cv2.FILLED)
    return image


def scene(*centres):
    image = ROAD.copy()
    for x, y in centres:
        draw_car(image, x, y)
    return image


def one_car(time_s):
    return scene((160 + 90 * (time_s - 4.03), 60))


def detect(picture_at, *, duration_s=9, rate=15, times_s=None, **settings):
    reporter = Reporter(Camera(**{"id": "a", "line": LINE} | settings))
    times_s = np.arange(0, duration_s, 1 / rate) if times_s is None else times_s
    frames = (Frame(round(time_s * 1e6), picture_at(float(time_s))) for time_s in times_s)
    return [report for frame in frames for report in reporter.step(frame)] + reporter.finish()


def seconds(reports):
    return sorted(report.time_us / 1e6 for report in reports)


def red_pixels(report):
    """Columns and rows of the car's paint in the best view, and that view."""
    crop = decode_crop(report.crops[0])
    ys, xs = np.nonzero((crop[..., 2] > 150) & (crop[..., 1] < 80))
    return xs, ys, crop

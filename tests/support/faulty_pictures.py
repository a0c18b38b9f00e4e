"""A street as a noisy camera sees it, and the faults that its picture can have."""

import cv2
import numpy as np

from tests.support.drawn import HEIGHT, WIDTH

_MARGIN = 60  # by which the scene is wider than the picture


def _draw_street():
    random = np.random.default_rng(0)
    street = np.full((HEIGHT, WIDTH + _MARGIN, 3), 110, np.uint8)
    for x, y, width, height, grey in random.integers((0, 0, 5, 5, 30), (380, 180, 30, 30, 220), (120, 5)):
        street[y : y + height, x : x + width] = grey
    return cv2.GaussianBlur(street, (3, 3), 0)


_STREET = _draw_street()
_NOISE = np.random.default_rng(1).integers(0, 14, (HEIGHT + 997, WIDTH, 1), np.uint8).repeat(3, axis=2)


def quiet(time_s, turned=0, light=1):
    """Draw the empty street, with noise that is new at each time."""
    row = round(time_s * 1000) % 997
    view = cv2.convertScaleAbs(_STREET[:, turned : turned + WIDTH], alpha=light)
    return cv2.add(view, _NOISE[row : row + HEIGHT])


def _with_clock(image, time_s):
    return cv2.putText(image, f"08:00:{time_s:02.0f}", (5, 14), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255,) * 3)


def with_fault(kind, from_s, until_s):
    """Return a function that draws the street for any time, with a fault in a period."""
    faulty = {
        "black": lambda time_s: np.zeros((HEIGHT, WIDTH, 3), np.uint8),
        "blank": lambda time_s: np.full((HEIGHT, WIDTH, 3), (200, 60, 0), np.uint8),
        "frozen": lambda time_s: quiet(from_s),
        "moved": lambda time_s: quiet(time_s, turned=_MARGIN),
    }[kind]
    return lambda time_s: _with_clock(faulty(time_s) if from_s <= time_s < until_s else quiet(time_s), time_s)

"""Telling what moves from the road behind it."""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from resight.arrays import Floats, Image

SAMPLE_INTERVAL_S = 0.5
MEMORY_S = 20  # raising it keeps a halted vehicle in view for longer, and follows the light more slowly
REFIT_INTERVAL_S = 2.0
MIN_DIFFERENCE = 12.0  # grey levels
NOISE_FACTOR = 4.0  # how far beyond a pixel's usual deviation counts as a vehicle
SEED_FACTOR = 2.0  # a region counts only if some of it is this much further still


class Background:
    """Each pixel's median over the recent past, which passing traffic does not disturb."""

    def __init__(self, samples: Sequence[Image], mask: Image) -> None:
        self._mask = mask
        self._probes = np.flatnonzero(mask)[:: max(1, np.count_nonzero(mask) // 1000)]
        self._road: Floats = _smooth(samples[0])
        levelled = (self._level(_smooth(sample)).astype(np.float16) for sample in samples)
        self._samples = deque(levelled, maxlen=round(MEMORY_S / SAMPLE_INTERVAL_S))
        self._sampled_s = self._fitted_s = 0.0
        self._fit()

    def foreground(self, image: Image, time_s: float) -> Image:
        levelled = self._level(_smooth(image))
        if time_s - self._sampled_s >= SAMPLE_INTERVAL_S:
            self._samples.append(levelled.astype(np.float16))
            self._sampled_s = time_s
        if time_s - self._fitted_s >= REFIT_INTERVAL_S:
            self._fit()
            self._fitted_s = time_s
        excess = _distance(levelled, self._road) / self._threshold
        count, labels = cv2.connectedComponents((excess > 1).view(np.uint8) & self._mask)
        seeded = np.zeros(count, np.uint8)
        seeded[labels[excess > SEED_FACTOR]] = 1
        seeded[0] = 0
        return np.asarray(seeded[labels])

    def _level(self, image: Floats) -> Floats:
        """Undo a change of exposure, judged by what most of the zone does."""
        road, now = (values.reshape(-1, 3)[self._probes] + 4 for values in (self._road, image))
        return np.asarray(cv2.transform(image, np.diag(np.median(road / now, axis=0))))

    def _fit(self) -> None:
        samples = np.array(self._samples, np.float32)
        self._road = _middle(samples)
        noise = _middle(np.array([_distance(sample, self._road) for sample in samples]))
        self._threshold = np.maximum(MIN_DIFFERENCE, NOISE_FACTOR * cv2.blur(noise, (3, 3)))


def _smooth(image: Image) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (3, 3), 0), np.float32)


def _middle(stack: Floats) -> Floats:
    """The median along the first axis. A vectorized sort is several times faster than np.median here."""
    return np.sort(stack, axis=0)[len(stack) // 2].copy()


def _distance(first: Floats, second: Floats) -> Floats:
    blue, green, red = cv2.split(cv2.absdiff(first, second))
    return np.asarray(np.maximum(np.maximum(blue, green), red))

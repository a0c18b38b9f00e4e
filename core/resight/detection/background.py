"""Telling what moves from the road behind it."""

from collections import deque
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from resight.arrays import Floats, Image

SAMPLE_INTERVAL_S = 0.5
MEMORY_S = 20  # raising it keeps a halted vehicle in view for longer, and follows the light more slowly
REFIT_INTERVAL_S = 2.0
MIN_DIFFERENCE = 12  # grey levels
NOISE_FACTOR = 4  # how far beyond a pixel's usual deviation counts as a vehicle
SEED_FACTOR = 2  # a region counts only if some of it is this much further still
SWAY = 9  # working pixels


class Background:
    """Each pixel's median over the recent past, which passing traffic does not disturb."""

    def __init__(self, samples: Sequence[Image], mask: Image) -> None:
        self._mask = mask
        self._probes = np.flatnonzero(mask)[:: max(1, np.count_nonzero(mask) // 1000)]
        self._samples = deque(map(_smooth, samples), maxlen=round(MEMORY_S / SAMPLE_INTERVAL_S))
        self._sampled_s = self._fitted_s = 0.0
        self._fit()

    def foreground(self, image: Image, time_s: float) -> Image:
        smooth = _smooth(image)
        if time_s - self._sampled_s >= SAMPLE_INTERVAL_S:
            self._samples.append(smooth)
            self._sampled_s = time_s
        if time_s - self._fitted_s >= REFIT_INTERVAL_S:
            self._fit()
            self._fitted_s = time_s
        levelled, gain = self._level(smooth, self._road)
        threshold = self._threshold * max(1, gain)  # brightening a dark frame brightens its noise too
        differing = _largest_channel(cv2.absdiff(levelled, self._road)) > threshold
        count, found = cv2.connectedComponents(differing.view(np.uint8) & self._mask)
        beyond = cv2.max(cv2.subtract(levelled, self._brightest), cv2.subtract(self._darkest, levelled))
        labels, seeded = np.asarray(found, np.int32), np.zeros(count, np.uint8)
        seeded[labels[_largest_channel(beyond) > SEED_FACTOR * threshold]] = 1
        seeded[0] = 0
        return np.asarray(seeded.take(labels))

    def _probe(self, image: Image) -> Floats:
        return np.asarray(image.reshape(-1, 3)[self._probes] + 4.0)

    def _level(self, image: Image, reference: Image) -> tuple[Image, float]:
        """Undo a change of exposure, judged by what most of the zone does. Also returns the gain."""
        gains = np.median(self._probe(reference) / self._probe(image), axis=0)
        return cv2.transform(image, np.diag(gains)), float(gains.max())

    def _fit(self) -> None:
        typical = sorted(self._samples, key=lambda sample: self._probe(sample).sum())[len(self._samples) // 2]
        samples = [self._level(sample, typical)[0] for sample in self._samples]
        self._road = _median(samples)
        # A leaf or a road marking that has only swayed stays within what its neighbourhood shows.
        sway = np.ones((SWAY, SWAY), np.uint8)
        self._darkest, self._brightest = cv2.erode(self._road, sway), cv2.dilate(self._road, sway)
        noise = _median(_largest_channel(cv2.absdiff(sample, self._road)) for sample in samples)
        self._threshold = np.maximum(
            MIN_DIFFERENCE, NOISE_FACTOR * cv2.blur(noise.astype(np.float32), (3, 3))
        )


def _smooth(image: Image) -> Image:
    return cv2.GaussianBlur(image, (3, 3), 0)


def _median(images: Iterable[Image]) -> Image:
    """Each pixel's median, by bisecting all of them at once: np.median takes many times as long."""
    stack = np.array(list(images))
    median = np.zeros_like(stack[0])
    for bit in (128, 64, 32, 16, 8, 4, 2, 1):
        below = (stack < (median | bit)).view(np.uint8).sum(axis=0, dtype=np.uint8)
        median |= (below <= len(stack) // 2) * np.uint8(bit)
    return np.asarray(median)


def _largest_channel(image: Image) -> Image:
    blue, green, red = cv2.split(image)
    return cv2.max(cv2.max(blue, green), red)

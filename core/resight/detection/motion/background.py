"""Telling what moves from the road behind it."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.detection.motion.pixels import (
    difference,
    largest_channel,
    narrowed,
    quantile,
    regions_with,
    scaled,
    widened,
)

SAMPLE_INTERVAL_S = 0.2
FOLLOW_S = 4.0  # how slowly the road follows the light
FADE_S = 1.0  # what stands still for this long, and is no vehicle, becomes road
SLOW_FADE_S = 3.0  # the same for what shows between moving vehicles
MIN_DIFFERENCE = 12  # grey levels
NOISE_FACTOR = 5  # how far beyond a pixel's usual deviation counts as a vehicle
SEED_FACTOR = 1.6  # a region counts only if some of it is this much further still
NOISE_QUANTILE = 0.35  # below a half, so that busy lanes do not pass for noisy ones
NOISE_RATE = 2  # grey levels a second
MAX_NOISE = 8
SWAY = 4  # working pixels
ROADLIKE = 20  # grey levels from the usual colour of the road
GAIN_TOLERANCE = 0.06


class Background:
    """A picture of the empty road. It is first learned from `samples`, in which traffic may be passing."""

    def __init__(self, samples: Sequence[Image], mask: Image) -> None:
        self._mask = mask
        self._probes = np.flatnonzero(mask)[:: max(1, np.count_nonzero(mask) // 600)]
        typical = sorted(samples, key=lambda sample: self._probe(sample).sum())[len(samples) // 2]
        levelled = [scaled(one, _common_gains(self._probe(typical) / self._probe(one))) for one in samples]
        background, noise = _first_road(levelled, mask)
        self._learned, self._noise = background.astype(np.float32), cv2.blur(noise.astype(np.float32), (3, 3))
        # What else each pixel keeps showing, and how long it has. At 1, that becomes the road.
        self._rival, self._doubt = background, np.zeros(mask.shape, np.float32)
        self._sampled_s = 0.0
        self._foreground = np.zeros_like(mask)
        self._expose(np.ones(3))

    def foreground(self, image: Image) -> Image:
        self._follow_exposure(image)
        self._difference = difference(image, self.image)
        differing = (self._difference > self._threshold).view(np.uint8) & self._mask
        beyond = cv2.max(cv2.subtract(image, self._brightest), cv2.subtract(self._darkest, image))
        self._foreground = regions_with(differing, largest_channel(beyond) > self._seed_threshold)
        return self._foreground

    def is_due(self, time_s: float) -> bool:
        return time_s - self._sampled_s >= 0.95 * SAMPLE_INTERVAL_S

    def learn(self, image: Image, time_s: float, moving: Image, waiting: Image) -> None:
        """From the last image given to `foreground`. The masks are of vehicles, which must not become road.

        A moving one only slows that, since in dense traffic a wrong patch of road is seldom free of them.
        """
        elapsed_s = min(time_s - self._sampled_s, FADE_S / 2)
        self._sampled_s = time_s
        free, differing = 1 - (moving | waiting), (self._difference > self._threshold).view(np.uint8)
        repeated = (difference(image, self._rival) <= MIN_DIFFERENCE).view(np.uint8)
        slowly, quickly = (np.float32(elapsed_s / fade_s) for fade_s in (SLOW_FADE_S, FADE_S))
        self._doubt += (
            repeated * np.maximum((1 - waiting) * slowly, free * quickly) - (1 - repeated) * quickly
        )
        faded = (self._doubt >= 1).view(np.uint8)
        self._doubt = self._doubt.clip(0) * (differing & 1 - faded)
        cv2.copyTo(image, (self._doubt == 0).view(np.uint8), self._rival)

        share = elapsed_s / FOLLOW_S
        gains = (self._gains * self._drift) ** (1 - share)
        self._learned = scaled(
            self._learned, (self._gains * self._drift) ** share
        )  # so the gains stay near 1
        levelled = scaled(image.astype(np.float32), 1 / gains)
        cv2.accumulateWeighted(levelled, self._learned, share, free & 1 - widened(self._foreground, 1))
        cv2.copyTo(levelled, faded, self._learned)
        above = (self._difference > self._noise).view(np.uint8)
        self._noise += (
            (above - np.float32(1 - NOISE_QUANTILE))
            * (free & 1 - (differing & repeated))
            * np.float32(NOISE_RATE * elapsed_s)
        )
        self._noise = self._noise.clip(0, MAX_NOISE)
        self._expose(gains)

    def _probe(self, image: Image) -> Floats:
        return np.asarray(image.reshape(-1, 3)[self._probes] + 4.0)

    def _follow_exposure(self, image: Image) -> None:
        """By what most of the road does, where no vehicle was a moment ago."""
        ratios = self._probe(image) / self._probe(self.image)
        clear = self._foreground.ravel()[self._probes] == 0
        self._drift = _common_gains(ratios[clear] if clear.mean() > 0.2 else ratios)
        if np.abs(self._drift - 1).max() > 0.015:
            self._expose((self._gains * self._drift).clip(0.05, 20))

    def _expose(self, gains: Floats) -> None:
        self._gains, self._drift = gains, np.ones(3)
        self.image: Image = cv2.convertScaleAbs(scaled(self._learned, gains))
        # A leaf or a road marking that has only swayed stays within what its neighbourhood shows.
        self._darkest, self._brightest = narrowed(self.image, SWAY), widened(self.image, SWAY)
        self._threshold = cv2.max(cv2.convertScaleAbs(self._noise, alpha=NOISE_FACTOR), MIN_DIFFERENCE)
        self._seed_threshold = cv2.convertScaleAbs(self._threshold, alpha=SEED_FACTOR)


def _common_gains(ratios: Floats) -> Floats:
    """The ratio that most points share. A median would be a vehicle's whenever traffic fills the zone."""
    logs = np.log(ratios @ np.full(3, 1 / 3))
    if np.count_nonzero(steady := np.abs(logs) < GAIN_TOLERANCE / 3) > 0.7 * len(logs):
        return np.asarray(steady @ ratios / np.count_nonzero(steady))
    ranked = np.sort(logs)
    followers = np.searchsorted(ranked, ranked + 2 * GAIN_TOLERANCE) - np.arange(len(ranked))
    low = ranked[followers.argmax()]
    unchanged = np.abs(logs) < GAIN_TOLERANCE
    chosen = (logs >= low) & (logs <= low + 2 * GAIN_TOLERANCE)
    if abs(low + GAIN_TOLERANCE) > 2 * GAIN_TOLERANCE and unchanged.sum() > followers.max() / 2:
        chosen = unchanged
    return np.asarray(np.median(ratios[chosen], axis=0))


def _first_road(samples: Sequence[Image], mask: Image) -> tuple[Image, Image]:
    """The road and its noise. What is still, and of the usual colour where traffic goes, counts most."""
    stillness = _stillness(samples)
    busy = (np.mean(stillness, axis=0) < 0.9) & (mask > 0)
    seen = np.vstack([one[busy & (still > 0)][::7] for one, still in zip(samples, stillness, strict=True)])
    usual = np.full_like(samples[0], np.median(seen, axis=0) if len(seen) else 0)
    votes = [
        (1 + 2 * still) * (1 + 2 * (difference(one, usual) <= ROADLIKE).view(np.uint8))
        for one, still in zip(samples, stillness, strict=True)
    ]
    background = quantile(samples, [vote[..., None] for vote in votes], 0.5)
    return background, quantile([difference(one, background) for one in samples], votes, NOISE_QUANTILE).clip(
        0, MAX_NOISE
    )


def _stillness(samples: Sequence[Image]) -> list[Image]:
    """For each sample, where it agrees with those before and after it."""
    steps = [narrowed((difference(*pair) <= MIN_DIFFERENCE).view(np.uint8), 1) for pair in pairwise(samples)]
    if not steps:
        return [np.ones(samples[0].shape[:2], np.uint8)]
    return [before & after for before, after in pairwise([steps[0], *steps, steps[-1]])]

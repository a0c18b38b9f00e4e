"""The background model, which tells what moves from what is behind it."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from resight.common.arrays import Floats, Image
from resight.detection.motion import kernels
from resight.detection.motion.exposure import Probes, common_gains
from resight.detection.motion.pixels import (
    apply_gains,
    as_mask,
    difference,
    dilate,
    dimming,
    erode,
    weighted_quantile,
)

SAMPLE_INTERVAL_S = 0.2  # between the first samples
LEARNING_INTERVAL_S = 0.4  # how often the background learns from a frame after that
EARLY_SHARE = 0.95  # of that interval; a frame that comes slightly early still counts
LIGHT_MEMORY_S = 4.0  # how slowly the background follows the light
ABSORB_S = 1.0  # what stands still for this long, and is no vehicle, becomes background
SLOW_ABSORB_S = 3.0  # the same for what shows between moving vehicles

MIN_DIFFERENCE = 12  # grey levels
NOISE_FACTOR = 5  # a pixel is foreground if it differs by this many times its noise
SEED_FACTOR = 1.6  # a region counts only if some of it exceeds the threshold by this factor
NOISE_QUANTILE = 0.35  # below a half, so that busy lanes do not pass for noisy ones
NOISE_RATE = 2  # grey levels a second, by which a pixel's noise estimate may change
MAX_NOISE = 8  # grey levels
SWAY_RADIUS = 4  # working pixels

MAX_DRIFT = 0.015  # a smaller change of exposure waits until the background next learns
MIN_GAIN = 0.05
MAX_GAIN = 20

BUSY_STILLNESS = 0.9  # traffic goes where a pixel is still in less than this share of the first samples
ROAD_COLOUR_TOLERANCE = 20  # grey levels
ROAD_COLOUR_STEP = 7  # one in so many pixels is used to find the road's colour


class Background:
    """A picture of the scene without vehicles, with each pixel's noise.

    It is first learned from `samples`, in which traffic may be passing.
    """

    def __init__(self, samples: Sequence[Image], mask: Image) -> None:
        self._mask = mask
        self._probes = Probes(mask)
        background, noise = _initial_background(_equalize_exposure(samples, self._probes), mask)
        self._learned = background.astype(np.float32)  # before the gains of the present exposure
        self._noise: Image = cv2.blur(noise.astype(np.float32), (3, 3))
        # A pixel's candidate is another colour that it keeps showing. At a progress of 1, it is absorbed.
        self._candidate = background
        self._candidate_progress = np.zeros(mask.shape, np.float32)
        self._last_learned_s = 0.0
        self._foreground = np.zeros_like(mask)
        self._difference = np.zeros_like(mask)
        self._set_gains(np.ones(3))

    def foreground(self, image: Image) -> Image:
        """Return a mask of the regions in which an image differs from the background."""
        self._follow_exposure(image)
        self._differing = kernels.compare(image, self.image, self._threshold, self._mask, self._difference)
        seeds = kernels.beyond_range(image, self._darkest, self._brightest, self._seed_threshold)
        self._foreground = kernels.seeded_regions(self._differing, seeds)
        return self._foreground

    def beyond_sway(self, image: Image, min_difference: int) -> Image:
        """Return a mask of where an image differs from all that the background shows nearby."""
        threshold = cv2.max(self._threshold, min_difference)
        return kernels.beyond_range(image, self._darkest, self._brightest, threshold)

    def is_due(self, time_s: float) -> bool:
        """Return whether it is time to call `learn` again."""
        return time_s - self._last_learned_s >= EARLY_SHARE * LEARNING_INTERVAL_S

    def learn(self, image: Image, time_s: float, moving: Image, waiting: Image) -> None:
        """Update the background from the image that was last given to `foreground`.

        `moving` and `waiting` are masks of vehicles. Nothing is absorbed under a waiting vehicle. A moving
        one only slows absorption, because in dense traffic a wrong patch is seldom free of vehicles.
        """
        elapsed_s = min(time_s - self._last_learned_s, ABSORB_S / 2)
        self._last_learned_s = time_s
        free = 1 - (moving | waiting)
        repeated, absorbed = kernels.advance_candidates(
            image,
            self._candidate,
            self._candidate_progress,
            self._differing,
            moving,
            waiting,
            tolerance=MIN_DIFFERENCE,
            slow_step=elapsed_s / SLOW_ABSORB_S,
            fast_step=elapsed_s / ABSORB_S,
        )
        cv2.copyTo(image, as_mask(self._candidate_progress == 0), self._candidate)

        gains = self._blend(image, elapsed_s, free, absorbed)
        self._update_noise(elapsed_s, where=free & (1 - repeated))
        self._set_gains(gains)

    def _blend(self, image: Image, elapsed_s: float, free: Image, absorbed: Image) -> Floats:
        """Blend the image in away from the foreground, copy the absorbed pixels, and return the new gains."""
        share = elapsed_s / LIGHT_MEMORY_S
        # A share of the gains moves into the learned picture each time, so that they stay near 1.
        present_gains = self._gains * self._drift
        remaining_gains = present_gains ** (1 - share)
        shares = (free & (1 - dilate(self._foreground, 1))) * np.float32(share)
        np.copyto(shares, 1, where=absorbed.view(bool))
        learned_gains = (present_gains**share).astype(np.float32)
        kernels.blend(self._learned, image, shares, learned_gains, (1 / remaining_gains).astype(np.float32))
        return remaining_gains

    def _update_noise(self, elapsed_s: float, where: Image) -> None:
        """Move each pixel's noise a step towards the `NOISE_QUANTILE` of its differences."""
        step = NOISE_RATE * elapsed_s
        up = step * NOISE_QUANTILE
        kernels.step_noise(self._noise, self._difference, where, up, down=step - up, limit=MAX_NOISE)

    def _follow_exposure(self, image: Image) -> None:
        """Measure the change of exposure, where there was no vehicle in the previous frame."""
        ratios = self._probes.clear_ratios(image, self.image, self._foreground)
        self._drift = common_gains(ratios)
        if np.abs(self._drift - 1).max() > MAX_DRIFT:
            self._set_gains((self._gains * self._drift).clip(MIN_GAIN, MAX_GAIN))

    def _set_gains(self, gains: Floats) -> None:
        """Work out the background's picture and thresholds for an exposure."""
        self._gains = gains
        self._drift = np.ones(3)  # the change of exposure that has been measured but not yet applied
        self.image: Image = cv2.convertScaleAbs(apply_gains(self._learned, gains))
        # A leaf or a road marking that has only swayed stays within what its neighbourhood shows.
        self._darkest = erode(self.image, SWAY_RADIUS)
        self._brightest = dilate(self.image, SWAY_RADIUS)
        least = round(MIN_DIFFERENCE * dimming(self.image))
        self._threshold = cv2.max(cv2.convertScaleAbs(self._noise, alpha=NOISE_FACTOR), least)
        self._seed_threshold = cv2.convertScaleAbs(self._threshold, alpha=SEED_FACTOR)


def _equalize_exposure(samples: Sequence[Image], probes: Probes) -> list[Image]:
    """Bring all samples to the exposure of the one whose brightness is the median."""
    by_brightness = sorted(samples, key=lambda sample: probes.colours(sample).sum())
    reference = by_brightness[len(samples) // 2]
    return [apply_gains(sample, common_gains(probes.ratios(reference, sample))) for sample in samples]


def _initial_background(samples: Sequence[Image], mask: Image) -> tuple[Image, Image]:
    """Return the background and its noise, as weighted quantiles of the samples.

    A pixel's weight is tripled where it is still, and tripled again where it has the road's colour.
    """
    still_masks = _still_masks(samples)
    road_colour = _road_colour(samples, still_masks, mask)
    weights = []
    for sample, still in zip(samples, still_masks, strict=True):
        like_road = as_mask(difference(sample, road_colour) <= ROAD_COLOUR_TOLERANCE)
        weights.append((1 + 2 * still) * (1 + 2 * like_road))
    background = weighted_quantile(samples, [weight[..., None] for weight in weights], 0.5)
    differences = [difference(sample, background) for sample in samples]
    noise = weighted_quantile(differences, weights, NOISE_QUANTILE)
    return background, noise.clip(0, MAX_NOISE)


def _road_colour(samples: Sequence[Image], still_masks: Sequence[Image], mask: Image) -> Image:
    """Return a picture filled with the median colour of the still pixels where traffic goes."""
    busy = (np.mean(still_masks, axis=0) < BUSY_STILLNESS) & (mask > 0)
    colours_by_sample = [
        sample[busy & (still > 0)][::ROAD_COLOUR_STEP]
        for sample, still in zip(samples, still_masks, strict=True)
    ]
    colours = np.vstack(colours_by_sample)
    return np.full_like(samples[0], np.median(colours, axis=0) if len(colours) else 0)


def _still_masks(samples: Sequence[Image]) -> list[Image]:
    """Return a mask for each sample, of where it agrees with the samples before and after it."""
    if len(samples) == 1:
        return [np.ones(samples[0].shape[:2], np.uint8)]
    agreements = [
        erode(as_mask(difference(earlier, later) <= MIN_DIFFERENCE), 1)
        for earlier, later in pairwise(samples)
    ]
    padded = [agreements[0], *agreements, agreements[-1]]
    return [before & after for before, after in pairwise(padded)]

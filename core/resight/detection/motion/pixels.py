"""Small operations on whole images. A mask holds 0 and 1."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from resight.common.arrays import Flags, Floats, Image, Integers

BRIGHT_ENOUGH = 70  # grey levels
MIN_DIMMING = 0.5


def as_mask(flags: Flags) -> Image:
    """View booleans as a mask that OpenCV accepts, without copying them."""
    return flags.view(np.uint8)


def pixel_indices(mask: Image) -> Integers:
    """Return the flat indices of a mask's pixels. NumPy finds them much faster in booleans."""
    return np.flatnonzero(mask.view(bool))


def smooth(image: Image) -> Image:
    return cv2.GaussianBlur(image, (3, 3), 0)


def to_grey(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)


def dimming(image: Image) -> float:
    """Return what to multiply a threshold by in a dim scene, where all differences are smaller."""
    brightness = max(cv2.mean(image[::4, ::4]))
    return min(1, max(MIN_DIMMING, brightness / BRIGHT_ENOUGH))


def largest_channel(image: Image) -> Image:
    blue, green, red = cv2.split(image)
    return cv2.max(cv2.max(blue, green), red)


def difference(first: Image, second: Image) -> Image:
    """Return each pixel's absolute difference, in the channel where it is largest."""
    return largest_channel(cv2.absdiff(first, second))


def apply_gains(image: Image, gains: Floats) -> Image:
    """Multiply each channel by its gain."""
    return cv2.transform(image, np.diag(gains))


@cache
def square_kernel(radius: int) -> Image:
    side = 2 * radius + 1
    return np.ones((side, side), np.uint8)


def dilate(image: Image, radius: int) -> Image:
    return cv2.dilate(image, square_kernel(radius))


def erode(image: Image, radius: int) -> Image:
    return cv2.erode(image, square_kernel(radius))


def outer_contours(mask: Image, left: int = 0, top: int = 0) -> Sequence[Image]:
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
    return contours


def fill_contour(contour: Image, shape: tuple[int, ...], left: int = 0, top: int = 0) -> Image:
    """Return a mask of a contour's inside, for a window whose top left corner is at `left` and `top`."""
    return cv2.drawContours(np.zeros(shape, np.uint8), [contour], 0, 1, cv2.FILLED, offset=(-left, -top))


def weighted_quantile(images: Sequence[Image], weights: Sequence[Image], share: float) -> Image:
    """Return each pixel's weighted quantile. The weights of a pixel must add up to 255 or less.

    It bisects all pixels at once, a bit at a time, because sorting takes many times as long.
    """
    stacked_images = np.array(images)
    stacked_weights = np.array(weights, np.uint8)
    weight_limit = stacked_weights.sum(axis=0) * share
    quantiles = np.zeros_like(stacked_images[0])
    for bit in (128, 64, 32, 16, 8, 4, 2, 1):
        is_below = as_mask(stacked_images < (quantiles | bit))
        weight_below = (is_below * stacked_weights).sum(axis=0, dtype=np.uint8)
        sets_bit = as_mask(weight_below <= weight_limit)
        quantiles |= sets_bit * np.uint8(bit)
    return np.asarray(quantiles)

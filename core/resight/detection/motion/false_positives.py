"""Tests for blobs that are nothing solid: ghosts, shadows and beams of light."""

import math

import cv2
import numpy as np

from resight.common.arrays import Floats, Image, Integers
from resight.detection.motion.blobs import Blob
from resight.detection.motion.pixels import pixel_indices, square_kernel

CONTRAST_RADIUS = 2  # working pixels, to each side of an outline
TRANSPARENT_CORRELATION = 0.8  # a blob that correlates more with the background lets it show through
BORDER_SHARE = 0.13  # of a blob's side; its border is blur and half-shadow, and is left out
MIN_BORDER = 2  # working pixels
SAMPLED_PIXELS = 400  # roughly, of a large blob
MIN_INNER_PIXELS = 100


def is_ghost(blob: Blob, image: Image, background: Image) -> bool:
    """Return whether a blob only marks where something has left.

    The edges of such a blob are in the background, and not in the frame.
    """
    return _contrast_along(blob.outline, image) < _contrast_along(blob.outline, background)


def opacity_vote(blob: Blob, image: Image, background: Image) -> int:
    """Return 1 if a blob hides the background, -1 if that shows through, and 0 if the blob is too small."""
    inner = _inner_pixels(blob)
    if len(inner) < MIN_INNER_PIXELS:
        return 0
    sampled = inner[:: max(1, len(inner) // SAMPLED_PIXELS)]
    seen = _deviations(image[blob.window], sampled)
    behind = _deviations(background[blob.window], sampled)
    shows_through = seen @ behind > TRANSPARENT_CORRELATION * math.sqrt((seen @ seen) * (behind @ behind))
    return -1 if shows_through else 1


def _deviations(image: Image, pixels: Integers) -> Floats:
    """Return how far each of some pixels is from their mean brightness."""
    brightness = image.reshape(-1, 3).take(pixels, axis=0) @ np.ones(3)
    return np.asarray(brightness - brightness.sum() / len(pixels))


def _contrast_along(outline: Integers, image: Image) -> float:
    xs, ys = outline.T
    height, width = image.shape[:2]
    left = image[ys, (xs - CONTRAST_RADIUS).clip(0)]
    right = image[ys, (xs + CONTRAST_RADIUS).clip(max=width - 1)]
    above = image[(ys - CONTRAST_RADIUS).clip(0), xs]
    below = image[(ys + CONTRAST_RADIUS).clip(max=height - 1), xs]
    contrasts = np.maximum(cv2.absdiff(left, right), cv2.absdiff(above, below))
    return float(contrasts.max(axis=1).mean())


def _inner_pixels(blob: Blob) -> Integers:
    """Return the flat indices in a blob's mask of its pixels, without its border."""
    border = max(MIN_BORDER, round(BORDER_SHARE * blob.area**0.5))
    return pixel_indices(cv2.erode(blob.mask, square_kernel(border), borderValue=0))

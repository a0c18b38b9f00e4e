"""Small operations on whole images. A mask holds 0 and 1."""

from collections.abc import Sequence

import cv2
import numpy as np

from resight.common.arrays import Floats, Image


def smooth(image: Image) -> Image:
    return cv2.GaussianBlur(image, (3, 3), 0)


def largest_channel(image: Image) -> Image:
    blue, green, red = cv2.split(image)
    return cv2.max(cv2.max(blue, green), red)


def difference(first: Image, second: Image) -> Image:
    return largest_channel(cv2.absdiff(first, second))


def scaled(image: Image, gains: Floats) -> Image:
    return cv2.transform(image, np.diag(gains))


def widened(mask: Image, by: int) -> Image:
    return cv2.dilate(mask, np.ones((2 * by + 1,) * 2, np.uint8))


def narrowed(mask: Image, by: int) -> Image:
    return cv2.erode(mask, np.ones((2 * by + 1,) * 2, np.uint8))


def regions_with(mask: Image, seeds: Image) -> Image:
    """The connected regions of a mask that hold a seed."""
    count, labels = cv2.connectedComponents(mask)
    seeded = np.zeros(count, np.uint8)
    seeded[np.asarray(labels, np.int32)[seeds > 0]] = 1
    seeded[0] = 0
    return np.asarray(seeded.take(np.asarray(labels)))


def quantile(images: Sequence[Image], weights: Sequence[Image], share: float) -> Image:
    """Each pixel's weighted quantile, by bisecting all of them at once: sorting takes many times as long.

    The weights of a pixel must add up to 255 or less.
    """
    stack, votes = np.array(images), np.array(weights, np.uint8)
    limit, found = votes.sum(axis=0) * share, np.zeros_like(stack[0])
    for bit in (128, 64, 32, 16, 8, 4, 2, 1):
        below = ((stack < (found | bit)).view(np.uint8) * votes).sum(axis=0, dtype=np.uint8)
        found |= (below <= limit) * np.uint8(bit)
    return np.asarray(found)

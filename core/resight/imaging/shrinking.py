"""Makes a picture smaller, quickly and without aliasing."""

import cv2

from resight.common.arrays import Image

Window = tuple[slice, slice]  # rows and columns, each with a start and a stop


def shrink(image: Image, size: tuple[int, int]) -> Image:
    """Return a new image of this width and height."""
    # Halving first is many times as fast as one exact step.
    while can_halve(image, size):
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, size)


def can_halve(image: Image, size: tuple[int, int]) -> bool:
    """Return whether an image is at least twice as wide and as high as a size."""
    width, height = size
    return bool(image.shape[1] >= 2 * width and image.shape[0] >= 2 * height)

"""Finds difference-of-Gaussian keypoints, and cuts the square patches around them (section 3)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from resight.common.arrays import Image

PATCH_SIDE = 32
PATCH_CENTRE = (PATCH_SIDE - 1) / 2
CONTRAST_THRESHOLD = 0.01  # a quarter of OpenCV's, so that dull images have keypoints too


class Sampling(NamedTuple):
    """The settings that decide which patches are cut from an image."""

    side: int  # the image is first scaled to the area of a square with this side, in pixels
    keypoints: int  # how many of the strongest are kept; matching time grows with the square of this
    span: float  # a patch's side, in keypoint diameters; SIFT's is 6
    upright: bool  # if false, each patch is rotated to its keypoint's angle


def scaled_grey(image: Image, sampling: Sampling) -> Image:
    """Return the image in grey, scaled to the sampling's area with its aspect ratio unchanged."""
    grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    height, width = grey.shape
    scale = sampling.side / math.sqrt(height * width)
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    interpolation = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(grey, size, interpolation=interpolation)


def find_keypoints(grey: Image, sampling: Sampling) -> list[cv2.KeyPoint]:
    """Return the image's strongest keypoints, the strongest first."""
    detected = cv2.SIFT.create(contrastThreshold=CONTRAST_THRESHOLD).detect(grey)
    if sampling.upright:
        for keypoint in detected:
            keypoint.angle = 0
    # The detector repeats a keypoint for each of its angles. Once upright, those are duplicates.
    distinct = {_strongest_first(keypoint): keypoint for keypoint in detected}
    return [distinct[key] for key in sorted(distinct)[: sampling.keypoints]]


def _strongest_first(keypoint: cv2.KeyPoint) -> tuple[float, Sequence[float], float]:
    """Return a sort key. Position and angle break ties, so that the order is repeatable."""
    return -keypoint.response, keypoint.pt, keypoint.angle


def cut_patches(grey: Image, keypoints: Sequence[cv2.KeyPoint], span: float) -> Image:
    """Return a patch for each keypoint, `span` of its diameters wide and rotated to its angle."""
    patches = np.empty((len(keypoints), PATCH_SIDE, PATCH_SIDE), np.uint8)
    pyramid = [grey]
    for index, keypoint in enumerate(keypoints):
        step_px = span * keypoint.size / PATCH_SIDE  # image pixels to one patch pixel

        # A wide patch is cut from a smaller copy of the image, to avoid aliasing.
        level = max(0, round(math.log2(step_px)))
        while len(pyramid) <= level:
            pyramid.append(cv2.pyrDown(pyramid[-1]))
        reduction = 2**level

        patch_to_image = cv2.getRotationMatrix2D(
            (PATCH_CENTRE, PATCH_CENTRE), -keypoint.angle, step_px / reduction
        )
        patch_to_image[:, 2] += np.divide(keypoint.pt, reduction) - PATCH_CENTRE
        patches[index] = cv2.warpAffine(
            pyramid[level],
            patch_to_image,
            (PATCH_SIDE, PATCH_SIDE),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
    return patches


def sample_patches(image: Image, sampling: Sampling) -> Image:
    """Return the patches of a BGR or grey image, in the order of its keypoints."""
    grey = scaled_grey(image, sampling)
    return cut_patches(grey, find_keypoints(grey, sampling), sampling.span)

"""Difference-of-Gaussian keypoints, and the square patches around them (section 3)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from resight.common.arrays import Image

PATCH_SIDE = 32
CONTRAST_THRESHOLD = 0.01  # a quarter of OpenCV's, so that dull images have keypoints too


class Sampling(NamedTuple):
    """Where an image's patches come from."""

    side: int  # the image is first scaled to the area of a square of this side
    keypoints: int  # the strongest this many are kept; matching time grows with its square
    span: float  # a patch's side, in keypoint diameters; SIFT's own is 6
    upright: bool  # or else each patch turns with its keypoint


def scaled_grey(image: Image, sampling: Sampling) -> Image:
    grey = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    scale = sampling.side / math.sqrt(grey.size)
    size = [max(1, round(length * scale)) for length in grey.shape[::-1]]
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)


def find_keypoints(grey: Image, sampling: Sampling) -> list[cv2.KeyPoint]:
    found = cv2.SIFT.create(contrastThreshold=CONTRAST_THRESHOLD).detect(grey)
    if sampling.upright:
        for keypoint in found:
            keypoint.angle = 0
    # The detector repeats a keypoint for each of its directions, and upright these are all one.
    distinct = {(-one.response, one.pt, one.angle): one for one in found}
    return [distinct[key] for key in sorted(distinct)[: sampling.keypoints]]


def cut_patches(grey: Image, keypoints: Sequence[cv2.KeyPoint], span: float) -> Image:
    patches, pyramid = np.empty((len(keypoints), PATCH_SIDE, PATCH_SIDE), np.uint8), [grey]
    middle = (PATCH_SIDE - 1) / 2
    for index, keypoint in enumerate(keypoints):
        step = span * keypoint.size / PATCH_SIDE
        level = max(0, round(math.log2(step)))  # a wide patch is cut from a smaller copy, against aliasing
        while len(pyramid) <= level:
            pyramid.append(cv2.pyrDown(pyramid[-1]))
        warp = cv2.getRotationMatrix2D((middle, middle), -keypoint.angle, step / 2**level)
        warp[:, 2] += np.divide(keypoint.pt, 2**level) - middle
        patches[index] = cv2.warpAffine(
            pyramid[level],
            warp,
            (PATCH_SIDE, PATCH_SIDE),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
    return patches


def sample_patches(image: Image, sampling: Sampling) -> Image:
    grey = scaled_grey(image, sampling)
    return cut_patches(grey, find_keypoints(grey, sampling), sampling.span)

"""Blobs that are nothing solid."""

import cv2
import numpy as np

from resight.common.arrays import Image
from resight.detection.motion.blobs import Blob
from resight.detection.motion.pixels import narrowed

SEE_THROUGH = 0.8  # the correlation with the road behind
_OUTER = 0.13  # of its side, which is blur and half-shadow
_SAMPLED = 400


def is_ghost(blob: Blob, image: Image, background: Image) -> bool:
    """Where something has left, the outline is in the picture of the road and not in the frame."""
    xs, ys = blob.outline.T
    height, width = image.shape[:2]

    def contrast(picture: Image) -> float:
        across = cv2.absdiff(picture[ys, (xs - 2).clip(0)], picture[ys, (xs + 2).clip(max=width - 1)])
        down = cv2.absdiff(picture[(ys - 2).clip(0), xs], picture[(ys + 2).clip(max=height - 1), xs])
        return float(np.maximum(across, down).max(axis=1).mean())

    return contrast(image) < contrast(background)


def opacity(blob: Blob, image: Image, background: Image) -> int:
    """-1 if the road's marks show through, as in a shadow or a beam of light; else 1, or 0 if too small."""
    left, top, right, bottom = blob.box.astype(int).tolist()
    mask = np.zeros((bottom - top + 2, right - left + 2), np.uint8)
    mask[blob.ys - top + 1, blob.xs - left + 1] = 1
    ys, xs = np.nonzero(narrowed(mask, max(2, round(_OUTER * blob.area**0.5))))
    if len(xs) < _SAMPLED / 4:
        return 0
    at = tuple(values[:: max(1, len(xs) // _SAMPLED)] for values in (ys + top - 1, xs + left - 1))
    (seen, both), (_, behind) = np.cov(image[at].mean(axis=1), background[at].mean(axis=1))
    return -1 if both > SEE_THROUGH * np.sqrt(seen * behind) else 1

"""Worse views of a crop, of the kinds that defeat the cascade."""

import cv2
import numpy as np

from resight.arrays import Image
from resight.training.augmentation import change_camera

MAX_TURN_DEG = 25.0
MAX_LOG_ZOOM = 0.25
MAX_SHIFT = 0.15  # of each side


def misframe(crop: Image, random: np.random.Generator, turn_deg: float) -> Image:
    """The crop turned, in a box that is too tight or too loose, and off centre."""
    height, width = crop.shape[:2]
    zoom = np.exp(random.uniform(-MAX_LOG_ZOOM, MAX_LOG_ZOOM))
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), turn_deg, zoom).astype(float)
    warp[:, 2] += random.uniform(-MAX_SHIFT, MAX_SHIFT, 2) * (width, height)
    return cv2.warpAffine(crop, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)


def other_camera(crop: Image, random: np.random.Generator, strength: float) -> Image:
    """A change of camera that keeps the crop's shape, as keypoints do not survive squaring."""
    return cv2.resize(change_camera(crop, random, strength), (crop.shape[1], crop.shape[0]))


def poor_view(crop: Image, random: np.random.Generator) -> Image:
    return misframe(other_camera(crop, random, 0.5), random, random.uniform(-MAX_TURN_DEG, MAX_TURN_DEG))

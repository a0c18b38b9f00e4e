"""Random changes of camera, so that a model does not trust what only its training cameras share."""

import cv2
import numpy as np

from resight.common.arrays import Image

SIDE = 96
MAX_TURN_DEG = 25.0
MAX_LOG_ZOOM = 0.25
MAX_SHIFT = 0.15  # of each side


def change_camera(crop: Image, random: np.random.Generator, strength: float = 1.0) -> Image:
    """The crop as another camera might see it: turned, reframed, blurred, and in other light."""
    square = cv2.resize(crop, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return _relight(_reframe(_turn(square, random, strength), random, strength), random, strength)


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


def _turn(crop: Image, random: np.random.Generator, strength: float) -> Image:
    """A turn of view widens one face of a vehicle and narrows the next, about an edge between them."""
    positions = np.arange(SIDE, dtype=np.float32)
    maps = []
    for spread in (0.07, 0.04):
        edge = random.uniform(0.3, 0.7) * SIDE
        moved = edge + np.clip(random.normal(0, spread * strength), -0.2, 0.2) * SIDE
        maps.append(np.interp(positions, [0, moved, SIDE - 1], [0, edge, SIDE - 1]).astype(np.float32))
    columns, rows = np.meshgrid(*maps)
    return cv2.remap(crop, columns, rows, cv2.INTER_LINEAR)


def _reframe(crop: Image, random: np.random.Generator, strength: float) -> Image:
    linear = np.eye(2) * np.exp(random.normal(0, 0.07 * strength)) + random.normal(0, 0.05 * strength, (2, 2))
    centre = np.full(2, SIDE / 2)
    shift = centre - linear @ centre + random.normal(0, 0.035 * strength * SIDE, 2)
    warp = np.column_stack([linear, shift])
    return cv2.warpAffine(crop, warp, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)


def _relight(crop: Image, random: np.random.Generator, strength: float) -> Image:
    values = cv2.GaussianBlur(crop, (0, 0), random.uniform(0.2, 0.3 + 1.2 * strength)) / 255
    grey = values.mean(axis=2, keepdims=True)
    values = np.clip(grey + (values - grey) * np.exp(random.normal(0, 0.25 * strength)), 0, 1)
    gains = np.exp(random.normal(0, 0.2 * strength) + random.normal(0, 0.07 * strength, 3))
    values = values ** np.exp(random.normal(0, 0.25 * strength)) * gains
    noise = random.normal(0, random.uniform(0, 5 * strength), values.shape)
    relit: Image = np.clip(values * 255 + noise, 0, 255).astype(np.uint8)
    return relit

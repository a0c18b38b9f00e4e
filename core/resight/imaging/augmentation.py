"""Random changes of camera, so that a model does not trust what only its training cameras share.

A `strength` of 1 is a typical change of camera. It scales the spread of each random change.
"""

import cv2
import numpy as np

from resight.common.arrays import Floats, Image

SIDE = 96  # of the square that `change_camera` returns, in pixels

# The limits of `misframe` and `poor_view`.
MAX_TURN_DEG = 25.0
MAX_LOG_ZOOM = 0.25
MAX_SHIFT = 0.15  # as a share of each side
POOR_VIEW_STRENGTH = 0.5

# How far a change of viewpoint moves the edge between two faces of a vehicle, as a share of the side.
EDGE_SPREAD_ACROSS = 0.07
EDGE_SPREAD_DOWN = 0.04
MAX_EDGE_MOVE = 0.2


def change_camera(crop: Image, random: np.random.Generator, strength: float = 1.0) -> Image:
    """Return the crop, made square, as another camera might see it: turned, reframed, blurred and relit."""
    square = cv2.resize(crop, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    turned = _change_viewpoint(square, random, strength)
    reframed = _reframe(turned, random, strength)
    return _relight(reframed, random, strength)


def misframe(crop: Image, random: np.random.Generator, turn_deg: float) -> Image:
    """Return the crop rotated, in a box that is too tight or too loose, and off centre."""
    height, width = crop.shape[:2]
    zoom = np.exp(random.uniform(-MAX_LOG_ZOOM, MAX_LOG_ZOOM))
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), turn_deg, zoom).astype(float)
    warp[:, 2] += random.uniform(-MAX_SHIFT, MAX_SHIFT, 2) * (width, height)
    return cv2.warpAffine(crop, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)


def change_camera_keeping_shape(crop: Image, random: np.random.Generator, strength: float) -> Image:
    """Apply `change_camera` and restore the crop's shape, because keypoints do not survive squaring."""
    height, width = crop.shape[:2]
    return cv2.resize(change_camera(crop, random, strength), (width, height))


def poor_view(crop: Image, random: np.random.Generator) -> Image:
    """Return the crop as a slightly different camera might see it, badly framed."""
    changed = change_camera_keeping_shape(crop, random, POOR_VIEW_STRENGTH)
    turn_deg = random.uniform(-MAX_TURN_DEG, MAX_TURN_DEG)
    return misframe(changed, random, turn_deg)


def _change_viewpoint(crop: Image, random: np.random.Generator, strength: float) -> Image:
    """Widen one face of the vehicle and narrow the next, as a view from another angle would."""
    source_columns = _move_an_edge(random, EDGE_SPREAD_ACROSS * strength)
    source_rows = _move_an_edge(random, EDGE_SPREAD_DOWN * strength)
    column_map, row_map = np.meshgrid(source_columns, source_rows)
    return cv2.remap(crop, column_map, row_map, cv2.INTER_LINEAR)


def _move_an_edge(random: np.random.Generator, spread: float) -> Floats:
    """Return where each position along one axis comes from, when a random edge near the middle moves."""
    edge = random.uniform(0.3, 0.7) * SIDE
    moved_edge = edge + np.clip(random.normal(0, spread), -MAX_EDGE_MOVE, MAX_EDGE_MOVE) * SIDE
    positions = np.arange(SIDE, dtype=np.float32)
    return np.interp(positions, [0, moved_edge, SIDE - 1], [0, edge, SIDE - 1]).astype(np.float32)


def _reframe(crop: Image, random: np.random.Generator, strength: float) -> Image:
    """Zoom, shear and shift the crop a little about its centre."""
    zoom = np.exp(random.normal(0, 0.07 * strength))
    distortion = random.normal(0, 0.05 * strength, (2, 2))
    offset_px = random.normal(0, 0.035 * strength * SIDE, 2)

    linear = np.eye(2) * zoom + distortion
    centre = np.full(2, SIDE / 2)
    shift = centre - linear @ centre + offset_px
    warp = np.column_stack([linear, shift])
    return cv2.warpAffine(crop, warp, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)


def _relight(crop: Image, random: np.random.Generator, strength: float) -> Image:
    """Change the crop's focus, saturation, exposure, white balance and gamma, and add sensor noise."""
    blur_px = random.uniform(0.2, 0.3 + 1.2 * strength)
    saturation = np.exp(random.normal(0, 0.25 * strength))
    log_exposure = random.normal(0, 0.2 * strength)
    log_white_balance = random.normal(0, 0.07 * strength, 3)
    gamma = np.exp(random.normal(0, 0.25 * strength))
    noise_level = random.uniform(0, 5 * strength)
    noise = random.normal(0, noise_level, crop.shape)

    values = cv2.GaussianBlur(crop, (0, 0), blur_px) / 255
    grey = values.mean(axis=2, keepdims=True)
    values = np.clip(grey + (values - grey) * saturation, 0, 1)
    values = values**gamma * np.exp(log_exposure + log_white_balance)
    relit: Image = np.clip(values * 255 + noise, 0, 255).astype(np.uint8)
    return relit

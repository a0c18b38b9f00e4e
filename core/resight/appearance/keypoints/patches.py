"""From patches of pixels to the vectors that the descriptors learn from (section 3)."""

from typing import Literal

import numpy as np

from resight.appearance.keypoints.keypoints import PATCH_SIDE
from resight.common.arrays import Floats, Image

PatchKind = Literal["normalized", "gradient", "pooled"]

INNER = PATCH_SIDE - 2  # the outermost pixels have no derivative
CELLS = 8  # across a pooled patch
POOLING_BLUR = 2.0  # pixels
WINDOW_SPREAD = 10.0  # pixels; a patch's rim moves most when its keypoint's size or angle is a little off

_FALL = np.exp(-(((np.arange(PATCH_SIDE) - (PATCH_SIDE - 1) / 2) / WINDOW_SPREAD) ** 2) / 2)
_WINDOW = np.outer(_FALL, _FALL).astype(np.float32)
_CENTRES = (np.arange(CELLS)[:, None] + 0.5) * INNER / CELLS - 0.5
_POOLING = np.exp(-(((np.arange(INNER) - _CENTRES) / POOLING_BLUR) ** 2) / 2).astype(np.float32)


def patch_vectors(patches: Image, kind: PatchKind) -> Floats:
    """One row for each patch, free of its brightness and contrast."""
    pixels = patches.astype(np.float32)
    if kind == "normalized":
        tiles = (pixels - pixels.mean(axis=(1, 2), keepdims=True)) * _WINDOW
    elif kind == "gradient":
        tiles = _gradients(pixels) * _WINDOW[1:-1, 1:-1]
    else:
        # Rises and falls are summed apart, so an edge that moves a little neither cancels nor vanishes.
        slopes = _gradients(pixels)
        tiles = np.sqrt(_POOLING @ np.maximum(np.concatenate([slopes, -slopes], axis=1), 0) @ _POOLING.T)
    return unit_rows(tiles.reshape(len(patches), np.prod(tiles.shape[1:])))


def _gradients(pixels: Floats) -> Floats:
    across = pixels[:, 1:-1, 2:] - pixels[:, 1:-1, :-2]
    return np.stack([across, pixels[:, 2:, 1:-1] - pixels[:, :-2, 1:-1]], axis=1)


def unit_rows(rows: Floats) -> Floats:
    """Rows of length one. A row of zeros stays so."""
    scaled: Floats = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
    return scaled

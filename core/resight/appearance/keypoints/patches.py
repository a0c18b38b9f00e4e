"""Turns patches of pixels into the vectors that descriptors are learned from (section 3)."""

from typing import Literal

import numpy as np

from resight.appearance.keypoints.keypoints import PATCH_CENTRE, PATCH_SIDE
from resight.common.arrays import Floats, Image

PatchKind = Literal["normalized", "gradient", "pooled"]

GRADIENT_SIDE = PATCH_SIDE - 2  # the outermost pixels have no derivative
POOLING_CELLS = 8  # along each side of a pooled patch
POOLING_SIGMA_PX = 2.0
WINDOW_SIGMA_PX = 10.0
MIN_NORM = 1e-12  # avoids dividing by zero


def _gaussian(offsets_px: Floats, sigma_px: float) -> Floats:
    return np.exp(-((offsets_px / sigma_px) ** 2) / 2)


def _make_window() -> Floats:
    """Return weights that fade a patch's rim, which moves most when a keypoint's size or angle is off."""
    profile = _gaussian(np.arange(PATCH_SIDE) - PATCH_CENTRE, WINDOW_SIGMA_PX)
    return np.outer(profile, profile).astype(np.float32)


def _make_pooling_weights() -> Floats:
    """Return a row for each cell along one side, with the weight of each pixel in that cell."""
    cell_centres_px = (np.arange(POOLING_CELLS)[:, None] + 0.5) * GRADIENT_SIDE / POOLING_CELLS - 0.5
    return _gaussian(np.arange(GRADIENT_SIDE) - cell_centres_px, POOLING_SIGMA_PX).astype(np.float32)


_WINDOW = _make_window()
_POOLING_WEIGHTS = _make_pooling_weights()


def patch_vectors(patches: Image, kind: PatchKind) -> Floats:
    """Return a unit vector for each patch, which does not depend on its brightness or contrast."""
    pixels = patches.astype(np.float32)
    if kind == "normalized":
        values = (pixels - pixels.mean(axis=(1, 2), keepdims=True)) * _WINDOW
    elif kind == "gradient":
        values = _gradients(pixels) * _WINDOW[1:-1, 1:-1]
    else:
        values = _pool(_gradients(pixels))
    vector_length = np.prod(values.shape[1:])  # reshape cannot infer it when there are no patches
    return unit_rows(values.reshape(len(patches), vector_length))


def _gradients(pixels: Floats) -> Floats:
    """Return two channels for each patch: its horizontal and its vertical central differences."""
    horizontal = pixels[:, 1:-1, 2:] - pixels[:, 1:-1, :-2]
    vertical = pixels[:, 2:, 1:-1] - pixels[:, :-2, 1:-1]
    return np.stack([horizontal, vertical], axis=1)


def _pool(gradients: Floats) -> Floats:
    """Sum the gradients over a grid of cells, and return the square roots of the sums.

    Rising and falling gradients are summed separately, so an edge that moves a little is not cancelled.
    """
    rectified = np.maximum(np.concatenate([gradients, -gradients], axis=1), 0)
    pooled: Floats = np.sqrt(_POOLING_WEIGHTS @ rectified @ _POOLING_WEIGHTS.T)
    return pooled


def unit_rows(rows: Floats) -> Floats:
    """Scale each row to length one. A row of zeros is left as it is."""
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    scaled: Floats = rows / np.maximum(norms, MIN_NORM)
    return scaled

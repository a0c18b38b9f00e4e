"""Slow, obvious versions of the kernels."""

import numpy as np
from scipy.ndimage import map_coordinates

from resight.identification.kernels import FIELD_LIMIT, HALF_CONTRAST


def four_channels(field):
    across, down = field[..., 0].astype(float), field[..., 1].astype(float)
    return np.dstack([across, down, (across + down) / np.sqrt(2), (across - down) / np.sqrt(2)])


def correlations(field, patch):
    """The normalized correlation at every offset, over any number of channels."""
    height, width = patch.shape[:2]
    out = np.zeros((field.shape[0] - height + 1, field.shape[1] - width + 1))
    first = patch - patch.mean(axis=(0, 1))
    for y, x in np.ndindex(out.shape):
        window = field[y : y + height, x : x + width]
        second = window - window.mean(axis=(0, 1))
        norms = np.linalg.norm(first), np.linalg.norm(second)
        out[y, x] = (first * second).sum() / np.prod(norms) if min(norms) > 1e-6 else 0
    return out


def sample_field(level, warp, top, left, height, width):
    size = len(level)
    ys, xs = np.mgrid[top - 1 : top + height + 1, left - 1 : left + width + 1]
    fractions = np.stack([(xs + 0.5) / size, (ys + 0.5) / size, np.ones(xs.shape)])
    columns, rows = np.tensordot(warp, fractions, 1) * size - 0.5
    grey = map_coordinates(level.astype(float), [rows, columns], order=1, cval=np.nan)
    gradient = np.dstack([np.gradient(grey, axis=1), np.gradient(grey, axis=0)])[1:-1, 1:-1]
    magnitude = np.linalg.norm(gradient, axis=2, keepdims=True)
    return np.nan_to_num(FIELD_LIMIT * gradient / (magnitude + HALF_CONTRAST))

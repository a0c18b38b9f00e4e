"""Fitting a link's tone curves and colour matrix."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from resight.appearance.cascade.alignment import NO_DISTORTION, align
from resight.appearance.cascade.camera_transfer import KNOTS, NO_TRANSFER, SIDE, CameraTransfer
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.pyramid import NO_WARP, square
from resight.common.arrays import Floats, Image

NOISE = 1.0  # in levels; differences of colour below it are not amplified
MAX_RESTORING = 1.5

_QUANTILES = np.linspace(0.002, 0.998, 100)
_GRID = np.linspace(0.2, 0.8, 12)
_POINTS = np.array([(x, y, 1) for y in _GRID for x in _GRID]).T
_OPPONENTS = np.array([(1, 1, 1), (0, -1, 1), (2, -1, -1)]) / np.sqrt([[3], [2], [6]])


def match_tones(earlier: Sequence[Image], later: Sequence[Image]) -> CameraTransfer:
    """From any crops of the two cameras, as they see much the same traffic."""
    first, second = (
        np.vstack([_pixels(square(crop), NO_WARP) for crop in crops]) for crops in (earlier, later)
    )
    return replace(NO_TRANSFER, tones=_tones(first, second))


def fit_colours(pairs: Sequence[tuple[Image, Image]], change: CameraTransfer) -> CameraTransfer:
    """From the pixels that same pairs have in common, under a change whose warp is right."""
    firsts, seconds = [], []
    for earlier, later in pairs:
        straight = change.straighten(later)
        _, warp = align(
            Encoding(earlier).centre_patch, Encoding(change.recolour(straight)).views(NO_DISTORTION)
        )
        firsts.append(_pixels(square(earlier), NO_WARP))
        seconds.append(_pixels(straight, warp))
    first, second = np.vstack(firsts), np.vstack(seconds)
    tones = _tones(first, second)
    toned = np.column_stack([np.interp(*both) for both in zip(second.T, [KNOTS] * 3, tones.T, strict=True)])
    return replace(change, tones=tones, colours=_matrix(first, toned))


def _pixels(squared: Image, warp: Floats) -> Floats:
    """Blurred, so that neither noise nor a small misalignment counts."""
    columns, rows = (warp @ _POINTS * SIDE - 0.5).astype(np.float32)[:, None]
    blurred = cv2.GaussianBlur(squared.astype(np.float32), (0, 0), 1.5)
    return np.asarray(cv2.remap(blurred, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0])


def _tones(earlier: Floats, later: Floats) -> Floats:
    """The curves that give each channel the earlier camera's distribution."""
    wanted, seen = (np.quantile(pixels, _QUANTILES, axis=0).T for pixels in (earlier, later))
    return np.column_stack(
        [np.interp(KNOTS, [-1, *x, 256], [0, *y, 255]) for x, y in zip(seen, wanted, strict=True)]
    )


def _matrix(earlier: Floats, later: Floats) -> Floats:
    wanted, seen = ((pixels - pixels.mean(axis=0)) @ _OPPONENTS.T for pixels in (earlier, later))
    linear = np.linalg.solve(seen.T @ seen + NOISE**2 * len(seen) * np.eye(3), seen.T @ wanted)
    # Regression fades what it cannot predict, and a faded colour would count as another colour.
    linear *= np.minimum(wanted.std(axis=0) / ((seen @ linear).std(axis=0) + 1e-6), MAX_RESTORING)
    matrix = _OPPONENTS.T @ linear.T @ _OPPONENTS
    return np.column_stack([matrix, earlier.mean(axis=0) - matrix @ later.mean(axis=0)]).astype(float)

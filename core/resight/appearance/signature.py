"""A few hundred bytes of a crop's edges and colours, by which thousands can be sifted at once."""

from functools import cache

import cv2
import numpy as np

from resight.appearance.cascade.colour import HISTOGRAM_SIZE
from resight.appearance.cascade.encoding import Encoding
from resight.common.arrays import Floats, Image

CELLS, DIRECTIONS, COLOUR_CELLS = 6, 8, (4, 6)
PARTS = (CELLS * CELLS * DIRECTIONS, 3 * COLOUR_CELLS[0] * COLOUR_CELLS[1], HISTOGRAM_SIZE)
SIZE = sum(PARTS)
WEIGHTS = (0.45, 0.2, 0.35)
SHRINKAGE = 2  # of the mean variance, added to each before whitening
# Zoom, and shifts across and down: a signature has no alignment, so the query is tried in several framings.
SHIFTS = ((1, 0, 0), (1.2, 0, 0), (0.83, 0, 0), (1, 0.08, 0), (1, -0.08, 0), (1, 0, 0.08), (1, 0, -0.08))
SAMPLED = 4000  # signatures that the whitening is estimated from

_COLOUR_GAINS = np.array([1, 4, 4], np.float32)
_ANGLES = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
_HEADINGS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)


def signature(encoding: Encoding) -> bytes:
    colours = cv2.resize(encoding.thumbnail[3:-3, 5:-5], COLOUR_CELLS, interpolation=cv2.INTER_AREA)
    colours = colours * _COLOUR_GAINS
    parts = _edges(encoding.pyramid[1]), np.copysign(np.sqrt(np.abs(colours)), colours), encoding.histogram
    scaled = [part.ravel() * (127 / (np.abs(part).max() + 1e-9)) for part in parts]
    return bytes(np.rint(np.concatenate(scaled)).astype(np.int8))


def likeness(query: Image, gallery: bytes) -> Floats:
    """From -1 to 1, for each of the gallery's signatures. What all its vehicles share counts for little."""
    asked = b"".join(signature(Encoding(_shifted(query, shift))) for shift in SHIFTS)
    signatures = np.frombuffer(asked + gallery, np.int8).reshape(-1, SIZE)
    total = np.zeros((len(signatures) - len(SHIFTS), len(SHIFTS)), np.float32)
    for weight, part in zip(WEIGHTS, np.split(signatures, np.cumsum(PARTS)[:-1], axis=1), strict=True):
        values = _unit(part.astype(np.float32))
        values -= values.mean(axis=0)
        sample = values[:: 1 + len(values) // SAMPLED]
        variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
        whitened = _unit(values @ (axes / np.sqrt(variances + SHRINKAGE * variances.mean() + 1e-9)))
        total += weight * whitened[len(SHIFTS) :] @ whitened[: len(SHIFTS)].T
    return np.asarray(total.max(axis=1))


def _shifted(crop: Image, shift: tuple[float, float, float]) -> Image:
    (height, width), (zoom, across, down) = crop.shape[:2], shift
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), 0, zoom)
    warp[:, 2] += across * width, down * height
    return cv2.warpAffine(crop, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)


def _edges(grey: Floats) -> Floats:
    """By cell and direction. An edge counts by the cube of its cosine to the direction."""
    across, down = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    gradients = np.array([across.ravel(), down.ravel()])
    strength = np.sqrt(gradients[0] ** 2 + gradients[1] ** 2)
    closeness = np.maximum(_HEADINGS @ (gradients / (strength + 1e-6)), 0)
    energy = closeness * closeness * closeness * (strength / (strength + 60))
    pooling = _pooling(len(grey))
    return np.asarray(
        np.sqrt(pooling @ energy.reshape(DIRECTIONS, *grey.shape) @ pooling.T).transpose(1, 2, 0)
    )


@cache
def _pooling(side: int) -> Floats:
    """The matrix that blurs along one axis, drops the rim and averages each cell."""
    blurred = cv2.GaussianBlur(np.eye(side, dtype=np.float32), (1, 0), sigmaX=0, sigmaY=2.5)
    return np.asarray(cv2.resize(blurred[4:-4], (side, CELLS), interpolation=cv2.INTER_AREA), np.float32)


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9))

"""A few hundred bytes of a crop's edges and colours, by which thousands can be sifted at once."""

import cv2
import numpy as np

from resight.arrays import Floats, Image
from resight.identification.colour import HISTOGRAM_SIZE
from resight.identification.encoding import Encoding

CELLS, DIRECTIONS, COLOUR_CELLS = 6, 8, (4, 6)
PARTS = (CELLS * CELLS * DIRECTIONS, 3 * COLOUR_CELLS[0] * COLOUR_CELLS[1], HISTOGRAM_SIZE)
SIZE = sum(PARTS)
WEIGHTS = (0.45, 0.2, 0.35)
SHRINKAGE = 2  # of the mean variance, added to each before whitening
# Zoom, and shifts across and down: a signature has no alignment, so the query is tried in several framings.
SHIFTS = ((1, 0, 0), (1.2, 0, 0), (0.83, 0, 0), (1, 0.08, 0), (1, -0.08, 0), (1, 0, 0.08), (1, 0, -0.08))
SAMPLED = 4000  # signatures that the whitening is estimated from


def signature(encoding: Encoding) -> bytes:
    colours = cv2.resize(encoding.thumbnail[3:-3, 5:-5], COLOUR_CELLS, interpolation=cv2.INTER_AREA) * (
        1,
        4,
        4,
    )
    parts = _edges(encoding.pyramid[1]), np.sign(colours) * np.sqrt(np.abs(colours)), encoding.histogram
    scaled = (part.ravel() * 127 / (np.abs(part).max() + 1e-9) for part in parts)
    return bytes(np.rint(np.concatenate(list(scaled))).astype(np.int8))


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
    strength, angle = cv2.cartToPolar(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1))
    directions = np.arange(DIRECTIONS, dtype=np.float32) * np.float32(2 * np.pi / DIRECTIONS)
    closeness = np.cos(angle[..., None] - directions).clip(0)
    energy = (strength / (strength + 60))[..., None] * closeness * closeness * closeness
    halves = np.dsplit(energy, 2)  # OpenCV takes four channels at a time
    return np.asarray(np.sqrt(np.dstack([_pooled(half) for half in halves])))


def _pooled(channels: Floats) -> Image:
    blurred = cv2.GaussianBlur(np.ascontiguousarray(channels), (0, 0), 2.5)
    return cv2.resize(blurred[4:-4, 4:-4], (CELLS, CELLS), interpolation=cv2.INTER_AREA)


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9))

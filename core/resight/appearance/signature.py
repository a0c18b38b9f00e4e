"""Signatures: a few hundred bytes of a crop's edges and colours, by which thousands can be ranked at once.

A signature has three parts, each scaled to fill a signed byte: edges by cell and direction, colours by cell,
and the colour histogram.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from resight.appearance.cascade.colour import HISTOGRAM_SIZE
from resight.appearance.cascade.compiling import compiled
from resight.appearance.cascade.encoding import Encoding
from resight.common.arrays import Floats, Image, Integers

EDGE_CELLS = 6  # along each side
EDGE_DIRECTIONS = 8
COLOUR_COLUMNS = 4
COLOUR_ROWS = 6
PART_SIZES = (EDGE_CELLS * EDGE_CELLS * EDGE_DIRECTIONS, 3 * COLOUR_COLUMNS * COLOUR_ROWS, HISTOGRAM_SIZE)
PART_WEIGHTS = (0.45, 0.2, 0.35)
SIGNATURE_BYTES = sum(PART_SIZES)

WHITENING_SHRINKAGE = 2  # this many times the mean variance is added to each variance before whitening
WHITENING_SAMPLE = 4000  # the most signatures that the whitening is estimated from

_PART_STARTS = np.cumsum([0, *PART_SIZES[:-1]])
_EDGE_LEVEL = 1  # of the pyramid
_EDGE_HALF_STRENGTH = 60  # the Sobel magnitude at which an edge counts half
_EDGE_BLUR = 2.5  # a standard deviation, in pixels
_EDGE_RIM = 4  # the pixels at each side of the level that are left out, as they are mostly road
_COLOUR_RIM_Y = 3  # the same, for the colour thumbnail
_COLOUR_RIM_X = 5
_COLOUR_GAINS = np.array([1, 4, 4], np.float32)  # for lightness and the two hues
_ANGLES = np.arange(EDGE_DIRECTIONS) * 2 * np.pi / EDGE_DIRECTIONS
_DIRECTION_VECTORS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
_BYTE_LIMIT = 127
_BLOCK_ROWS = 512  # signatures that are worked on at once, so that they stay in the processor's cache
_EPSILON = 1e-9  # keeps a blank crop from dividing by zero


class _Framing(NamedTuple):
    """A change to how a crop is framed. The shifts are fractions of its sides."""

    zoom: float = 1
    shift_x: float = 0
    shift_y: float = 0


# Signatures are compared without alignment, so the query is tried in several framings.
_QUERY_FRAMINGS = (
    _Framing(),
    _Framing(zoom=1.2),
    _Framing(zoom=0.83),
    _Framing(shift_x=0.08),
    _Framing(shift_x=-0.08),
    _Framing(shift_y=0.08),
    _Framing(shift_y=-0.08),
)


def signature(encoding: Encoding) -> bytes:
    edges = _edge_cells(encoding.pyramid[_EDGE_LEVEL])
    colours = _colour_cells(encoding.thumbnail)
    return b"".join([_fill_bytes(part.ravel()).tobytes() for part in (edges, colours, encoding.histogram)])


def framed_signatures(query: Image) -> bytes:
    """Return the concatenated signatures of a crop in each of the framings that a query is tried in."""
    return b"".join(signature(Encoding(_reframe(query, framing))) for framing in _QUERY_FRAMINGS)


def as_vectors(signatures: bytes) -> Floats:
    """Return a row of unit length for each of the concatenated signatures, with its parts weighted."""
    rows = np.frombuffer(signatures, np.int8).reshape(-1, SIGNATURE_BYTES).astype(np.float32)
    squared_lengths = np.add.reduceat(rows * rows, _PART_STARTS, axis=1)
    scales = np.sqrt(np.array(PART_WEIGHTS, np.float32) / (squared_lengths + _EPSILON))
    return np.asarray(rows * scales.repeat(PART_SIZES, axis=1))


def likeness(query: Image, gallery: bytes) -> Floats:
    """Return how like a crop each of the gallery's concatenated signatures is, from -1 to 1.

    The signatures are whitened first, so what all the gallery's vehicles share counts for little.
    """
    signatures = np.frombuffer(framed_signatures(query) + gallery, np.int8).reshape(-1, SIGNATURE_BYTES)
    parts = np.split(signatures, _PART_STARTS[1:], axis=1)

    query_count = len(_QUERY_FRAMINGS)
    similarities = np.zeros((len(signatures), query_count), np.float32)
    for weight, part in zip(PART_WEIGHTS, parts, strict=True):
        mean, whitening = _fit_whitening(part)
        queries = _unit_rows((_as_unit_rows(part[:query_count]) - mean) @ whitening)
        for rows in _blocks(len(part)):
            centred = _as_unit_rows(part[rows])
            centred -= mean
            whitened = centred @ whitening
            similarities[rows] += weight * (whitened @ queries.T) / _lengths(whitened)
    return np.asarray(similarities[query_count:].max(axis=1))


@compiled
def _fill_bytes(values: Floats) -> Integers:
    """Scale values so that the largest fills a signed byte."""
    largest = 0.0
    for value in values:
        largest = max(largest, abs(value))
    scale = _BYTE_LIMIT / (largest + _EPSILON)
    scaled = np.empty(len(values), np.int8)
    for index in range(len(values)):
        scaled[index] = np.rint(values[index] * scale)
    return scaled


def _reframe(crop: Image, framing: _Framing) -> Image:
    height, width = crop.shape[:2]
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), 0, framing.zoom)
    warp[0, 2] += framing.shift_x * width
    warp[1, 2] += framing.shift_y * height
    return cv2.warpAffine(crop, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)


def _colour_cells(thumbnail: Floats) -> Floats:
    """Return the signed square root of each cell's mean colour."""
    vehicle = thumbnail[_COLOUR_RIM_Y:-_COLOUR_RIM_Y, _COLOUR_RIM_X:-_COLOUR_RIM_X]
    colours = cv2.resize(vehicle, (COLOUR_COLUMNS, COLOUR_ROWS), interpolation=cv2.INTER_AREA) * _COLOUR_GAINS
    return np.asarray(np.copysign(np.sqrt(np.abs(colours)), colours))


def _edge_cells(grey: Floats) -> Floats:
    """Return the root of the edge energy, by cell and direction.

    An edge counts towards a direction by the cube of its cosine to it.
    """
    gradients_x = np.asarray(cv2.Sobel(grey, cv2.CV_32F, 1, 0), np.float32)
    gradients_y = np.asarray(cv2.Sobel(grey, cv2.CV_32F, 0, 1), np.float32)
    energies = _edge_energies(gradients_x, gradients_y)
    pooling = _pooling_matrix(len(grey))
    pooled = pooling @ energies.reshape(EDGE_DIRECTIONS, *grey.shape) @ pooling.T
    return np.asarray(np.sqrt(pooled).transpose(1, 2, 0))


@compiled
def _edge_energies(gradients_x: Floats, gradients_y: Floats) -> Floats:
    """Return a row for each direction, with a column for each pixel."""
    side = len(gradients_x)
    along_x = gradients_x.reshape(-1)
    along_y = gradients_y.reshape(-1)
    gains = np.empty(side * side, np.float32)  # turn a projection's cube into a cosine's, times the strength
    for pixel in range(side * side):
        magnitude = np.sqrt(along_x[pixel] * along_x[pixel] + along_y[pixel] * along_y[pixel])
        length = magnitude + np.float32(1e-6)
        strength = magnitude / (magnitude + np.float32(_EDGE_HALF_STRENGTH))
        gains[pixel] = strength / (length * length * length)

    energies = np.empty((EDGE_DIRECTIONS, side * side), np.float32)
    for direction in range(EDGE_DIRECTIONS):
        towards_x = _DIRECTION_VECTORS[direction, 0]
        towards_y = _DIRECTION_VECTORS[direction, 1]
        energy = energies[direction]
        for pixel in range(side * side):
            projection = max(towards_x * along_x[pixel] + towards_y * along_y[pixel], np.float32(0))
            energy[pixel] = projection * projection * projection * gains[pixel]
    return energies


@cache
def _pooling_matrix(side: int) -> Floats:
    """Return the matrix that blurs along one axis, drops the rim and averages each cell."""
    blurred = cv2.GaussianBlur(np.eye(side, dtype=np.float32), (1, 0), sigmaX=0, sigmaY=_EDGE_BLUR)
    without_rim = blurred[_EDGE_RIM:-_EDGE_RIM]
    return np.asarray(cv2.resize(without_rim, (side, EDGE_CELLS), interpolation=cv2.INTER_AREA), np.float32)


def _fit_whitening(part: Integers) -> tuple[Floats, Floats]:
    """Return the mean of one part of many signatures, at unit length, and the matrix that decorrelates it."""
    total = np.zeros(part.shape[1], np.float32)
    for rows in _blocks(len(part)):
        block = part[rows].astype(np.float32)
        total += (1 / _lengths(block)).ravel() @ block
    mean = total / len(part)
    sample = _as_unit_rows(part[:: 1 + len(part) // WHITENING_SAMPLE]) - mean
    variances, axes = np.linalg.eigh(sample.T @ sample / len(sample))
    shrunk_variances = variances + WHITENING_SHRINKAGE * variances.mean() + _EPSILON
    return mean, axes / np.sqrt(shrunk_variances)


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, count, _BLOCK_ROWS)]


def _as_unit_rows(rows: Integers) -> Floats:
    return _unit_rows(rows.astype(np.float32))


def _unit_rows(rows: Floats) -> Floats:
    return np.asarray(rows * (1 / _lengths(rows)))


def _lengths(rows: Floats) -> Floats:
    """Return each row's length, as a column."""
    return np.asarray(np.sqrt(np.vecdot(rows, rows))[:, None] + _EPSILON)

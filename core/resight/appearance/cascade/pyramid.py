"""A crop's Gaussian pyramid, and the boxes on it that can become patches (section 3.2.1)."""

import math

import cv2
import numpy as np

from resight.appearance.cascade.compiling import compiled, inner
from resight.appearance.cascade.kernels import sample_field, search_near
from resight.common.arrays import Floats, Image, Integers

SIDES = (64, 45, 32)  # of each level, in pixels
SMOOTHING = 0.7  # the standard deviation of the blur, in pixels of each level
PATCH_SHAPES = ((12, 12), (9, 16), (16, 9))  # height and width
BOX_STRIDES = (6, 4, 4)  # the pixels between neighbouring boxes, at each level
NO_WARP = np.eye(2, 3)

Pyramid = tuple[Floats, ...]


def _box_starts(side: int, length: int, stride: int) -> list[int]:
    """Spread boxes evenly along one axis, clear of the outermost pixels, which have no gradient."""
    room = side - length - 2
    count = round(room / stride) + 1
    return [1 + round(start) for start in np.linspace(0, room, count)]


def _all_boxes() -> Integers:
    boxes = []
    for level, (side, stride) in enumerate(zip(SIDES, BOX_STRIDES, strict=True)):
        for height, width in PATCH_SHAPES:
            for top in _box_starts(side, height, stride):
                for left in _box_starts(side, width, stride):
                    boxes.append((level, top, left, height, width))
    return np.array(boxes)


# One row for each candidate patch: level, top, left, height, width. Identifiers store the rows' numbers.
BOXES: Integers = _all_boxes()
# The same boxes in fractions of the crop: top, left, height, width.
FRACTIONS: Floats = BOXES[:, 1:] / np.array(SIDES)[BOXES[:, :1]]


def _level_filter(side: int) -> tuple[Floats, Integers]:
    """Return the matrix that shrinks one axis to a level's side and blurs it, and its rows' spans.

    A span is the start and the end of the weights that are not zero.
    """
    shrinking = cv2.resize(np.eye(SIDES[0], dtype=np.float32), (SIDES[0], side), interpolation=cv2.INTER_AREA)
    weights = np.asarray(cv2.GaussianBlur(shrinking, (1, 0), sigmaX=0, sigmaY=SMOOTHING), np.float32)
    spans = [(used[0], used[-1] + 1) for used in map(np.flatnonzero, weights)]
    return weights, np.array(spans)


_LEVEL_FILTERS = [_level_filter(side) for side in SIDES]


def square(crop: Image) -> Image:
    """Resize a crop to a fixed square, which aligns vehicles roughly, whatever their distance."""
    side = SIDES[0]
    if min(crop.shape[:2]) < side:
        return cv2.resize(crop, (side, side), interpolation=cv2.INTER_LINEAR)
    is_8_bit_colour = crop.shape[2:] == (3,) and crop.dtype == np.uint8
    if not is_8_bit_colour:
        return cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA)
    return _shrink(np.require(crop, requirements=["C_CONTIGUOUS", "WRITEABLE"]), side)


def build_pyramid(squared: Image) -> Pyramid:
    grey = cv2.cvtColor(squared, cv2.COLOR_BGR2GRAY).astype(np.float32)
    return tuple(_filter_both_axes(grey, weights, spans) for weights, spans in _LEVEL_FILTERS)


def cut_patch(pyramid: Pyramid, box: Integers) -> Integers:
    """Return the field of a box, which is laid out like a row of BOXES."""
    level, top, left, height, width = box.tolist()
    return sample_field(pyramid[level], NO_WARP, top, left, height, width)


def find_patch(earlier: Pyramid, later: Pyramid, warp: Floats, box: Integers) -> tuple[float, int, int]:
    """Search the later crop for a box of the earlier one, near where the warp puts it.

    Returns the highest correlation, and its shift along y and along x, in pixels of the box's level.
    """
    level, top, left, _, _ = box.tolist()
    return search_near(later[level], warp, cut_patch(earlier, box), top, left)


@inner
def _filter_and_transpose(picture: Floats, weights: Floats, spans: Integers) -> Floats:
    """Return the transpose of `weights @ picture`."""
    width = picture.shape[1]
    filtered = np.empty((width, len(weights)), np.float32)
    sums = np.empty(width, np.float32)
    for y in range(len(weights)):
        for x in range(width):
            sums[x] = 0
        for source in range(spans[y, 0], spans[y, 1]):
            row = picture[source]
            weight = weights[y, source]
            for x in range(width):
                sums[x] += weight * row[x]
        for x in range(width):
            filtered[x, y] = sums[x]
    return filtered


@compiled
def _filter_both_axes(picture: Floats, weights: Floats, spans: Integers) -> Floats:
    return _filter_and_transpose(_filter_and_transpose(picture, weights, spans), weights, spans)


@inner
def _area_weights(length: int, cells: int) -> tuple[Integers, Floats]:
    """Divide `length` pixels into equal cells.

    Returns each cell's first pixel, and the weights that this pixel and the next ones have in the cell.
    """
    cell_length = length / cells
    taps = min(math.ceil(cell_length) + 1, length)
    first_pixels = np.empty(cells, np.intp)
    weights = np.empty((cells, taps), np.float32)
    for cell in range(cells):
        first_pixels[cell] = min(int(cell * cell_length), length - taps)
        for tap in range(taps):
            pixel = first_pixels[cell] + tap
            covered = min(pixel + 1.0, (cell + 1) * cell_length) - max(pixel, cell * cell_length)
            weights[cell, tap] = max(covered, 0.0) / cell_length
    return first_pixels, weights


@compiled
def _shrink(crop: Image, side: int) -> Image:
    """Resize a BGR crop as OpenCV's INTER_AREA does. Merging whole rows first is several times faster."""
    height, width = crop.shape[:2]
    first_rows, row_weights = _area_weights(height, side)
    first_columns, column_weights = _area_weights(width, side)
    rows = crop.reshape(height, 3 * width)
    merged_row = np.empty(3 * width, np.float32)
    shrunk = np.empty((side, side, 3), np.uint8)
    for y in range(side):
        for position in range(len(merged_row)):
            merged_row[position] = 0
        for tap in range(row_weights.shape[1]):
            row = rows[first_rows[y] + tap]
            weight = row_weights[y, tap]
            for position in range(len(merged_row)):
                merged_row[position] += weight * np.float32(row[position])

        for x in range(side):
            blue = np.float32(0)
            green = np.float32(0)
            red = np.float32(0)
            for tap in range(column_weights.shape[1]):
                start = 3 * (first_columns[x] + tap)
                weight = column_weights[x, tap]
                # Unsigned indices spare Numba's tests for negative ones.
                blue += weight * merged_row[np.uintp(start)]
                green += weight * merged_row[np.uintp(start + 1)]
                red += weight * merged_row[np.uintp(start + 2)]
            shrunk[y, x, 0] = np.rint(blue)
            shrunk[y, x, 1] = np.rint(green)
            shrunk[y, x, 2] = np.rint(red)
    return shrunk

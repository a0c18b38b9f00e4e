"""Measures the position and appearance of each of a crop's boxes, from integral images (section 4.2)."""

import math

import cv2
import numpy as np

from resight.appearance.cascade.compiling import compiled, inner
from resight.appearance.cascade.kernels import FIELD_LIMIT
from resight.appearance.cascade.pyramid import BOXES, FRACTIONS, Pyramid
from resight.common.arrays import Floats, Integers

# A model's coefficients refer to the hyper-features by their order here.
POSITION_FEATURES = ("x", "y", "size", "aspect")
HYPER_FEATURES = (
    *POSITION_FEATURES,
    "brightness",
    "contrast",
    "crop_brightness",
    "unlike_road",
    "saturation",
    "energy",
    "vertical_edges",
    "diagonal_edges",
    "one_direction",
    "crop_energy",
)

# The kernel cannot look names up, so it has these.
_FEATURE_COUNT = len(HYPER_FEATURES)
_BRIGHTNESS = HYPER_FEATURES.index("brightness")
_CONTRAST = HYPER_FEATURES.index("contrast")
_CROP_BRIGHTNESS = HYPER_FEATURES.index("crop_brightness")
_UNLIKE_ROAD = HYPER_FEATURES.index("unlike_road")
_SATURATION = HYPER_FEATURES.index("saturation")
_ENERGY = HYPER_FEATURES.index("energy")
_VERTICAL_EDGES = HYPER_FEATURES.index("vertical_edges")
_DIAGONAL_EDGES = HYPER_FEATURES.index("diagonal_edges")
_ONE_DIRECTION = HYPER_FEATURES.index("one_direction")
_CROP_ENERGY = HYPER_FEATURES.index("crop_energy")

_PLANES = 9  # the quantities that have an integral image; `_integrate` lists them
_MIN_ENERGY = 1e-3  # added to a box's edge energy, so that a flat box divides by no zero
_MIN_CONTRAST = 2  # in grey levels; added before the logarithm, so that flat boxes are alike


def _box_positions() -> Floats:
    """Return a row for each of POSITION_FEATURES, with a column for each of BOXES."""
    top, left, height, width = FRACTIONS.T
    return np.array([left + width / 2, top + height / 2, np.log(height * width), np.log(width / height)])


_BOX_POSITIONS = _box_positions()


def measure_boxes(pyramid: Pyramid, fields: tuple[Integers, ...], thumbnail: Floats) -> Floats:
    """Return a row of HYPER_FEATURES for each of BOXES."""
    colours = tuple(np.asarray(cv2.resize(thumbnail, level.shape), np.float32) for level in pyramid)
    return _measure_boxes(pyramid, fields, colours, BOXES, _BOX_POSITIONS).T


@inner
def _integrate(level: Floats, field: Integers, colour: Floats, integrals: Floats) -> None:
    """Fill `integrals` with a level's integral images. Its first row and column must be zero already."""
    side = len(level)
    greys = level.reshape(-1)
    gradients = field.reshape(-1)
    colours = colour.reshape(-1)

    unlike_road = np.empty(side * side, np.float32)
    saturation = np.empty(side * side, np.float32)
    for pixel in range(side * side):
        lightness = colours[3 * pixel]
        red = colours[3 * pixel + 1]
        blue = colours[3 * pixel + 2]
        unlike_road[pixel] = math.sqrt(abs(lightness))
        saturation[pixel] = math.sqrt(math.sqrt(red * red + blue * blue))

    for y in range(side):
        sum_grey = 0.0
        sum_grey_squared = 0.0
        sum_x = 0.0
        sum_y = 0.0
        sum_xx = 0.0
        sum_yy = 0.0
        sum_xy = 0.0
        sum_unlike_road = 0.0
        sum_saturation = 0.0
        for x in range(side):
            pixel = y * side + x
            grey = float(greys[pixel])
            gradient_x = float(gradients[2 * pixel])
            gradient_y = float(gradients[2 * pixel + 1])
            sum_grey += grey
            sum_grey_squared += grey * grey
            sum_x += gradient_x
            sum_y += gradient_y
            sum_xx += gradient_x * gradient_x
            sum_yy += gradient_y * gradient_y
            sum_xy += gradient_x * gradient_y
            sum_unlike_road += unlike_road[pixel]
            sum_saturation += saturation[pixel]
            row_sums = (
                sum_grey, sum_grey_squared,
                sum_x, sum_y, sum_xx, sum_yy, sum_xy,
                sum_unlike_road, sum_saturation,
            )  # fmt: skip
            for plane in range(_PLANES):
                integrals[y + 1, x + 1, plane] = integrals[y, x + 1, plane] + row_sums[plane]


@inner
def _edge_features(means: Floats) -> tuple[float, float, float]:
    """Return a box's edge energy, and how far its edges are vertical and diagonal, from -1 to 1.

    `means` holds the box's mean of each plane of `_integrate`.
    """
    mean_x = means[2]
    mean_y = means[3]
    mean_xx = means[4]
    mean_yy = means[5]
    mean_xy = means[6]
    variance_x = (mean_xx - mean_x * mean_x) / FIELD_LIMIT**2
    variance_y = (mean_yy - mean_y * mean_y) / FIELD_LIMIT**2
    energy = max(variance_x + variance_y, 0.0) + _MIN_ENERGY
    vertical = (variance_x - variance_y) / energy
    diagonal = 2 * (mean_xy - mean_x * mean_y) / FIELD_LIMIT**2 / energy
    return energy, vertical, diagonal


@compiled
def _measure_boxes(
    pyramid: Pyramid, fields: tuple[Integers, ...], colours: Pyramid, boxes: Integers, positions: Floats
) -> Floats:
    """Return a row for each of HYPER_FEATURES, with a column for each box. The boxes are sorted by level."""
    box_count = len(boxes)
    largest_side = len(pyramid[0])
    features = np.empty((_FEATURE_COUNT, box_count))
    integrals = np.empty((largest_side + 1, largest_side + 1, _PLANES))
    for index in range(largest_side + 1):
        for plane in range(_PLANES):
            integrals[0, index, plane] = 0
            integrals[index, 0, plane] = 0

    means = np.empty(_PLANES)
    level = -1
    total_brightness = 0.0
    total_energy = 0.0
    for box in range(box_count):
        if boxes[box, 0] != level:
            level = boxes[box, 0]
            _integrate(pyramid[level], fields[level], colours[level], integrals)
        top = boxes[box, 1]
        left = boxes[box, 2]
        height = boxes[box, 3]
        width = boxes[box, 4]
        for plane in range(_PLANES):
            to_bottom = integrals[top + height, left + width, plane] - integrals[top + height, left, plane]
            box_sum = to_bottom - integrals[top, left + width, plane] + integrals[top, left, plane]
            means[plane] = box_sum / (height * width)

        brightness = means[0]
        grey_variance = max(means[1] - brightness * brightness, 0.0)
        energy, vertical, diagonal = _edge_features(means)
        for feature in range(len(positions)):
            features[feature, box] = positions[feature, box]
        features[_BRIGHTNESS, box] = brightness
        features[_CONTRAST, box] = math.log(math.sqrt(grey_variance) + _MIN_CONTRAST)
        features[_UNLIKE_ROAD, box] = means[7]
        features[_SATURATION, box] = means[8]
        features[_ENERGY, box] = math.sqrt(energy)
        features[_VERTICAL_EDGES, box] = vertical
        features[_DIAGONAL_EDGES, box] = diagonal
        features[_ONE_DIRECTION, box] = math.sqrt(vertical * vertical + diagonal * diagonal)
        total_brightness += brightness
        total_energy += energy

    for box in range(box_count):
        features[_CROP_BRIGHTNESS, box] = total_brightness / box_count
        features[_CROP_ENERGY, box] = total_energy / box_count
    return features

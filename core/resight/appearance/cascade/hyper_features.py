"""A patch's position and look, from integral images, and polynomials of them (sections 4.2 and 4.3)."""

import math
from itertools import combinations_with_replacement, pairwise, product

import cv2
import numpy as np

from resight.appearance.cascade.compiling import compiled, inner
from resight.appearance.cascade.kernels import FIELD_LIMIT
from resight.appearance.cascade.pyramid import BOXES, FRACTIONS, Pyramid
from resight.common.arrays import Floats, Integers

NAMES = (
    "x", "y", "size", "aspect",
    "brightness", "contrast", "crop_brightness", "unlike_road", "saturation",
    "energy", "vertical_edges", "diagonal_edges", "one_direction", "crop_energy",
)  # fmt: skip
LIMIT = 3.5  # standard deviations; a polynomial is not to be trusted beyond its training data

_CONSTANT = len(NAMES)
# Each row names three factors of a monomial: the features, their squares and cross terms, and their cubes.
MONOMIALS: Integers = np.array(
    [(*pair, _CONSTANT) for pair in combinations_with_replacement(range(_CONSTANT + 1), 2)][:-1]
    + [(feature,) * 3 for feature in range(_CONSTANT)]
)
INTERCEPT: Integers = np.full((1, 3), _CONSTANT)
POSITION = range(4)  # the first of NAMES

# Section 4.1's bins are monomials too, of further factors that are 1 inside a range and 0 outside it.
_CUTS = {"x": (-0.8, 0, 0.8), "y": (-0.5, 0.5), "contrast": (0,)}
_RANGES = [
    (NAMES.index(name), *ends) for name, cuts in _CUTS.items() for ends in pairwise((-np.inf, *cuts, np.inf))
]
_BINNED, _LOWS, _HIGHS = map(np.array, zip(*_RANGES, strict=True))
BINS: Integers = (
    _CONSTANT + 1 + np.array(list(product(*(np.flatnonzero(NAMES.index(name) == _BINNED) for name in _CUTS))))
)
FACTORS = _CONSTANT + 1 + len(_RANGES)

_TOP, _LEFT, _HEIGHT, _WIDTH = FRACTIONS.T
_POSITION = np.array(
    [_LEFT + _WIDTH / 2, _TOP + _HEIGHT / 2, np.log(_HEIGHT * _WIDTH), np.log(_WIDTH / _HEIGHT)]
)
_PLANES = 9  # whose means over a box make its look


def describe(pyramid: Pyramid, fields: tuple[Integers, ...], thumbnail: Floats) -> Floats:
    """One row of NAMES for each of BOXES."""
    colours = tuple(np.asarray(cv2.resize(thumbnail, level.shape), np.float32) for level in pyramid)
    return _describe(pyramid, fields, colours, BOXES, _POSITION).T


def monomials(standardized: Floats, terms: Integers) -> Floats:
    """One column for each of the terms."""
    return _monomials(np.ascontiguousarray(standardized.T, float), np.ascontiguousarray(terms, np.intp)).T


@inner
def _integrate(level: Floats, field: Integers, colour: Floats, sums: Floats) -> None:
    """Fill `sums` with a level's integral images. Its first row and column stay zero."""
    side = len(level)
    greys, gradients, colours = level.reshape(-1), field.reshape(-1), colour.reshape(-1)
    unlike_road, saturation = np.empty(side * side, np.float32), np.empty(side * side, np.float32)
    for at in range(side * side):
        red, blue = colours[3 * at + 1], colours[3 * at + 2]
        unlike_road[at] = math.sqrt(abs(colours[3 * at]))
        saturation[at] = math.sqrt(math.sqrt(red * red + blue * blue))
    for y in range(side):
        row = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        for x in range(side):
            at = y * side + x
            grey, across, down = float(greys[at]), float(gradients[2 * at]), float(gradients[2 * at + 1])
            row = (
                row[0] + grey, row[1] + grey * grey, row[2] + across, row[3] + down,
                row[4] + across * across, row[5] + down * down, row[6] + across * down,
                row[7] + unlike_road[at], row[8] + saturation[at],
            )  # fmt: skip
            for plane in range(_PLANES):
                sums[y + 1, x + 1, plane] = sums[y, x + 1, plane] + row[plane]


@compiled
def _describe(
    pyramid: Pyramid, fields: tuple[Integers, ...], colours: Pyramid, boxes: Integers, position: Floats
) -> Floats:
    count, side = len(boxes), len(pyramid[0])
    out, sums, means = (
        np.empty((_CONSTANT, count)),
        np.empty((side + 1, side + 1, _PLANES)),
        np.empty(_PLANES),
    )
    for at in range(side + 1):
        for plane in range(_PLANES):
            sums[0, at, plane] = sums[at, 0, plane] = 0
    level, crop_brightness, crop_energy = -1, 0.0, 0.0
    for box in range(count):
        if boxes[box, 0] != level:
            level = boxes[box, 0]
            _integrate(pyramid[level], fields[level], colours[level], sums)
        top, left, height, width = boxes[box, 1], boxes[box, 2], boxes[box, 3], boxes[box, 4]
        for plane in range(_PLANES):
            below = sums[top + height, left + width, plane] - sums[top + height, left, plane]
            means[plane] = (below - sums[top, left + width, plane] + sums[top, left, plane]) / (
                height * width
            )
        grey, across, down = means[0], means[2], means[3]
        across_energy = (means[4] - across * across) / FIELD_LIMIT**2
        down_energy = (means[5] - down * down) / FIELD_LIMIT**2
        energy = max(across_energy + down_energy, 0.0) + 1e-3
        vertical = (across_energy - down_energy) / energy
        diagonal = 2 * (means[6] - across * down) / FIELD_LIMIT**2 / energy
        contrast = math.log(math.sqrt(max(means[1] - grey * grey, 0.0)) + 2)
        for feature in range(len(position)):
            out[feature, box] = position[feature, box]
        out[4, box], out[5, box], out[7, box], out[8, box] = grey, contrast, means[7], means[8]
        out[9, box], out[10, box], out[11, box] = math.sqrt(energy), vertical, diagonal
        out[12, box] = math.sqrt(vertical * vertical + diagonal * diagonal)
        crop_brightness, crop_energy = crop_brightness + grey, crop_energy + energy
    for box in range(count):
        out[6, box], out[13, box] = crop_brightness / count, crop_energy / count
    return out


@compiled
def _monomials(features: Floats, terms: Integers) -> Floats:
    out = np.ones((len(terms), features.shape[1]))
    for term in range(len(terms)):
        products = out[term]
        for factor in terms[term]:
            if factor < _CONSTANT:
                values = features[factor]
                for at in range(len(values)):
                    products[at] *= min(max(values[at], -LIMIT), LIMIT)
            elif factor > _CONSTANT:
                which = factor - _CONSTANT - 1
                values = features[_BINNED[which]]
                for at in range(len(values)):
                    products[at] *= _LOWS[which] <= values[at] < _HIGHS[which]
    return out

"""A patch's position and look, from integral images, and polynomials of them (sections 4.2 and 4.3)."""

from itertools import combinations_with_replacement, pairwise, product

import cv2
import numpy as np

from resight.arrays import Floats, Image, Integers
from resight.identification.kernels import FIELD_LIMIT, sample_field
from resight.identification.pyramid import BOXES, FRACTIONS, NO_WARP, SIDES, Pyramid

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
_POSITION = (_LEFT + _WIDTH / 2, _TOP + _HEIGHT / 2, np.log(_HEIGHT * _WIDTH), np.log(_WIDTH / _HEIGHT))


def describe(pyramid: Pyramid, colour: Floats) -> Floats:
    """One row of NAMES for each of BOXES."""
    means = np.vstack(
        [
            _box_means(_planes(pyramid[level], colour), BOXES[BOXES[:, 0] == level])
            for level in range(len(SIDES))
        ]
    )
    grey, grey_squared, across, down, across_squared, down_squared, mixed, unlike_road, saturation = means.T
    across_energy, down_energy = across_squared - across**2, down_squared - down**2
    energy = np.maximum(across_energy + down_energy, 0) + 1e-3
    vertical, diagonal = (across_energy - down_energy) / energy, 2 * (mixed - across * down) / energy
    contrast = np.log(np.sqrt(np.maximum(grey_squared - grey**2, 0)) + 2)
    everywhere = np.ones(len(BOXES))
    look = (grey, contrast, grey.mean() * everywhere, unlike_road, saturation)
    edges = (np.sqrt(energy), vertical, diagonal, np.hypot(vertical, diagonal), energy.mean() * everywhere)
    return np.column_stack([*_POSITION, *look, *edges])


def monomials(standardized: Floats, terms: Integers) -> Floats:
    inside = (standardized[:, _BINNED] >= _LOWS) & (standardized[:, _BINNED] < _HIGHS)
    factors = np.column_stack([np.clip(standardized, -LIMIT, LIMIT), np.ones(len(standardized)), inside])
    products: Floats = factors[:, terms[:, 0]] * factors[:, terms[:, 1]] * factors[:, terms[:, 2]]
    return products


def _planes(level: Floats, colour: Floats) -> Image:
    field = sample_field(level, NO_WARP, 0, 0, len(level), len(level)).astype(np.float32) / FIELD_LIMIT
    across, down = field[..., 0], field[..., 1]
    lightness, red, blue = cv2.split(cv2.resize(colour, level.shape))
    edges = (across, down, across**2, down**2, across * down)
    return np.dstack([level, level**2, *edges, np.sqrt(np.abs(lightness)), np.sqrt(np.hypot(red, blue))])


def _box_means(planes: Image, boxes: Integers) -> Floats:
    sums = np.asarray(cv2.integral(planes, sdepth=cv2.CV_64F), np.float64)
    _, top, left, height, width = boxes.T
    bottom, right = top + height, left + width
    totals = sums[bottom, right] - sums[bottom, left] - sums[top, right] + sums[top, left]
    means: Floats = totals / (height * width)[:, None]
    return means

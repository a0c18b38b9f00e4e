"""The terms of the gamma GLMs, which are monomials of a patch's hyper-features (sections 4.1 to 4.3).

A term is a row of three factors, which are multiplied. Models store their terms, so these numbers are fixed:

- A factor below CONSTANT_FACTOR is the standardized hyper-feature of that index.
- CONSTANT_FACTOR is the number 1.
- A factor above it is 1 if a hyper-feature lies in some interval, and otherwise 0.
"""

from itertools import combinations_with_replacement, pairwise, product
from typing import NamedTuple

import numpy as np

from resight.appearance.cascade.compiling import compiled
from resight.appearance.cascade.hyper_features import HYPER_FEATURES
from resight.common.arrays import Floats, Integers

MAX_DEVIATIONS = 3.5  # features are clipped to this, as a polynomial is not to be trusted beyond its data
FACTORS_PER_TERM = 3
CONSTANT_FACTOR = len(HYPER_FEATURES)
_FIRST_INTERVAL_FACTOR = CONSTANT_FACTOR + 1

# Where section 4.1's discrete bins divide the standardized hyper-features.
_BIN_EDGES = {"x": (-0.8, 0, 0.8), "y": (-0.5, 0.5), "contrast": (0,)}


class _Interval(NamedTuple):
    feature: int
    low: float
    high: float


def _intervals() -> list[_Interval]:
    intervals = []
    for name, edges in _BIN_EDGES.items():
        for low, high in pairwise((-np.inf, *edges, np.inf)):
            intervals.append(_Interval(HYPER_FEATURES.index(name), low, high))
    return intervals


# The kernel takes the intervals as arrays.
_INTERVALS = _intervals()
_INTERVAL_FEATURES = np.array([interval.feature for interval in _INTERVALS])
_INTERVAL_LOWS = np.array([interval.low for interval in _INTERVALS])
_INTERVAL_HIGHS = np.array([interval.high for interval in _INTERVALS])


def _polynomial_terms() -> Integers:
    """Return the hyper-features, their squares and cross terms, and their cubes."""
    terms = []
    for first, second in combinations_with_replacement(range(CONSTANT_FACTOR + 1), 2):
        if first != CONSTANT_FACTOR:  # that would be the intercept
            terms.append((first, second, CONSTANT_FACTOR))
    cubes = [(feature, feature, feature) for feature in range(len(HYPER_FEATURES))]
    return np.array(terms + cubes)


def _bin_terms() -> Integers:
    """Return a term for each discrete bin, which is one interval of each of the binned hyper-features."""
    factors_by_feature = []
    for name in _BIN_EDGES:
        intervals = np.flatnonzero(HYPER_FEATURES.index(name) == _INTERVAL_FEATURES)
        factors_by_feature.append(_FIRST_INTERVAL_FACTOR + intervals)
    return np.array(list(product(*factors_by_feature)))


FACTOR_COUNT = _FIRST_INTERVAL_FACTOR + len(_INTERVALS)
INTERCEPT_TERM: Integers = np.full((1, FACTORS_PER_TERM), CONSTANT_FACTOR)
POLYNOMIAL_TERMS = _polynomial_terms()
BIN_TERMS = _bin_terms()


def design_matrix(standardized: Floats, terms: Integers) -> Floats:
    """Return a row for each row of standardized hyper-features, with a column for each term."""
    features = np.ascontiguousarray(standardized.T, float)
    return _evaluate_terms(features, np.ascontiguousarray(terms, np.intp)).T


@compiled
def _evaluate_terms(features: Floats, terms: Integers) -> Floats:
    """Return a row for each term, given a row for each hyper-feature."""
    patch_count = features.shape[1]
    term_values = np.ones((len(terms), patch_count))
    for term in range(len(terms)):
        products = term_values[term]
        for factor in terms[term]:
            if factor < CONSTANT_FACTOR:
                values = features[factor]
                for patch in range(patch_count):
                    products[patch] *= min(max(values[patch], -MAX_DEVIATIONS), MAX_DEVIATIONS)
            elif factor > CONSTANT_FACTOR:
                interval = factor - _FIRST_INTERVAL_FACTOR
                values = features[_INTERVAL_FEATURES[interval]]
                for patch in range(patch_count):
                    if not _INTERVAL_LOWS[interval] <= values[patch] < _INTERVAL_HIGHS[interval]:
                        products[patch] = 0
    return term_values

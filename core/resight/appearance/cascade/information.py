"""Looks up how much a patch's distance tells about same or different (sections 3.3.2 and 7.4)."""

import math
from functools import cache

import numpy as np

from resight.appearance.cascade.compiling import compiled, inner
from resight.appearance.cascade.gamma import LOG_MEAN, LOG_SHAPE, MAX_SHAPE, MIN_SHAPE
from resight.common.arrays import Floats

# The information does not change with scale, so the table has three axes: the ratio of the two means, and
# the two shapes. The first goes by the square root of the log ratio, as most patches have a ratio near 1.
_ROOT_LOG_RATIOS = np.linspace(0, 1.6, 25)
_LOG_SHAPES = np.log(np.geomspace(MIN_SHAPE, MAX_SHAPE, 17))

_LOG_DISTANCES = np.linspace(-10, 2.5, 400)  # the grid over which the table's entropies are summed
_MIN_LOG_MASS = -100  # keeps clear of log 0, and of tiny numbers, which are slow


def patch_information(log_same: Floats, log_different: Floats) -> Floats:
    """Return each patch's mutual information I(D; C), in bits at equal priors.

    The arguments come from `gamma.predict_logs`. A patch whose same pairs match no better has none.
    """
    return _interpolate(_information_table(), log_same, log_different)


@inner
def _locate(value: float, axis: Floats) -> tuple[int, float]:
    """Return the interval of an evenly spaced axis that holds a value, and the fraction along it."""
    steps_per_unit = 1 / (axis[1] - axis[0])
    position = min(len(axis) - 1.0, max(0.0, (value - axis[0]) * steps_per_unit))
    index = min(int(position), len(axis) - 2)
    return index, position - index


@compiled
def _interpolate(table: Floats, log_same: Floats, log_different: Floats) -> Floats:
    """Read each patch's information from the table, by trilinear interpolation."""
    information = np.zeros(log_same.shape[1])
    for patch in range(len(information)):
        log_ratio = log_different[LOG_MEAN, patch] - log_same[LOG_MEAN, patch]
        if log_ratio > 0:
            ratio_index, ratio_fraction = _locate(math.sqrt(log_ratio), _ROOT_LOG_RATIOS)
            same_index, same_fraction = _locate(log_same[LOG_SHAPE, patch], _LOG_SHAPES)
            different_index, different_fraction = _locate(log_different[LOG_SHAPE, patch], _LOG_SHAPES)
            for ratio_step in range(2):
                for same_step in range(2):
                    ratio_weight = ratio_fraction if ratio_step else 1 - ratio_fraction
                    same_weight = same_fraction if same_step else 1 - same_fraction
                    low = table[ratio_index + ratio_step, same_index + same_step, different_index]
                    high = table[ratio_index + ratio_step, same_index + same_step, different_index + 1]
                    interpolated = low + different_fraction * (high - low)
                    information[patch] += ratio_weight * same_weight * interpolated
    return information


@cache
def _information_table() -> Floats:
    """Tabulate the information by ratio of means, shape of same pairs and shape of different pairs."""
    different = _gamma_masses(log_mean=0)[None]
    table = []
    for root_log_ratio in _ROOT_LOG_RATIOS:
        same = _gamma_masses(log_mean=-(root_log_ratio**2))[:, None]
        mixture_entropy = _entropy_bits((same + different) / 2)
        conditional_entropy = (_entropy_bits(same) + _entropy_bits(different)) / 2
        table.append(mixture_entropy - conditional_entropy)
    return np.array(table)


def _gamma_masses(log_mean: float) -> Floats:
    """Return a gamma distribution's probabilities over _LOG_DISTANCES, in a row for each of _LOG_SHAPES."""
    shapes = np.exp(_LOG_SHAPES)[:, None]
    log_relative = _LOG_DISTANCES - log_mean
    log_masses = shapes * (1 + log_relative - np.exp(log_relative))
    masses = np.exp(np.maximum(log_masses, _MIN_LOG_MASS))
    return np.asarray(masses / masses.sum(axis=1, keepdims=True))


def _entropy_bits(masses: Floats) -> Floats:
    return np.asarray(-(masses * np.log2(masses)).sum(axis=-1))

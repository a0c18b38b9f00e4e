"""How much a patch's distance tells about same or different, by table (sections 3.3.2 and 7.4)."""

import math
from functools import cache

import numpy as np

from resight.appearance.cascade.compiling import compiled, inner
from resight.appearance.cascade.gamma import SHAPE_RANGE
from resight.common.arrays import Floats

# The information does not change with scale, so three numbers fix it: the ratio of means and two shapes.
_ROOT_LOG_RATIOS = np.linspace(0, 1.6, 25)  # by square root, as most patches lie near a ratio of 1
_LOG_SHAPES = np.log(np.geomspace(*SHAPE_RANGE, 17))


def mutual_information(same: Floats, different: Floats) -> Floats:
    """I(D; C) in bits at equal priors, for rows of mean and shape. 0 if same pairs match no better."""
    return information_of_logs(np.log(same.T, order="C"), np.log(different.T, order="C"))


def information_of_logs(same: Floats, different: Floats) -> Floats:
    """The same, for results of `gamma.predict_logs`."""
    return _look_up(_table(), same, different)


@inner
def _cell(value: float, axis: Floats) -> tuple[int, float]:
    """The step of an even axis that a value lies in, and how far along it."""
    position = min(len(axis) - 1.0, max(0.0, (value - axis[0]) * (1 / (axis[1] - axis[0]))))
    index = min(int(position), len(axis) - 2)
    return index, position - index


@compiled
def _look_up(table: Floats, log_same: Floats, log_different: Floats) -> Floats:
    information = np.zeros(log_same.shape[1])
    for at in range(len(information)):
        log_ratio = log_different[0, at] - log_same[0, at]
        if log_ratio > 0:
            i, along_i = _cell(math.sqrt(log_ratio), _ROOT_LOG_RATIOS)
            j, along_j = _cell(log_same[1, at], _LOG_SHAPES)
            k, along_k = _cell(log_different[1, at], _LOG_SHAPES)
            for up in range(2):
                for over in range(2):
                    share = (along_i if up else 1 - along_i) * (along_j if over else 1 - along_j)
                    low, high = table[i + up, j + over, k], table[i + up, j + over, k + 1]
                    information[at] += share * (low + along_k * (high - low))
    return information


@cache
def _table() -> Floats:
    log_distances, shapes = np.linspace(-10, 2.5, 400), np.exp(_LOG_SHAPES)[:, None]

    def masses(log_mean: float) -> Floats:
        relative = log_distances - log_mean
        # The floor keeps clear of log 0, and of tiny numbers, which are slow.
        weights = np.exp(np.maximum(shapes * (1 + relative - np.exp(relative)), -100))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def entropy(masses: Floats) -> Floats:
        return np.asarray(-(masses * np.log2(masses)).sum(axis=2))

    def information(same: Floats, different: Floats) -> Floats:
        return entropy((same + different) / 2) - (entropy(same) + entropy(different)) / 2

    return np.array([information(masses(-(root**2))[:, None], masses(0)[None]) for root in _ROOT_LOG_RATIOS])

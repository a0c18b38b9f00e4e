"""How much a patch's distance tells about same or different, by table (sections 3.3.2 and 7.4)."""

from functools import cache

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.special import entr, softmax

from resight.arrays import Floats
from resight.identification.gamma import SHAPE_RANGE

# The information does not change with scale, so three numbers fix it: the ratio of means and two shapes.
_ROOT_LOG_RATIOS = np.linspace(0, 1.6, 25)  # by square root, as most patches lie near a ratio of 1
_LOG_SHAPES = np.log(np.geomspace(*SHAPE_RANGE, 17))


def mutual_information(same: Floats, different: Floats) -> Floats:
    """I(D; C) in bits at equal priors, for rows of mean and shape. 0 if same pairs match no better."""
    log_ratio = np.log(different[:, 0] / same[:, 0])
    coordinates = [
        np.sqrt(np.maximum(log_ratio, 0)) / _ROOT_LOG_RATIOS[1],
        *(
            (np.log(rows[:, 1]) - _LOG_SHAPES[0]) / (_LOG_SHAPES[1] - _LOG_SHAPES[0])
            for rows in (same, different)
        ),
    ]
    return np.where(log_ratio > 0, map_coordinates(_table(), coordinates, order=1, mode="nearest"), 0.0)


@cache
def _table() -> Floats:
    log_distances, shapes = np.linspace(-10, 2.5, 400), np.exp(_LOG_SHAPES)[:, None]

    def masses(log_mean: float) -> Floats:
        relative = log_distances - log_mean
        return np.asarray(softmax(shapes * (relative - np.exp(relative)), axis=1))

    def information(same: Floats, different: Floats) -> Floats:
        mixed = entr((same + different) / 2) - (entr(same) + entr(different)) / 2
        return np.asarray(mixed.sum(axis=2) / np.log(2))

    return np.array([information(masses(-(root**2))[:, None], masses(0)[None]) for root in _ROOT_LOG_RATIOS])

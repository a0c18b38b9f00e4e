"""Gamma distributions of a patch's distance, whose parameters follow its hyper-features (section 4.2)."""

import math

import numpy as np

from resight.arrays import Floats
from resight.identification.compiling import compiled

MEAN_RANGE = (0.02, 1.5)
SHAPE_RANGE = (1.0, 400.0)
MIN_DISTANCE = 0.01  # the densities vanish at 0, which identical pixels would reach

_LOG_LOWS, _LOG_HIGHS = np.log([MEAN_RANGE, SHAPE_RANGE]).T[..., None]


def log_density(distance: Floats, mean: Floats, shape: Floats) -> Floats:
    from scipy.special import gammaln  # only training needs it, and workers start sooner without

    rate = shape / mean
    density: Floats = shape * np.log(rate) + (shape - 1) * np.log(distance) - rate * distance - gammaln(shape)
    return density


def predict(design: Floats, coefficients: Floats) -> Floats:
    """Mean and shape for each row. The link is the logarithm, which keeps both positive."""
    parameters: Floats = np.exp(np.minimum(np.maximum(coefficients.T @ design.T, _LOG_LOWS), _LOG_HIGHS)).T
    return parameters


@compiled
def ratio_curves(same: Floats, different: Floats) -> Floats:
    """Each patch's log likelihood ratio as `a + b log d + c d`, with the range of d to use it in.

    Two gammas of unlike shape cross twice. Holding d at the turning point stops a better match from
    ever counting for less.
    """
    curves = np.empty((len(same), 5))
    for at in range(len(same)):
        same_shape, other_shape = same[at, 1], different[at, 1]
        same_rate, other_rate = same_shape / same[at, 0], other_shape / different[at, 0]
        a = same_shape * math.log(same_rate) - math.lgamma(same_shape)
        a -= other_shape * math.log(other_rate) - math.lgamma(other_shape)
        b, c = same_shape - other_shape, other_rate - same_rate
        turn = min(max(-b / c if c != 0 else 0.0, MIN_DISTANCE), 2.0)
        curves[at, 0], curves[at, 1], curves[at, 2] = a, b, c
        curves[at, 3] = (turn if c < 0 else 2.0) if b > 0 else MIN_DISTANCE
        curves[at, 4] = turn if b <= 0 and c > 0 else 2.0
    return curves

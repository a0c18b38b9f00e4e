"""Gamma distributions of a patch's distance, whose parameters follow its hyper-features (section 4.2)."""

import numpy as np
from scipy.special import gammaln

from resight.arrays import Floats

MEAN_RANGE = (0.02, 1.5)
SHAPE_RANGE = (1.0, 400.0)
MIN_DISTANCE = 0.01  # the densities vanish at 0, which identical pixels would reach


def log_density(distance: Floats, mean: Floats, shape: Floats) -> Floats:
    rate = shape / mean
    density: Floats = shape * np.log(rate) + (shape - 1) * np.log(distance) - rate * distance - gammaln(shape)
    return density


def predict(design: Floats, coefficients: Floats) -> Floats:
    """Mean and shape for each row. The link is the logarithm, which keeps both positive."""
    low, high = np.log([MEAN_RANGE, SHAPE_RANGE]).T
    parameters: Floats = np.exp(np.clip(design @ coefficients, low, high))
    return parameters


def ratio_curves(same: Floats, different: Floats) -> Floats:
    """Each patch's log likelihood ratio as `a + b log d + c d`, with the range of d to use it in.

    Two gammas of unlike shape cross twice. Holding d at the turning point stops a better match from
    ever counting for less.
    """
    (same_mean, same_shape), (other_mean, other_shape) = same.T, different.T
    b, c = same_shape - other_shape, other_shape / other_mean - same_shape / same_mean
    one = np.ones(len(same))
    a = log_density(one, same_mean, same_shape) - log_density(one, other_mean, other_shape) - c
    turn = np.clip(np.divide(-b, c, out=np.zeros_like(b), where=c != 0), MIN_DISTANCE, 2)
    low = np.where(b > 0, np.where(c < 0, turn, 2), MIN_DISTANCE)
    high = np.where((b <= 0) & (c > 0), turn, 2)
    return np.column_stack([a, b, c, low, high])

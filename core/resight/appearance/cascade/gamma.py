"""Gamma distributions of a patch's distance, whose parameters follow its hyper-features (section 4.2)."""

import math

import numpy as np

from resight.appearance.cascade.compiling import compiled
from resight.common.arrays import Floats

MEAN_RANGE = (0.02, 1.5)
SHAPE_RANGE = (1.0, 400.0)
MIN_DISTANCE = 0.01  # the densities vanish at 0, which identical pixels would reach


def log_density(distance: Floats, mean: Floats, shape: Floats) -> Floats:
    from scipy.special import gammaln  # only training needs it, and workers start sooner without

    rate = shape / mean
    density: Floats = shape * np.log(rate) + (shape - 1) * np.log(distance) - rate * distance - gammaln(shape)
    return density


def predict(design: Floats, coefficients: Floats) -> Floats:
    """Mean and shape for each row. The link is the logarithm, which keeps both positive."""
    return np.exp(predict_logs(design, coefficients).T)


def predict_logs(design: Floats, coefficients: Floats) -> Floats:
    """Two rows: the logs of the means, and of the shapes."""
    if design.shape[1] != len(coefficients):
        raise ValueError(f"{design.shape[1]} terms cannot take {len(coefficients)} coefficients")
    return _weigh(np.ascontiguousarray(design.T, float), np.ascontiguousarray(coefficients, float))


@compiled
def _weigh(terms: Floats, coefficients: Floats) -> Floats:
    logs = np.zeros((2, terms.shape[1]))
    means, shapes = logs[0], logs[1]
    for term in range(len(terms)):
        values, to_mean, to_shape = terms[term], coefficients[term, 0], coefficients[term, 1]
        for at in range(len(values)):
            means[at] += to_mean * values[at]
            shapes[at] += to_shape * values[at]
    for at in range(len(means)):
        means[at] = min(max(means[at], math.log(MEAN_RANGE[0])), math.log(MEAN_RANGE[1]))
        shapes[at] = min(max(shapes[at], math.log(SHAPE_RANGE[0])), math.log(SHAPE_RANGE[1]))
    return logs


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

"""Gamma distributions of a patch's distance, whose parameters follow its hyper-features (section 4.2)."""

import math

import numpy as np

from resight.appearance.cascade.compiling import compiled, inner
from resight.common.arrays import Floats

# The bounds of a predicted distribution's parameters.
MIN_MEAN = 0.02
MAX_MEAN = 1.5
MIN_SHAPE = 1.0
MAX_SHAPE = 400.0

# A distance is 1 minus a correlation.
MIN_DISTANCE = 0.01  # the densities vanish at 0, which identical pixels would reach
MAX_DISTANCE = 2.0

# The columns of a GLM's coefficients, and the rows of the result of `predict_logs`.
LOG_MEAN = 0
LOG_SHAPE = 1

CURVE_COLUMNS = 5  # in the result of `ratio_curves`


def log_density(distance: Floats, mean: Floats, shape: Floats) -> Floats:
    from scipy.special import gammaln  # only training needs it, and workers start sooner without

    rate = shape / mean
    density: Floats = shape * np.log(rate) + (shape - 1) * np.log(distance) - rate * distance - gammaln(shape)
    return density


def predict(design: Floats, coefficients: Floats) -> Floats:
    """Return a row of mean and shape for each row of the design matrix.

    The GLM's link function is the logarithm, which keeps both positive.
    """
    return np.exp(predict_logs(design, coefficients).T)


def predict_logs(design: Floats, coefficients: Floats) -> Floats:
    """Return two rows, LOG_MEAN and LOG_SHAPE, with a column for each row of the design matrix."""
    if design.shape[1] != len(coefficients):
        raise ValueError(f"{design.shape[1]} terms cannot take {len(coefficients)} coefficients")
    return _predict_logs(np.ascontiguousarray(design.T, float), np.ascontiguousarray(coefficients, float))


@compiled
def _predict_logs(terms: Floats, coefficients: Floats) -> Floats:
    """Sum the terms, which have a row each, by their coefficients, and clip the sums to the bounds."""
    patch_count = terms.shape[1]
    logs = np.zeros((2, patch_count))
    log_means = logs[LOG_MEAN]
    log_shapes = logs[LOG_SHAPE]
    for term in range(len(terms)):
        values = terms[term]
        mean_coefficient = coefficients[term, LOG_MEAN]
        shape_coefficient = coefficients[term, LOG_SHAPE]
        for patch in range(patch_count):
            log_means[patch] += mean_coefficient * values[patch]
            log_shapes[patch] += shape_coefficient * values[patch]
    for patch in range(patch_count):
        log_means[patch] = min(max(log_means[patch], math.log(MIN_MEAN)), math.log(MAX_MEAN))
        log_shapes[patch] = min(max(log_shapes[patch], math.log(MIN_SHAPE)), math.log(MAX_SHAPE))
    return logs


@inner
def _falling_range(log_weight: float, linear_weight: float) -> tuple[float, float]:
    """Return the range of distances d over which `log_weight * log(d) + linear_weight * d` falls."""
    turning_point = -log_weight / linear_weight if linear_weight != 0 else 0.0
    turning_point = min(max(turning_point, MIN_DISTANCE), MAX_DISTANCE)
    if log_weight > 0 and linear_weight < 0:  # it rises and then falls
        return turning_point, MAX_DISTANCE
    if log_weight > 0:  # it only rises
        return MAX_DISTANCE, MAX_DISTANCE
    if linear_weight > 0:  # it falls and then rises
        return MIN_DISTANCE, turning_point
    return MIN_DISTANCE, MAX_DISTANCE


@compiled
def ratio_curves(same: Floats, different: Floats) -> Floats:
    """Return each patch's log likelihood ratio as a curve over its distance d, given rows of mean and shape.

    The curve is `constant + log_weight * log(d) + linear_weight * d`. A row holds those three numbers, and
    then the lowest and highest d at which to use it. Two gammas of unlike shape cross twice, so d is clipped
    at the turning point, which stops a better match from ever counting for less.
    """
    curves = np.empty((len(same), CURVE_COLUMNS))
    for patch in range(len(same)):
        same_mean = same[patch, 0]
        same_shape = same[patch, 1]
        same_rate = same_shape / same_mean
        same_constant = same_shape * math.log(same_rate) - math.lgamma(same_shape)

        different_mean = different[patch, 0]
        different_shape = different[patch, 1]
        different_rate = different_shape / different_mean
        different_constant = different_shape * math.log(different_rate) - math.lgamma(different_shape)

        log_weight = same_shape - different_shape
        linear_weight = different_rate - same_rate
        min_distance, max_distance = _falling_range(log_weight, linear_weight)
        curves[patch, 0] = same_constant - different_constant
        curves[patch, 1] = log_weight
        curves[patch, 2] = linear_weight
        curves[patch, 3] = min_distance
        curves[patch, 4] = max_distance
    return curves

"""Chooses terms by least angle regression (LARS), and fits a gamma GLM to them (sections 4.2 and 4.3)."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma
from sklearn.linear_model import lars_path_gram

from resight.appearance.cascade.gamma import log_density
from resight.common.arrays import Floats

RIDGE = 1e-3

_MIN_DEVIATION = 1e-9  # so that a constant column can be standardized
_MIN_VARIANCE = 1e-4  # so that equal distances give a finite first guess at the shape
_MAX_LOG_PARAMETER = 10  # keeps the optimizer's trial steps from overflowing


def select_terms(candidates: Floats, target: Floats, count: int) -> list[int]:
    """Return the first `count` columns that least angle regression takes to explain the target."""
    sample_count, column_count = candidates.shape
    scaled = (candidates - candidates.mean(axis=0)) / (candidates.std(axis=0) + _MIN_DEVIATION)
    gram = scaled.T @ scaled + RIDGE * sample_count * np.eye(column_count)  # some monomials are collinear
    covariances = scaled.T @ (target - target.mean())
    _, active_columns, _ = lars_path_gram(covariances, gram, n_samples=sample_count, max_iter=count)
    return [int(column) for column in active_columns]


def fit_gamma(design: Floats, distances: Floats) -> Floats:
    """Return the maximum-likelihood coefficients, as two columns: log mean and log shape.

    Column 0 of the design matrix must be the intercept, which the ridge penalty spares.
    """

    def loss_and_gradient(flat_coefficients: Floats) -> tuple[float, Floats]:
        coefficients = flat_coefficients.reshape(-1, 2)
        log_parameters = np.clip(design @ coefficients, -_MAX_LOG_PARAMETER, _MAX_LOG_PARAMETER)
        mean, shape = np.exp(log_parameters).T
        penalized = np.vstack([np.zeros(2), coefficients[1:]])
        loss = RIDGE * (penalized**2).sum() - log_density(distances, mean, shape).mean()

        # These are the log density's derivatives by the log mean and by the log shape.
        ratio = distances / mean
        by_log_mean = (ratio - 1) * shape
        by_log_shape = (np.log(shape * ratio) + 1 - ratio - digamma(shape)) * shape
        slopes = np.column_stack([by_log_mean, by_log_shape])
        gradient = 2 * RIDGE * penalized - design.T @ slopes / len(design)
        return float(loss), gradient.ravel()

    # Start from the one gamma that has the distances' mean and variance.
    overall_mean = distances.mean()
    overall_shape = overall_mean**2 / (distances.var() + _MIN_VARIANCE)
    start = np.zeros((design.shape[1], 2))
    start[0] = np.log([overall_mean, overall_shape])
    result = minimize(loss_and_gradient, start.ravel(), jac=True, method="L-BFGS-B")
    return np.asarray(result.x).reshape(-1, 2)

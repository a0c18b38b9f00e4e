"""Choosing hyper-features by LARS, and fitting a gamma GLM to them (sections 4.2 and 4.3)."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma
from sklearn.linear_model import lars_path_gram

from resight.appearance.cascade.gamma import log_density
from resight.common.arrays import Floats

RIDGE = 1e-3


def select_terms(candidates: Floats, target: Floats, count: int) -> list[int]:
    """The first columns that least angle regression takes to explain the target."""
    scaled = (candidates - candidates.mean(axis=0)) / (candidates.std(axis=0) + 1e-9)
    gram = scaled.T @ scaled + RIDGE * len(scaled) * np.eye(scaled.shape[1])  # some monomials are collinear
    _, active, _ = lars_path_gram(
        scaled.T @ (target - target.mean()), gram, n_samples=len(scaled), max_iter=count
    )
    return [int(column) for column in active]


def fit_gamma(design: Floats, distances: Floats) -> Floats:
    """Maximum-likelihood coefficients, as two columns: log mean and log shape. Column 0 must be ones."""

    def loss(flat: Floats) -> tuple[float, Floats]:
        coefficients = flat.reshape(-1, 2)
        mean, shape = np.exp(np.clip(design @ coefficients, -10, 10)).T
        ratio = distances / mean
        slopes = (
            np.column_stack([ratio - 1, np.log(shape * ratio) + 1 - ratio - digamma(shape)]) * shape[:, None]
        )
        shrunk = np.vstack([np.zeros(2), coefficients[1:]])
        value = RIDGE * (shrunk**2).sum() - log_density(distances, mean, shape).mean()
        return float(value), (2 * RIDGE * shrunk - design.T @ slopes / len(design)).ravel()

    start = np.zeros((design.shape[1], 2))
    start[0] = np.log([distances.mean(), distances.mean() ** 2 / (distances.var() + 1e-4)])
    return np.asarray(minimize(loss, start.ravel(), jac=True, method="L-BFGS-B").x).reshape(-1, 2)

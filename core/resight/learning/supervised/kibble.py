"""Fitting the correlation of Kibble's bivariate gamma, with forward selection (sections 5.1 and 5.2)."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, gammaln, ive, logit

from resight.common.arrays import Floats

_LOGITS = np.linspace(logit(0.01), logit(0.99), 25)


def log_density(first: Floats, second: Floats, shape: Floats, correlation: Floats) -> Floats:
    """The joint density of two gamma variables of one shape and unit scale, in its Bessel form."""
    argument = 2 * np.sqrt(correlation * first * second) / (1 - correlation)
    log_bessel = np.log(np.maximum(ive(shape - 1, argument), 1e-300)) + argument
    power = (shape - 1) / 2 * np.log(first * second / correlation)
    density: Floats = power + log_bessel - (first + second) / (1 - correlation) - np.log1p(-correlation)
    return np.asarray(density - gammaln(shape))


def fit_correlation(differences: Floats, first: Floats, second: Floats, shape: Floats, count: int) -> Floats:
    """Coefficients of the correlation's logit (equation 14): the intercept in column 0, and `count` more."""
    # The Bessel function is slow, so each sample's likelihood is tabulated once over the correlation.
    table = log_density(first[:, None], second[:, None], shape[:, None], expit(_LOGITS))
    chosen = [0]
    fitted: Floats = np.zeros(1)
    for _ in range(count):
        start = np.append(fitted, 0)
        others = (column for column in range(differences.shape[1]) if column not in chosen)
        trials = {column: _fit(table, differences[:, [*chosen, column]], start) for column in others}
        chosen.append(min(trials, key=lambda column: trials[column][0]))
        fitted = trials[chosen[-1]][1]
    coefficients = np.zeros(differences.shape[1])
    coefficients[chosen] = fitted
    return coefficients


def _fit(table: Floats, design: Floats, start: Floats) -> tuple[float, Floats]:
    step, rows = _LOGITS[1] - _LOGITS[0], np.arange(len(table))

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        position = (design @ coefficients - _LOGITS[0]) / step
        held = np.clip(position, 0, len(_LOGITS) - 1)
        cell = np.minimum(held.astype(int), len(_LOGITS) - 2)
        below = table[rows, cell]
        rise = table[rows, cell + 1] - below
        slopes = np.where(position == held, rise / step, 0)
        return -float((below + rise * (held - cell)).mean()), -design.T @ slopes / len(table)

    result = minimize(loss, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
    return float(result.fun), np.asarray(result.x)

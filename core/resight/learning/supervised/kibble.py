"""Fits the correlation of Kibble's bivariate gamma, with forward selection (sections 5.1 and 5.2)."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, gammaln, ive, logit

from resight.common.arrays import Floats

_LOGITS = np.linspace(logit(0.01), logit(0.99), 25)  # of the correlations at which likelihoods are tabulated
_MIN_BESSEL = 1e-300  # keeps clear of log 0


class _Fit(NamedTuple):
    loss: float  # the mean negative log likelihood
    coefficients: Floats


def log_density(first: Floats, second: Floats, shape: Floats, correlation: Floats) -> Floats:
    """Return the log joint density of two gamma variables of one shape and unit scale, in its Bessel form."""
    argument = 2 * np.sqrt(correlation * first * second) / (1 - correlation)
    log_bessel = np.log(np.maximum(ive(shape - 1, argument), _MIN_BESSEL)) + argument
    log_power = (shape - 1) / 2 * np.log(first * second / correlation)
    decay = (first + second) / (1 - correlation)
    return np.asarray(log_power + log_bessel - decay - np.log1p(-correlation) - gammaln(shape))


def fit_correlation(
    differences: Floats, first: Floats, second: Floats, shape: Floats, term_count: int
) -> Floats:
    """Return the weight of each column of `differences` in the correlation's logit (equation 14).

    Column 0 is the intercept. Forward selection adds `term_count` more, and the other weights are 0.
    """
    # The Bessel function is slow, so each sample's likelihood is tabulated once over the correlation.
    log_likelihoods = log_density(first[:, None], second[:, None], shape[:, None], expit(_LOGITS))
    column_count = differences.shape[1]
    chosen_columns = [0]
    chosen_weights: Floats = np.zeros(1)
    for _ in range(term_count):
        start = np.append(chosen_weights, 0)
        fits = {}
        for column in range(column_count):
            if column not in chosen_columns:
                fits[column] = _fit(log_likelihoods, differences[:, [*chosen_columns, column]], start)
        best_column = min(fits, key=lambda column: fits[column].loss)
        chosen_columns.append(best_column)
        chosen_weights = fits[best_column].coefficients

    weights = np.zeros(column_count)
    weights[chosen_columns] = chosen_weights
    return weights


def _fit(log_likelihoods: Floats, design: Floats, start: Floats) -> _Fit:
    """Maximize the likelihood, which is interpolated in a table by sample and by _LOGITS."""
    logit_step = _LOGITS[1] - _LOGITS[0]
    samples = np.arange(len(log_likelihoods))

    def loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
        positions = (design @ coefficients - _LOGITS[0]) / logit_step
        clipped = np.clip(positions, 0, len(_LOGITS) - 1)
        intervals = np.minimum(clipped.astype(int), len(_LOGITS) - 2)
        at_lower_end = log_likelihoods[samples, intervals]
        rises = log_likelihoods[samples, intervals + 1] - at_lower_end
        interpolated = at_lower_end + rises * (clipped - intervals)
        slopes = np.where(positions == clipped, rises / logit_step, 0)  # flat beyond the table's ends
        return -float(interpolated.mean()), -design.T @ slopes / len(samples)

    result = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
    return _Fit(loss=float(result.fun), coefficients=np.asarray(result.x))

"""Measures how well features separate classes, and gives the gradient (equations 3 to 5, and 10 to 12)."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from resight.appearance.keypoints.projection import squared_distances
from resight.common.arrays import Floats, Integers

RIDGE = 0.01  # added to the within-class variances, or a direction in which no class varies would be perfect
MIN_DIVISOR = 1e-6  # classes that are all alike leave only rounding errors to divide by


class Scatter(NamedTuple):
    """The between-class and within-class scatter matrices of Fisher's criterion.

    The paper sums a ratio for each pair of classes. Here all pairs share one within-class scatter,
    so that sum becomes a single ratio.
    """

    between: Floats
    within: Floats

    def criterion(self, unmixing: Floats) -> Floats:
        """Return equation 4 for each row of the unmixing matrix."""
        ratios: Floats = _quadratic_forms(unmixing, self.between) / _quadratic_forms(unmixing, self.within)
        return ratios

    def gradient(self, unmixing: Floats) -> Floats:
        """Return equation 5, the criterion's gradient, for each row of the unmixing matrix."""
        ratios = self.criterion(unmixing)[:, None]
        directions = unmixing @ self.between - ratios * (unmixing @ self.within)
        gradient: Floats = 2 * directions / _quadratic_forms(unmixing, self.within)[:, None]
        return gradient


def class_scatter(whitened: Floats, labels: Integers, dimensions: int) -> Scatter:
    """Return the scatter of labelled rows.

    It is scaled so that the best direction has a criterion of 1. A supervision weight then means the
    same on any data.
    """
    means, residuals = _class_means_and_residuals(whitened, labels)
    ridge = RIDGE * np.eye(whitened.shape[1], dtype=means.dtype)
    within = residuals.T @ residuals / len(residuals) + ridge

    # This is the weighted sum, over all pairs of classes, of the outer product of their means' difference.
    weights = _class_pair_weights(means, within, dimensions)
    between = means.T @ (weights.sum(axis=1)[:, None] * means - weights @ means)

    best_criterion = float(scipy.linalg.eigvalsh(between, within)[-1])
    return Scatter(between=between / max(best_criterion, MIN_DIVISOR), within=within)


def separability(features: Floats, labels: Integers) -> float:
    """Return equation 3, summed over the features and averaged over the pairs of classes."""
    means, residuals = _class_means_and_residuals(features, labels)
    between = means.var(axis=0, ddof=1) / 2
    within = residuals.var(axis=0)
    return float((between / within).sum())


def _class_pair_weights(means: Floats, within: Floats, dimensions: int) -> Floats:
    """Weigh each pair of classes by how close they are in the first `dimensions` components.

    The weights are at most 1. The paper's are unbounded, so two similar classes would take all the weight.
    """
    standardized_means = (means / np.sqrt(np.diag(within)))[:, :dimensions]
    distances = squared_distances(standardized_means, standardized_means)
    mean_distance = max(distances.mean(), MIN_DIVISOR)
    weights: Floats = 1 / (1 + distances / mean_distance) ** 2
    return weights


def _class_means_and_residuals(rows: Floats, labels: Integers) -> tuple[Floats, Floats]:
    """Return each class's mean, and each row minus the mean of its class."""
    _, class_of_row, class_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    row_weights = 1 / class_sizes[class_of_row]
    averaging = scipy.sparse.csr_array((row_weights, (class_of_row, np.arange(len(rows)))), dtype=rows.dtype)
    means = averaging @ rows
    return means, rows - means[class_of_row]


def _quadratic_forms(rows: Floats, matrix: Floats) -> Floats:
    """Return `row @ matrix @ row` for each row."""
    values: Floats = ((rows @ matrix) * rows).sum(axis=1)
    return values

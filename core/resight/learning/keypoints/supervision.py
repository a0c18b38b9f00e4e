"""How far apart a feature sets the classes, and the way to set them further (equations 3 to 5, 10 to 12)."""

from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from resight.appearance.keypoints.projection import squared_distances
from resight.common.arrays import Floats, Integers

RIDGE = 0.01  # of a whitened variance, so that a direction in which no class happens to vary is not perfect
NO_DIFFERENCE = 1e-6  # classes that are all alike leave only rounding errors to divide by


class Scatter(NamedTuple):
    """With one within-class scatter for all pairs of classes, the sum of their ratios is a single ratio."""

    between: Floats
    within: Floats

    def criterion(self, unmixing: Floats) -> Floats:
        """Equation 4, for each row."""
        ratios: Floats = _quadratic(unmixing, self.between) / _quadratic(unmixing, self.within)
        return ratios

    def gradient(self, unmixing: Floats) -> Floats:
        """Equation 5, for each row."""
        slopes = unmixing @ self.between - self.criterion(unmixing)[:, None] * (unmixing @ self.within)
        gradient: Floats = 2 * slopes / _quadratic(unmixing, self.within)[:, None]
        return gradient


def class_scatter(whitened: Floats, labels: Integers, dimensions: int) -> Scatter:
    """Pairs of classes that the first `dimensions` components confuse weigh most.

    The best direction scores 1, so that a supervision weight means the same on any data.
    """
    means, residuals = _class_means(whitened, labels)
    within = residuals.T @ residuals / len(residuals) + RIDGE * np.eye(whitened.shape[1], dtype=means.dtype)
    start = (means / np.sqrt(np.diag(within)))[:, :dimensions]
    distances = squared_distances(start, start)
    # Bounded, or two like classes would take all the weight.
    weights = 1 / (1 + distances / max(distances.mean(), NO_DIFFERENCE)) ** 2
    between = means.T @ (weights.sum(axis=1)[:, None] * means - weights @ means)
    best = float(scipy.linalg.eigvalsh(between, within)[-1])
    return Scatter(between / max(best, NO_DIFFERENCE), within)


def separability(features: Floats, labels: Integers) -> float:
    """Equation 3, summed over the features and averaged over the pairs of classes."""
    means, residuals = _class_means(features, labels)
    return float((means.var(axis=0, ddof=1) / 2 / residuals.var(axis=0)).sum())


def _class_means(rows: Floats, labels: Integers) -> tuple[Floats, Floats]:
    """Each class's mean, and each row less its own class's."""
    _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    shares = scipy.sparse.csr_array((1 / sizes[classes], (classes, np.arange(len(rows)))), dtype=rows.dtype)
    means = shares @ rows
    return means, rows - means[classes]


def _quadratic(rows: Floats, matrix: Floats) -> Floats:
    values: Floats = (rows @ matrix * rows).sum(axis=1)
    return values

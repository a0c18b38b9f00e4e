"""The map from patch vectors to features, which every fitted method reduces to (equation 9)."""

from dataclasses import dataclass

import numpy as np

from resight.common.arrays import Floats


@dataclass(frozen=True, eq=False)
class Projection:
    """A fitted map in three steps: PCA, an optional Gaussian kernel, and a linear map to the features.

    The field names are keys in the descriptor file, so they must not change.
    """

    mean: Floats  # of the training patch vectors
    axes: Floats  # their leading principal axes, as columns
    landmarks: Floats  # training patches on those axes; a linear method has none
    gamma: float  # the kernel is exp(-gamma * squared distance)
    centre: Floats  # the training mean of the values that `weights` is applied to
    weights: Floats  # whitening and unmixing combined, with a column for each feature

    def features(self, vectors: Floats) -> Floats:
        """Return a row of features for each patch vector."""
        values: Floats = (vectors - self.mean) @ self.axes
        if len(self.landmarks):
            values = gaussian_kernel(values, self.landmarks, self.gamma)
        features: Floats = (values - self.centre) @ self.weights
        return features


def gaussian_kernel(rows: Floats, landmarks: Floats, gamma: float) -> Floats:
    """Return the kernel's value for each row at each landmark."""
    values: Floats = np.exp(-gamma * squared_distances(rows, landmarks))
    return values


def squared_distances(first: Floats, second: Floats) -> Floats:
    """Return the squared Euclidean distance from each row of `first` to each row of `second`."""
    distances: Floats = first @ (-2 * second.T)
    distances += (first**2).sum(axis=1)[:, None]
    distances += (second**2).sum(axis=1)
    return distances

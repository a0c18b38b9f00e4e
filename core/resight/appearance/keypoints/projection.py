"""What every member of the family comes down to, once it is fitted (equation 9)."""

from dataclasses import dataclass

import numpy as np

from resight.common.arrays import Floats


@dataclass(frozen=True, eq=False)
class Projection:
    mean: Floats
    axes: Floats  # the patch vectors' leading principal axes, as columns
    landmarks: Floats  # training patches on those axes; a linear method has none
    gamma: float  # the kernel is exp(-gamma * squared distance)
    centre: Floats
    weights: Floats  # whitening and unmixing in one; a column for each feature

    def features(self, vectors: Floats) -> Floats:
        values = (vectors - self.mean) @ self.axes
        if len(self.landmarks):
            values = np.exp(-self.gamma * squared_distances(values, self.landmarks))
        features: Floats = (values - self.centre) @ self.weights
        return features


def squared_distances(first: Floats, second: Floats) -> Floats:
    distances: Floats = first @ (-2 * second.T)
    distances += (first**2).sum(axis=1)[:, None]
    distances += (second**2).sum(axis=1)
    return distances

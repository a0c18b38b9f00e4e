"""PCA, ICA, supervised ICA, kernel ICA and supervised kernel ICA, as settings of one fit."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from resight.appearance.keypoints.projection import Projection
from resight.common.arrays import Floats, Integers
from resight.common.errors import InputError
from resight.learning.keypoints.infomax import unmix
from resight.learning.keypoints.supervision import class_scatter
from resight.learning.keypoints.whitening import kernel_components, principal_components


class Method(NamedTuple):
    independent: bool = True  # ICA, or else PCA alone
    kernel_width: float = 0  # 0 for no kernel; a wider one is closer to linear
    supervision: float = 0  # the paper's alpha; more of it costs independence


METHODS = {
    "skica": Method(kernel_width=0.6, supervision=1),
    "kica": Method(kernel_width=0.6),
    "sica": Method(supervision=1),
    "ica": Method(),
    "pca": Method(independent=False),
}


class Family:
    """Fits any method to one set of labelled patch vectors, and shares the work that they have in common."""

    def __init__(self, vectors: Floats, labels: Integers) -> None:
        self._vectors, self._labels = vectors, labels
        self._components: dict[float, Projection] = {0: principal_components(vectors)}

    def fit(self, method: Method, dimensions: int) -> Projection:
        """It has fewer dimensions than were asked for if the patches span no more."""
        if method.kernel_width not in self._components:
            self._components[method.kernel_width] = kernel_components(
                self._vectors, self._components[0], method.kernel_width
            )
        components = self._components[method.kernel_width]
        if not method.supervision:
            components = replace(components, weights=components.weights[:, :dimensions])
        if not method.independent:
            return components
        features = components.features(self._vectors)
        spread = features.std(axis=0)
        whitened, dimensions, scatter = features / spread, min(dimensions, len(spread)), None
        if method.supervision:
            if len(np.unique(self._labels)) < 2:
                raise InputError("supervision needs training keypoints of two classes at least")
            scatter = class_scatter(whitened, self._labels, dimensions)
        unmixing = unmix(whitened, dimensions, scatter, method.supervision)
        return replace(components, weights=components.weights / spread @ unmixing.T)

"""Fits PCA, ICA, supervised ICA, kernel ICA and supervised kernel ICA, as settings of one procedure."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from resight.appearance.keypoints.projection import Projection
from resight.common.arrays import Floats, Integers
from resight.common.errors import InputError
from resight.learning.keypoints.infomax import fit_unmixing
from resight.learning.keypoints.supervision import class_scatter
from resight.learning.keypoints.whitening import kernel_components, principal_components


class Method(NamedTuple):
    """The settings that select one of the paper's methods. The field names are printed as JSON keys."""

    independent: bool = True  # ICA if true, and PCA alone if false
    kernel_width: float = 0  # 0 for no kernel; a wider one is closer to linear
    supervision: float = 0  # the paper's alpha; more of it costs independence


METHODS = {
    "skica": Method(kernel_width=0.6, supervision=1),
    "kica": Method(kernel_width=0.6),
    "sica": Method(supervision=1),
    "ica": Method(),
    "pca": Method(independent=False),
}


class MethodFitter:
    """A set of labelled patch vectors to which any method can be fitted. The fits share their PCA steps."""

    def __init__(self, vectors: Floats, labels: Integers) -> None:
        self._vectors = vectors
        self._labels = labels
        self._linear_components = principal_components(vectors)
        self._kernel_components_by_width: dict[float, Projection] = {}

    def fit(self, method: Method, dimensions: int) -> Projection:
        """Return a projection to `dimensions` features, or to fewer if the vectors span no more."""
        components = self._components(method.kernel_width)
        if not method.supervision:
            # Only supervision can make use of the components after the leading ones.
            components = replace(components, weights=components.weights[:, :dimensions])
        if not method.independent:
            return components

        features = components.features(self._vectors)
        deviations = features.std(axis=0)
        whitened = features / deviations
        dimensions = min(dimensions, len(deviations))

        scatter = None
        if method.supervision:
            if len(np.unique(self._labels)) < 2:
                raise InputError("supervision needs training keypoints of two classes at least")
            scatter = class_scatter(whitened, self._labels, dimensions)
        unmixing = fit_unmixing(whitened, dimensions, scatter, method.supervision)
        return replace(components, weights=components.weights / deviations @ unmixing.T)

    def _components(self, kernel_width: float) -> Projection:
        """Return the kernel PCA of this width, or the linear PCA for a width of 0."""
        if not kernel_width:
            return self._linear_components
        if kernel_width not in self._kernel_components_by_width:
            components = kernel_components(self._vectors, self._linear_components, kernel_width)
            self._kernel_components_by_width[kernel_width] = components
        return self._kernel_components_by_width[kernel_width]

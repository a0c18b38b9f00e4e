"""The hyper-feature paper's eigenface baseline: PCA with the Mahalanobis cosine (Table 1)."""

from collections.abc import Sequence

import cv2
import numpy as np
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import cosine_similarity

from resight.appearance.cascade.pyramid import square
from resight.common.arrays import Floats, Image

KEPT_SHARE = 0.6  # of the components; whitening would turn the last ones into loud noise
MAX_TRAINING_CROPS = 1000


class WholeImagePca:
    """A scorer of whole grey crops, by the cosine of their whitened principal components."""

    def __init__(self, crops: Sequence[Image]) -> None:
        crops = crops[:: len(crops) // MAX_TRAINING_CROPS + 1]  # evenly thinned, as a full SVD is slow
        self._pca = PCA(round(KEPT_SHARE * len(crops)), whiten=True, svd_solver="full").fit(_pixels(crops))

    def scores(self, earlier: Sequence[Image], later: Sequence[Image]) -> Floats:
        earlier_components = self._pca.transform(_pixels(earlier))
        later_components = self._pca.transform(_pixels(later))
        return np.asarray(cosine_similarity(earlier_components, later_components))


def _pixels(crops: Sequence[Image]) -> Floats:
    return np.array(
        [cv2.equalizeHist(cv2.cvtColor(square(crop), cv2.COLOR_BGR2GRAY)).ravel() for crop in crops], float
    )

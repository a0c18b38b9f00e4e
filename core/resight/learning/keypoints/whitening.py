"""PCA and kernel PCA, which whiten the patches for ICA (sections 2.1 and 2.2)."""

from dataclasses import replace

import numpy as np
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem

from resight.appearance.keypoints.projection import Projection, squared_distances
from resight.common.arrays import Floats
from resight.common.errors import InputError

AXES = 128  # later ones are mostly noise, and each makes the kernel dearer
KERNEL_AXES = 400  # of the kernel's space, among which supervision may look for what parts the classes
LANDMARKS = 1000
NEGLIGIBLE = 1e-5  # of the leading variance; whitening less than this would magnify rounding errors


def principal_components(vectors: Floats) -> Projection:
    mean, axes = _principal_axes(vectors, AXES)
    count = axes.shape[1]
    no_landmarks = np.zeros((0, count), vectors.dtype)
    return Projection(
        mean, axes, no_landmarks, 0, np.zeros(count, vectors.dtype), np.eye(count, dtype=vectors.dtype)
    )


def kernel_components(
    vectors: Floats, linear: Projection, width: float, landmarks: int = LANDMARKS
) -> Projection:
    """Kernel PCA by Nyström's method, whose memory is patches times landmarks rather than patches squared.

    The Gaussian's `width` is a share of the root mean square distance between two patches.
    """
    reduced = linear.features(vectors)
    gamma = 1 / (4 * width**2 * float(reduced.var(axis=0).sum()))
    nystroem = Nystroem(gamma=gamma, n_components=min(landmarks, len(reduced)), random_state=0).fit(reduced)
    values = np.exp(-gamma * squared_distances(reduced, nystroem.components_))
    mapping = nystroem.normalization_.T.astype(vectors.dtype)
    _, axes = _principal_axes(values @ mapping, KERNEL_AXES)
    return replace(
        linear,
        landmarks=nystroem.components_,
        gamma=gamma,
        centre=values.mean(axis=0),
        weights=mapping @ axes,
    )


def _principal_axes(rows: Floats, at_most: int) -> tuple[Floats, Floats]:
    if len(rows) < 2 or not np.ptp(rows, axis=0).any():
        raise InputError("the training images have too few distinct keypoints to learn from")
    fit = PCA(min(at_most, *rows.shape), svd_solver="covariance_eigh").fit(rows)
    kept = fit.explained_variance_ > NEGLIGIBLE * fit.explained_variance_[0]
    return fit.mean_, np.ascontiguousarray(fit.components_[kept].T)

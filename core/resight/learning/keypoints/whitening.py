"""PCA and kernel PCA, which decorrelate the patch vectors before ICA (sections 2.1 and 2.2)."""

from dataclasses import replace

import numpy as np
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem

from resight.appearance.keypoints.projection import Projection, gaussian_kernel
from resight.common.arrays import Floats
from resight.common.errors import InputError

MAX_LINEAR_AXES = 128  # later ones are mostly noise, and each makes the kernel slower
MAX_KERNEL_AXES = 400  # supervision looks among this many for directions that separate the classes
MAX_LANDMARKS = 1000
MIN_VARIANCE_SHARE = 1e-5  # of the leading axis's; whitening a weaker axis would magnify rounding errors


def principal_components(vectors: Floats) -> Projection:
    """Return the projection onto the vectors' leading principal axes."""
    mean, axes = _principal_axes(vectors, MAX_LINEAR_AXES)
    axis_count = axes.shape[1]
    return Projection(
        mean=mean,
        axes=axes,
        landmarks=np.zeros((0, axis_count), vectors.dtype),
        gamma=0,
        centre=np.zeros(axis_count, vectors.dtype),
        weights=np.eye(axis_count, dtype=vectors.dtype),
    )


def kernel_components(
    vectors: Floats, linear: Projection, width: float, max_landmarks: int = MAX_LANDMARKS
) -> Projection:
    """Return the projection onto the kernel principal components of the `linear` features.

    It uses Nyström's method, so memory grows with patches times landmarks and not with patches squared.
    The Gaussian's `width` is a share of the root mean square distance between two patches.
    """
    linear_features = linear.features(vectors)
    mean_squared_distance = 2 * float(linear_features.var(axis=0).sum())
    gamma = 1 / (2 * width**2 * mean_squared_distance)

    landmark_count = min(max_landmarks, len(linear_features))
    nystroem = Nystroem(gamma=gamma, n_components=landmark_count, random_state=0).fit(linear_features)
    kernel_values = gaussian_kernel(linear_features, nystroem.components_, gamma)
    to_kernel_space = nystroem.normalization_.T.astype(vectors.dtype)
    _, axes = _principal_axes(kernel_values @ to_kernel_space, MAX_KERNEL_AXES)
    return replace(
        linear,
        landmarks=nystroem.components_,
        gamma=gamma,
        centre=kernel_values.mean(axis=0),
        weights=to_kernel_space @ axes,
    )


def _principal_axes(rows: Floats, max_axes: int) -> tuple[Floats, Floats]:
    """Return the rows' mean, and their leading principal axes as columns."""
    if len(rows) < 2 or not np.ptp(rows, axis=0).any():
        raise InputError("the training images have too few distinct keypoints to learn from")
    pca = PCA(min(max_axes, *rows.shape), svd_solver="covariance_eigh").fit(rows)
    is_kept = pca.explained_variance_ > MIN_VARIANCE_SHARE * pca.explained_variance_[0]
    return pca.mean_, np.ascontiguousarray(pca.components_[is_kept].T)

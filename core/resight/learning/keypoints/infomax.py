"""Infomax ICA, with or without supervision (equations 2, 6, 8 and 13)."""

import numpy as np

from resight.common.arrays import Floats
from resight.learning.keypoints.supervision import Scatter

STEPS = 500
BATCH_SIZE = 1024
LEARNING_RATE = 0.5


def fit_unmixing(whitened: Floats, dimensions: int, scatter: Scatter | None, supervision: float) -> Floats:
    """Return the unmixing matrix, with a row for each feature. With no scatter the fit is unsupervised.

    The rows start as the leading components. Only supervision can move them towards the other components.
    """
    random = np.random.default_rng(0)
    unmixing = np.eye(dimensions, whitened.shape[1], dtype=whitened.dtype)
    identity = np.eye(dimensions, dtype=whitened.dtype)
    for step in range(STEPS):
        batch = whitened[random.integers(len(whitened), size=BATCH_SIZE)]
        sources = batch @ unmixing.T

        # The score function is 1 - 2 sigmoid(y), which equals -tanh(y / 2).
        dependence = np.tanh(sources / 2).T @ sources / BATCH_SIZE
        gradient = (identity - dependence) @ unmixing
        if scatter is not None:
            gradient += supervision * scatter.gradient(unmixing)

        # The rate is constant for the first half of the steps, and then falls linearly to zero.
        rate = LEARNING_RATE * min(1, 2 - 2 * step / STEPS)
        # Supervision draws the rows together, and a full step would then overshoot.
        damping = max(1, supervision, float(np.linalg.norm(dependence, 2)))
        unmixing += rate / damping * gradient
    return unmixing

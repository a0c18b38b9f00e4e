"""Infomax ICA, with or without supervision (equations 2, 6, 8 and 13)."""

import numpy as np

from resight.common.arrays import Floats
from resight.learning.keypoints.supervision import Scatter

STEPS = 500
BATCH = 1024
RATE = 0.5


def unmix(whitened: Floats, dimensions: int, scatter: Scatter | None = None, weight: float = 0) -> Floats:
    """A row for each feature. They start as the leading components; only supervision leads them to others."""
    random = np.random.default_rng(0)
    unmixing = np.eye(dimensions, whitened.shape[1], dtype=whitened.dtype)
    identity = np.eye(dimensions, dtype=whitened.dtype)
    for step in range(STEPS):
        sources = whitened[random.integers(len(whitened), size=BATCH)] @ unmixing.T
        dependence = np.tanh(sources / 2).T @ sources / BATCH  # 1 - 2 sigmoid(y) is -tanh(y / 2)
        change = (identity - dependence) @ unmixing
        if scatter is not None:
            change += weight * scatter.gradient(unmixing)
        # Supervision draws the rows together, and a full step would then overshoot.
        stiffness = max(1, weight, float(np.linalg.norm(dependence, 2)))
        unmixing += RATE * min(1, 2 - 2 * step / STEPS) / stiffness * change
    return unmixing

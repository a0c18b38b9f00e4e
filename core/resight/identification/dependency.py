"""How far two patches repeat each other, and the greedy order that follows (section 5)."""

import zlib
from typing import Literal

import numpy as np
from scipy.special import expit

from resight.arrays import Floats, Integers
from resight.identification.hyper_features import NAMES
from resight.identification.pyramid import FRACTIONS

DIFFERENCES = ("intercept", "overlap", "root_overlap", "distance", *NAMES)
MUCH_OVERLAP = 0.5

Order = Literal["conditional", "mutual", "random"]


def _geometry() -> Floats:
    start, extent = FRACTIONS[:, :2], FRACTIONS[:, 2:]
    end, centre, area = start + extent, start + extent / 2, extent.prod(axis=1)
    shared = np.maximum(np.minimum(end[:, None], end) - np.maximum(start[:, None], start), 0).prod(axis=2)
    overlap = shared / np.sqrt(area[:, None] * area)
    distance = np.linalg.norm(centre[:, None] - centre, axis=2)
    return np.dstack([np.ones_like(overlap), overlap, np.sqrt(overlap), distance]).astype(np.float32)


_GEOMETRY = _geometry()


def differences(first: Integers | int, second: Integers | slice, gaps: Floats) -> Floats:
    """One row of DIFFERENCES for each pair of boxes, given the gaps between their hyper-features."""
    return np.hstack([_GEOMETRY[first, second], gaps])


def order_patches(
    information: Floats, standardized: Floats, coefficients: Floats, count: int, order: Order = "conditional"
) -> list[int]:
    """Pick, each time, the box with most information that no earlier pick has given (equation 15).

    The other orders are the paper's baselines: "mutual" knows only not to overlap much, and "random" nothing.
    """
    if order == "random":
        random = np.random.default_rng(zlib.crc32(standardized.tobytes()))
        return list(random.choice(len(information), count, replace=False).tolist())
    remaining, picked = information.copy(), list[int]()
    for _ in range(count):
        best = int(remaining.argmax())
        picked.append(best)
        if order == "mutual":
            correlation = 0.9 * (_GEOMETRY[best, :, DIFFERENCES.index("overlap")] > MUCH_OVERLAP)
        else:
            correlation = expit(
                differences(best, slice(None), np.abs(standardized - standardized[best])) @ coefficients
            )
        remaining = np.minimum(remaining, information * (1 - correlation))
        remaining[best] = -1
    return picked

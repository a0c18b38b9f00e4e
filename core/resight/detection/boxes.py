"""Boxes, as left, top, right and bottom."""

import numpy as np

from resight.common.arrays import Floats


def centre(box: Floats) -> Floats:
    return (box[:2] + box[2:]) / 2


def size(box: Floats) -> Floats:
    return box[2:] - box[:2]


def area(box: Floats) -> float:
    return float((box[2] - box[0]) * (box[3] - box[1]))


def around(middle: Floats, extent: Floats) -> Floats:
    return np.concatenate([middle - extent / 2, middle + extent / 2])


def shared_area(first: Floats, second: Floats) -> float:
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    return float(max(width, 0) * max(height, 0))


def shared_areas(firsts: Floats, seconds: Floats) -> Floats:
    """A row for each of the firsts."""
    firsts, seconds = firsts.reshape(-1, 1, 4), seconds.reshape(1, -1, 4)
    extents = np.minimum(firsts[..., 2:], seconds[..., 2:]) - np.maximum(firsts[..., :2], seconds[..., :2])
    return np.asarray(extents.clip(0).prod(axis=2))

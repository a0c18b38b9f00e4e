"""How far two patches repeat each other, and the greedy order that follows (section 5)."""

import math
import zlib
from typing import Literal

import numpy as np

from resight.appearance.cascade.compiling import compiled, inner
from resight.appearance.cascade.hyper_features import NAMES
from resight.appearance.cascade.pyramid import FRACTIONS
from resight.common.arrays import Floats, Integers

DIFFERENCES = ("intercept", "overlap", "root_overlap", "distance", *NAMES)
MUCH_OVERLAP = 0.5

Order = Literal["conditional", "mutual", "random"]

_GEOMETRIC = len(DIFFERENCES) - len(NAMES)
_PLACES = np.ascontiguousarray(FRACTIONS.T)


def differences(first: Integers | int, second: Integers | slice, gaps: Floats) -> Floats:
    """One row of DIFFERENCES for each pair of boxes, given the gaps between their hyper-features."""
    boxes = np.arange(len(FRACTIONS))
    pairs = np.column_stack(np.broadcast_arrays(boxes[first], boxes[second]))
    return np.hstack([_geometries(_PLACES, pairs), gaps])


def order_patches(
    information: Floats, standardized: Floats, coefficients: Floats, count: int, order: Order = "conditional"
) -> list[int]:
    """Pick, each time, the box with most information that no earlier pick has given (equation 15).

    The other orders are the paper's baselines: "mutual" knows only not to overlap much, and "random" nothing.
    """
    if order == "random":
        random = np.random.default_rng(zlib.crc32(standardized.tobytes()))
        return list(random.choice(len(information), count, replace=False).tolist())
    if order == "conditional":
        features = np.ascontiguousarray(standardized.T)
        return list(_pick_greedily(information, features, _PLACES, coefficients, count).tolist())
    remaining, picked = information.copy(), list[int]()
    for _ in range(count):
        best = int(remaining.argmax())
        picked.append(best)
        overlap = differences(best, slice(None), standardized)[:, DIFFERENCES.index("overlap")]
        remaining = np.minimum(remaining, information * (1 - 0.9 * (overlap > MUCH_OVERLAP)))
        remaining[best] = -1
    return picked


@inner
def _geometry(places: Floats, first: int, second: int) -> tuple[float, float, float, float]:
    """The first of DIFFERENCES."""
    top, left, height, width = places[0, first], places[1, first], places[2, first], places[3, first]
    y, x, tall, wide = places[0, second], places[1, second], places[2, second], places[3, second]
    rows = max(min(top + height, y + tall) - max(top, y), 0.0)
    columns = max(min(left + width, x + wide) - max(left, x), 0.0)
    overlap = rows * columns / math.sqrt(height * width * tall * wide)
    down, across = top - y + (height - tall) / 2, left - x + (width - wide) / 2
    return 1.0, overlap, math.sqrt(overlap), math.sqrt(down * down + across * across)


@compiled
def _geometries(places: Floats, pairs: Integers) -> Floats:
    out = np.empty((len(pairs), _GEOMETRIC), np.float32)
    for at in range(len(pairs)):
        out[at, 0], out[at, 1], out[at, 2], out[at, 3] = _geometry(places, pairs[at, 0], pairs[at, 1])
    return out


@compiled
def _pick_greedily(
    information: Floats, features: Floats, places: Floats, weights: Floats, count: int
) -> Integers:
    boxes = len(information)
    picked, remaining = np.empty(count, np.intp), information.copy()
    logits, highest = np.empty(boxes), np.full(boxes, -np.inf)
    for pick in range(count):
        best, most = 0, -np.inf
        for box in range(boxes):
            if remaining[box] > most:
                best, most = box, remaining[box]
        picked[pick], remaining[best], highest[best] = best, -1, np.inf
        for box in range(boxes):
            _, overlap, root, distance = _geometry(places, best, box)
            logits[box] = weights[0] + weights[1] * overlap + weights[2] * root + weights[3] * distance
        for feature in range(len(features)):
            weight, values, own = weights[_GEOMETRIC + feature], features[feature], features[feature, best]
            if weight != 0:
                for box in range(boxes):
                    logits[box] += weight * abs(values[box] - own)
        for box in range(boxes):
            if logits[box] > highest[box]:  # only the pick that a box repeats most counts against it
                highest[box] = logits[box]
                remaining[box] = information[box] / (1 + math.exp(logits[box]))
    return picked

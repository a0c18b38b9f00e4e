"""Predicts how far two patches repeat each other, and orders a crop's patches accordingly (section 5)."""

import math
import zlib
from typing import Literal

import numpy as np

from resight.appearance.cascade.compiling import compiled, inner
from resight.appearance.cascade.hyper_features import HYPER_FEATURES
from resight.appearance.cascade.pyramid import FRACTIONS
from resight.common.arrays import Floats, Integers

# What predicts the dependency of two patches (section 5.2): how their boxes lie to each other, and then the
# absolute difference in each standardized hyper-feature.
GEOMETRIC_DIFFERENCES = ("intercept", "overlap", "root_overlap", "distance")
DIFFERENCES = (*GEOMETRIC_DIFFERENCES, *HYPER_FEATURES)

# In the "mutual" order, a box that overlaps a pick by more than this loses a share of its information.
MAX_FREE_OVERLAP = 0.5
OVERLAP_PENALTY = 0.9

Order = Literal["conditional", "mutual", "random"]

_GEOMETRIC_COUNT = len(GEOMETRIC_DIFFERENCES)
_BOX_EXTENTS = np.ascontiguousarray(FRACTIONS.T)  # rows: top, left, height, width
_PICKED = -1  # the remaining information of a box that has been picked, which is less than any other's


def geometric_differences(first_boxes: Integers | int, second_boxes: Integers) -> Floats:
    """Return a row of GEOMETRIC_DIFFERENCES for each pair of boxes, which are given as rows of BOXES."""
    pairs = np.column_stack(np.broadcast_arrays(first_boxes, second_boxes))
    return _geometry_of_pairs(_BOX_EXTENTS, pairs)


def order_patches(
    information: Floats, standardized: Floats, coefficients: Floats, count: int, order: Order = "conditional"
) -> list[int]:
    """Pick `count` boxes, each time the one with most information that no earlier pick gives (equation 15).

    `information` and `standardized` have a row for each box, and `coefficients` weighs DIFFERENCES.
    The other orders are the paper's baselines: "mutual" only avoids much overlap, and "random" draws lots.
    """
    if order == "random":
        random = np.random.default_rng(zlib.crc32(standardized.tobytes()))
        return list(random.choice(len(information), count, replace=False).tolist())
    if order == "mutual":
        return _pick_avoiding_overlap(information, count)
    features = np.ascontiguousarray(standardized.T)
    return list(_pick_greedily(information, features, _BOX_EXTENTS, coefficients, count).tolist())


def _pick_avoiding_overlap(information: Floats, count: int) -> list[int]:
    all_boxes = np.arange(len(information))
    penalized = information * (1 - OVERLAP_PENALTY)
    remaining = information.copy()
    picked = []
    for _ in range(count):
        best = int(remaining.argmax())
        picked.append(best)
        overlaps = geometric_differences(best, all_boxes)[:, GEOMETRIC_DIFFERENCES.index("overlap")]
        remaining = np.minimum(remaining, np.where(overlaps > MAX_FREE_OVERLAP, penalized, information))
        remaining[best] = _PICKED
    return picked


@inner
def _geometry(extents: Floats, first: int, second: int) -> tuple[float, float, float, float]:
    """Return the GEOMETRIC_DIFFERENCES of two boxes."""
    first_top = extents[0, first]
    first_left = extents[1, first]
    first_height = extents[2, first]
    first_width = extents[3, first]
    second_top = extents[0, second]
    second_left = extents[1, second]
    second_height = extents[2, second]
    second_width = extents[3, second]

    shared_bottom = min(first_top + first_height, second_top + second_height)
    shared_right = min(first_left + first_width, second_left + second_width)
    shared_height = max(shared_bottom - max(first_top, second_top), 0.0)
    shared_width = max(shared_right - max(first_left, second_left), 0.0)
    mean_area = math.sqrt(first_height * first_width * second_height * second_width)
    overlap = shared_height * shared_width / mean_area

    centres_apart_y = first_top - second_top + (first_height - second_height) / 2
    centres_apart_x = first_left - second_left + (first_width - second_width) / 2
    distance = math.sqrt(centres_apart_y * centres_apart_y + centres_apart_x * centres_apart_x)
    return 1.0, overlap, math.sqrt(overlap), distance


@compiled
def _geometry_of_pairs(extents: Floats, pairs: Integers) -> Floats:
    rows = np.empty((len(pairs), _GEOMETRIC_COUNT), np.float32)
    for index in range(len(pairs)):
        geometry = _geometry(extents, pairs[index, 0], pairs[index, 1])
        for column in range(_GEOMETRIC_COUNT):
            rows[index, column] = geometry[column]
    return rows


@compiled
def _pick_greedily(
    information: Floats, features: Floats, extents: Floats, weights: Floats, count: int
) -> Integers:
    """Return the "conditional" order. `features` has a row for each hyper-feature."""
    box_count = len(information)
    picked = np.empty(count, np.intp)
    remaining = information.copy()
    logits = np.empty(box_count)  # of each box's correlation with the latest pick (equation 14)
    highest_logits = np.full(box_count, -np.inf)  # the same, with the pick that the box repeats most
    for pick in range(count):
        best = 0
        most_information = -np.inf
        for box in range(box_count):
            if remaining[box] > most_information:
                best = box
                most_information = remaining[box]
        picked[pick] = best
        remaining[best] = _PICKED
        highest_logits[best] = np.inf

        for box in range(box_count):
            _, overlap, root_overlap, distance = _geometry(extents, best, box)
            logits[box] = (
                weights[0] + weights[1] * overlap + weights[2] * root_overlap + weights[3] * distance
            )
        for feature in range(len(features)):
            weight = weights[_GEOMETRIC_COUNT + feature]
            values = features[feature]
            picked_value = values[best]
            if weight != 0:
                for box in range(box_count):
                    logits[box] += weight * abs(values[box] - picked_value)

        # Only the pick that a box repeats most counts against it.
        for box in range(box_count):
            if logits[box] > highest_logits[box]:
                highest_logits[box] = logits[box]
                remaining[box] = information[box] / (1 + math.exp(logits[box]))
    return picked

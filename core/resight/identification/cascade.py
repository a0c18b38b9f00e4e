"""Applying an identifier to a later crop, patch by patch, until the answer is clear (sections 3.2, 6)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from resight.arrays import Floats
from resight.identification import colour
from resight.identification.alignment import align
from resight.identification.encoding import Encoding
from resight.identification.identifier import Identifier
from resight.identification.kernels import search_near
from resight.identification.model import COMMON_DEPTH, Model
from resight.identification.pyramid import BOXES

RATIO_RANGE = (-2.0, 3.0)  # so that one hidden patch, or one lucky one, cannot decide a pair
BLANK_SCORE = -20.0

_BOXES = BOXES.tolist()


class Step(NamedTuple):
    """One patch, searched for."""

    box: int
    shift_down: int
    shift_across: int
    distance: float
    log_ratio: float


@dataclass(frozen=True, eq=False)
class Comparison:
    score: float  # log likelihood ratio of same to different
    cohort_score: float  # the same at COMMON_DEPTH
    warp: Floats
    steps: list[Step]
    parts: list[float]  # what each of the model's weights added to the score
    patch_weight: float

    @property
    def searches(self) -> int:
        """The alignment is the search of a patch too."""
        return 1 + len(self.steps)


def compare(identifier: Identifier, later: Encoding, model: Model) -> Comparison:
    correlation, warp = align(identifier.middle, later.views(model.distortion))
    if correlation == 0:  # a blank crop agrees with any other in colour, which is no evidence
        return Comparison(BLANK_SCORE, BLANK_SCORE, warp, [], [BLANK_SCORE, 0, 0, 0, 0], 0)
    cues = np.array([1, *whole_crop_cues(identifier, later, correlation, warp), 0])
    steps: list[Step] = []
    score = cohort_score = 0.0
    for depth, step in enumerate(search_patches(identifier, later, warp), 1):
        steps.append(step)
        cues[-1] += step.log_ratio
        if depth < COMMON_DEPTH:
            continue
        score = float(model.weights[depth] @ cues)
        if depth == COMMON_DEPTH:
            cohort_score = score
        if not model.thresholds[depth, 0] <= score <= model.thresholds[depth, 1]:
            break
    weights = model.weights[len(steps)]
    return Comparison(score, cohort_score, warp, steps, (weights * cues).tolist(), float(weights[-1]))


def whole_crop_cues(identifier: Identifier, later: Encoding, correlation: float, warp: Floats) -> list[float]:
    return [
        math.log(1.02 - correlation),
        colour.layout_distance(identifier.layout, colour.layout(later.thumbnail, warp)),
        colour.histogram_distance(identifier.histogram, later.histogram),
    ]


def search_patches(identifier: Identifier, later: Encoding, warp: Floats) -> Iterator[Step]:
    for box, patch, curve in zip(identifier.boxes, identifier.patches, identifier.curves, strict=True):
        level, top, left, _, _ = _BOXES[box]
        correlation, down, across = search_near(later.pyramid[level], warp, patch, top, left)
        constant, by_log, by_distance, low, high = curve.tolist()
        held = min(max(1 - correlation, low), high)
        ratio = min(
            max(constant + by_log * math.log(held) + by_distance * held, RATIO_RANGE[0]), RATIO_RANGE[1]
        )
        yield Step(box, down, across, 1 - correlation, ratio if correlation != 0 else 0.0)

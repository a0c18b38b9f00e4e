"""Applying an identifier to a later crop, patch by patch, until the answer is clear (sections 3.2, 6)."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from resight.appearance.cascade import colour
from resight.appearance.cascade.alignment import align_all
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.identifier import Identifier, Records, as_records
from resight.appearance.cascade.kernels import run_cascades
from resight.appearance.cascade.model import COMMON_DEPTH, Model
from resight.appearance.cascade.pyramid import BOXES
from resight.common.arrays import Floats, Integers

BLANK_SCORE = -20.0
BATCH = 32  # identifiers that are unpacked at once, so that they stay in the processor's cache
_NEVER_STOP = (-np.inf, np.inf)


class Step(NamedTuple):
    """One patch, searched for."""

    box: int
    shift_down: int
    shift_across: int
    distance: float
    log_ratio: float


class _Batch(NamedTuple):
    """What the kernels found, by identifier."""

    weights: Floats
    boxes: Integers
    cues: Floats
    warps: Floats
    steps: Floats


class Comparison(NamedTuple):
    """The details are worked out when they are asked for, as few pairs are ever explained."""

    score: float  # log likelihood ratio of same to different
    cohort_score: float  # the same at COMMON_DEPTH
    depth: int  # 0 for a blank crop
    batch: _Batch
    row: int

    @property
    def searches(self) -> int:
        """The alignment is the search of a patch too."""
        return 1 + self.depth

    @property
    def warp(self) -> Floats:
        return np.asarray(self.batch.warps[self.row])

    @property
    def searched(self) -> tuple[Integers, Floats]:
        """The steps as arrays: their boxes, and a row of the other fields of each."""
        return self.batch.boxes[self.row, : self.depth], self.batch.steps[self.row, : self.depth]

    @property
    def steps(self) -> list[Step]:
        return _steps(*self.searched)

    @property
    def parts(self) -> list[float]:
        """What each of the model's weights added to the score."""
        if not self.depth:
            return [BLANK_SCORE, 0, 0, 0, 0]
        cues = (1, *self.batch.cues[self.row], self.batch.steps[self.row, : self.depth, -1].sum())
        return list((self.batch.weights[self.depth] * cues).tolist())

    @property
    def patch_weight(self) -> float:
        return float(self.batch.weights[self.depth, -1]) if self.depth else 0


def compare(identifier: Identifier, later: Encoding, model: Model) -> Comparison:
    return compare_all([identifier], later, model)[0]


def compare_all(identifiers: Sequence[Identifier], later: Encoding, model: Model) -> list[Comparison]:
    """Each result is just what its identifier would give alone."""
    return [
        comparison
        for start in range(0, len(identifiers), BATCH)
        for comparison in _compare_batch(as_records(identifiers[start : start + BATCH]), later, model)
    ]


def trace_all(identifiers: Sequence[Identifier], later: Encoding, distortion: Floats) -> Floats:
    """For training, a row for each identifier: the whole-crop cues, then the patches' sum at every depth."""
    records = as_records(identifiers)
    correlations, warps = align_all(records["centre_patch"], later.views(distortion))
    sums, _ = _run_to_the_end(records, later, warps)
    return np.hstack([_cues(records, later, correlations, warps), sums])


def whole_crop_cues(identifier: Identifier, later: Encoding, correlation: float, warp: Floats) -> list[float]:
    return list(_cues(as_records([identifier]), later, np.array([correlation]), np.array([warp]))[0].tolist())


def search_patches(identifier: Identifier, later: Encoding, warp: Floats) -> Iterator[Step]:
    records = as_records([identifier])
    _, steps = _run_to_the_end(records, later, np.array([warp]))
    return iter(_steps(records["boxes"][0], steps[0]))


def _compare_batch(records: Records, later: Encoding, model: Model) -> list[Comparison]:
    correlations, warps = align_all(records["centre_patch"], later.views(model.distortion))
    cues, weights = _cues(records, later, correlations, warps), model.weights
    # Not a matrix product, whose rounding could depend on the number of rows.
    scores = (
        weights[:, 0]
        + cues[:, :1] * weights[:, 1]
        + cues[:, 1:2] * weights[:, 2]
        + cues[:, 2:] * weights[:, 3]
    )
    scores, thresholds = np.ascontiguousarray(scores), np.array(model.thresholds, float, order="C")
    thresholds[:COMMON_DEPTH] = _NEVER_STOP
    depths, steps = _run(records, later, warps, scores, np.array(weights[:, -1], float), thresholds)
    batch = _Batch(weights, records["boxes"].copy(), cues, warps, steps)
    found = zip(correlations.tolist(), depths.tolist(), strict=True)
    return [
        Comparison(scores.item(row, depth), scores.item(row, COMMON_DEPTH), depth, batch, row)
        if correlation != 0  # a blank crop agrees with any other in colour, which is no evidence
        else Comparison(BLANK_SCORE, BLANK_SCORE, 0, batch, row)
        for row, (correlation, depth) in enumerate(found)
    ]


def _cues(records: Records, later: Encoding, correlations: Floats, warps: Floats) -> Floats:
    layouts, histograms = records["layout"].copy(), records["histogram"].copy()
    cues = np.empty((len(records), 3))
    cues[:, 0] = np.log(1.02 - correlations)
    cues[:, 1:] = colour.distances(layouts, histograms, warps, later.thumbnail, later.histogram)
    return cues


def _run(
    records: Records, later: Encoding, warps: Floats, scores: Floats, weights: Floats, thresholds: Floats
) -> tuple[Integers, Floats]:
    boxes, patches = BOXES.take(records["boxes"], axis=0), records["patches"].astype(np.int16).view(np.int32)
    if boxes.shape[1] >= len(weights):
        raise ValueError(f"the model has no weights for an identifier of {boxes.shape[1]} patches")
    return run_cascades(
        later.pyramid, warps, boxes, patches, records["curves"].copy(), scores, weights, thresholds
    )


def _run_to_the_end(records: Records, later: Encoding, warps: Floats) -> tuple[Floats, Floats]:
    """The sums of log ratios by depth, and the steps."""
    depths = records["boxes"].shape[1] + 1
    sums = np.zeros((len(records), depths))
    return sums, _run(records, later, warps, sums, np.ones(depths), np.full((depths, 2), _NEVER_STOP))[1]


def _steps(boxes: Integers, steps: Floats) -> list[Step]:
    return [
        Step(box, int(down), int(across), distance, ratio)
        for box, (down, across, distance, ratio) in zip(boxes.tolist(), steps.tolist(), strict=True)
    ]

"""The hyper-feature paper's comparison of its variants (figures 5, 11 and 12, and Table 1)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from resight.appearance.cascade.dependency import Order
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.model import PatchModel
from resight.appearance.scorer import LinkScorer
from resight.common.arrays import Floats, Image
from resight.common.progress import Progress, silent, with_progress
from resight.datasets.labelled import LabelledVehicle
from resight.evaluation.accuracy import classes_of
from resight.evaluation.metrics import RankingMetrics, precision_at, rank
from resight.evaluation.pca import WholeImagePca
from resight.learning.supervised.calibration import WHOLE_CROP_COLUMNS, calibrate, trace_groups
from resight.learning.supervised.groups import Group, Groups
from resight.learning.supervised.patch_model import Kind, fit_patch_model, sample_patches
from resight.learning.supervised.train import typical_distortion
from resight.links.all_pairs import score_pairs

BUDGETS = (1, 2, 3, 5, 10, 20, 50)
RECALLS = tuple(percent / 100 for percent in range(5, 100, 5))
MAX_BLOCK = 64  # vehicles that are compared with each other, at most

VARIANTS: dict[str, tuple[Kind, Order]] = {
    "No hyper-features": ("none", "random"),
    "Discrete bins": ("bins", "conditional"),
    "Position only": ("position", "conditional"),
    "GLM, random order": ("all", "random"),
    "GLM, mutual information": ("all", "mutual"),
    "GLM, conditional information": ("all", "conditional"),
}


@dataclass(frozen=True)
class Row(RankingMetrics):
    """One method's figures, at one number of patches."""

    method: str
    patches: float  # after the alignment, which every patch method shares
    precision: dict[float, float]  # by recall


class _Result(NamedTuple):
    method: str
    patches: float
    scores: list[Floats]


class _Block(NamedTuple):
    """Test vehicles of one class that are all compared with each other."""

    earlier: list[Image]
    later: list[Image]

    def encoded(self) -> Group:
        return Group([Encoding(crop) for crop in self.earlier], [Encoding(crop) for crop in self.later])


def compare_methods(
    training: Sequence[LabelledVehicle],
    testing: Sequence[LabelledVehicle],
    different_per_same: float,
    progress: Progress = silent,
) -> list[Row]:
    blocks = []
    for members in classes_of(testing).values():
        for part in np.array_split(members, math.ceil(len(members) / MAX_BLOCK)):
            vehicles = [testing[index] for index in part]
            earlier = [vehicle.earlier[0] for vehicle in vehicles]
            later = [vehicle.later[0] for vehicle in vehicles]
            blocks.append(_Block(earlier, later))
    return [
        Row(
            **vars(rank(scores)),
            method=method,
            patches=round(patches, 2),
            precision=dict(zip(RECALLS, precision_at(scores, RECALLS, different_per_same), strict=True)),
        )
        for method, patches, scores in _run(training, blocks, progress)
    ]


def _run(training: Sequence[LabelledVehicle], blocks: list[_Block], progress: Progress) -> Iterator[_Result]:
    pca = WholeImagePca([crops[0] for vehicle in training for crops in (vehicle.earlier, vehicle.later)])
    yield _Result("PCA, Mahalanobis cosine", 0, [pca.scores(block.earlier, block.later) for block in blocks])

    groups = Groups(training, any_camera=False)
    samples = sample_patches(
        with_progress(groups, "Sampling patches", progress), typical_distortion(training)
    )
    models = {kind: fit_patch_model(samples, kind) for kind in {kind for kind, _ in VARIANTS.values()}}
    for position, (method, (kind, order)) in enumerate(
        with_progress(VARIANTS.items(), "Comparing", progress)
    ):
        traces = trace_groups(map(_Block.encoded, blocks), models[kind], order, max(BUDGETS))
        if position == 0:  # a trace's first value falls as the alignment's correlation rises
            yield _Result("Whole-image correlation", 0, [-trace[..., 0] for trace in traces])
        for budget in BUDGETS:
            yield _Result(method, budget, [trace[..., WHOLE_CROP_COLUMNS + budget] for trace in traces])

    training_traces = trace_groups(with_progress(groups, "Calibrating cascades", progress), models["all"])
    yield from _cascades(models["all"], training_traces, blocks)


def _cascades(patch_model: PatchModel, traces: list[Floats], blocks: list[_Block]) -> Iterator[_Result]:
    is_patch_sum = np.arange(traces[0].shape[2]) >= WHOLE_CROP_COLUMNS
    patches_only = [np.where(is_patch_sum, trace, 0.0) for trace in traces]
    for method, learned_from in (("Cascade", patches_only), ("Cascade and colour", traces)):
        model = calibrate(patch_model, learned_from)
        scored = [score_pairs(block.earlier, block.later, LinkScorer(model)) for block in blocks]
        searches = np.concatenate([scores.searches.ravel() for scores in scored])
        patches = float(searches.mean()) - 1  # one search is the alignment
        yield _Result(method, patches, [scores.cascade for scores in scored])
    yield _Result("Cascade, colour and cohort", patches, [scores.corrected_cascade for scores in scored])
    yield _Result("The same, with the bands", patches, [scores.score for scores in scored])

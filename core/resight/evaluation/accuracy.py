"""A scorer's accuracy on labelled vehicles. Where classes are given, only pairs of one class count."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from resight.appearance.scorer import LinkScorer
from resight.common.arrays import Floats, Integers
from resight.common.errors import InputError
from resight.common.progress import Progress, prefixed, silent
from resight.datasets.labelled import LabelledVehicle
from resight.evaluation.decisions import DecisionMetrics, decide_traffic
from resight.evaluation.metrics import RankingMetrics, cmc_curve, rank, split_scores
from resight.links.all_pairs import Scores, score_pairs


@dataclass(frozen=True)
class Accuracy(RankingMetrics):
    """All that an evaluation measures. The fields are the keys of `resight evaluate --json`."""

    model: str
    vehicles: int
    mean_patches: float
    cmc: list[float] = field(repr=False)  # the share of true partners within the first 1, 2, 3... ranks
    all_patches: RankingMetrics = field(repr=False)  # with no early stopping
    no_cohort: RankingMetrics = field(repr=False)
    by_class: dict[str, RankingMetrics] = field(repr=False)
    searches: dict[str, list[int]] = field(repr=False)  # how many same and different pairs took 0, 1, 2...
    traffic: DecisionMetrics = field(repr=False)
    traffic_with_prior: DecisionMetrics = field(repr=False)


def measure(vehicles: Sequence[LabelledVehicle], scorer: LinkScorer, progress: Progress = silent) -> Accuracy:
    classes = classes_of(vehicles)

    def blocks_by_class(matrix: Floats) -> list[Floats]:
        return [matrix[np.ix_(members, members)] for members in classes.values()]

    scores = score_vehicles(vehicles, scorer, progress)
    unstopped = score_vehicles(vehicles, _never_stopping(scorer), prefixed("With all patches", progress))
    blocks = blocks_by_class(scores.score)
    same_searches, different_searches = split_scores(blocks_by_class(scores.searches.astype(float)))
    return Accuracy(
        **vars(rank(blocks)),
        model=scorer.model.id,
        vehicles=len(vehicles),
        mean_patches=round(float(np.concatenate([same_searches, different_searches]).mean()), 2),
        cmc=cmc_curve(blocks),
        all_patches=rank(blocks_by_class(unstopped.score)),
        no_cohort=rank(blocks_by_class(scores.raw)),
        by_class={
            name: rank([block])
            for name, block in zip(classes, blocks, strict=True)
            if name and len(block) > 1
        },
        searches={
            "same": np.bincount(same_searches.astype(int)).tolist(),
            "different": np.bincount(different_searches.astype(int)).tolist(),
        },
        traffic=decide_traffic(scores),
        traffic_with_prior=decide_traffic(scores, with_prior=True),
    )


def classes_of(vehicles: Sequence[LabelledVehicle]) -> dict[str, Integers]:
    """The indices of each class's vehicles."""
    names = np.array([vehicle.vehicle_class for vehicle in vehicles])
    classes = {str(name): np.flatnonzero(names == name) for name in np.unique(names)}
    if all(len(members) < 2 for members in classes.values()):
        raise InputError("too few pairs to evaluate: both cameras must see two vehicles of one class")
    return classes


def score_vehicles(vehicles: Sequence[LabelledVehicle], scorer: LinkScorer, progress: Progress) -> Scores:
    """Score every vehicle's first earlier crop against every vehicle's first later crop."""
    earlier = [vehicle.earlier[0] for vehicle in vehicles]
    later = [vehicle.later[0] for vehicle in vehicles]
    return score_pairs(earlier, later, scorer, progress)


def _never_stopping(scorer: LinkScorer) -> LinkScorer:
    thresholds = np.tile([-np.inf, np.inf], (len(scorer.model.thresholds), 1))
    return scorer.with_model(replace(scorer.model, thresholds=thresholds))

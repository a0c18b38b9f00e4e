"""One model's accuracy on labelled vehicles. Only pairs of one class count, where classes are given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from resight.appearance.all_pairs import Scores, score_pairs
from resight.appearance.scorer import LinkScorer
from resight.common.arrays import Integers
from resight.common.errors import InputError
from resight.common.progress import Progress, prefixed, silent
from resight.datasets.labelled import LabelledVehicle
from resight.evaluation.decisions import DecisionMetrics, decide_traffic
from resight.evaluation.metrics import RankingMetrics, rank, split_scores


@dataclass(frozen=True)
class Accuracy(RankingMetrics):
    model: str
    vehicles: int
    mean_patches: float
    all_patches: RankingMetrics  # with no early stopping
    no_cohort: RankingMetrics
    by_class: dict[str, RankingMetrics]
    searches: dict[str, list[int]]  # how many same and different pairs took 0, 1, 2... searches
    traffic: DecisionMetrics
    traffic_with_prior: DecisionMetrics


def classes_of(vehicles: Sequence[LabelledVehicle]) -> dict[str, Integers]:
    names = np.array([vehicle.vehicle_class for vehicle in vehicles])
    classes = {str(name): np.flatnonzero(names == name) for name in np.unique(names)}
    if all(len(members) < 2 for members in classes.values()):
        raise InputError("too few pairs to evaluate: both cameras must see two vehicles of one class")
    return classes


def measure(vehicles: Sequence[LabelledVehicle], scorer: LinkScorer, progress: Progress = silent) -> Accuracy:
    classes = classes_of(vehicles)
    blocks = [np.ix_(members, members) for members in classes.values()]
    scores = score_vehicles(vehicles, scorer, progress)
    model = scorer.model
    never_stopping = scorer.with_model(replace(model, thresholds=model.thresholds * 0 + (-np.inf, np.inf)))
    unstopped = score_vehicles(vehicles, never_stopping, prefixed("With all patches", progress))
    same, different = split_scores([scores.searches[block].astype(float) for block in blocks])
    return Accuracy(
        **vars(rank([scores.score[block] for block in blocks])),
        model=model.id,
        vehicles=len(vehicles),
        mean_patches=round(float(np.concatenate([same, different]).mean()), 2),
        all_patches=rank([unstopped.score[block] for block in blocks]),
        no_cohort=rank([scores.raw[block] for block in blocks]),
        by_class={
            name: rank([scores.score[np.ix_(own, own)]])
            for name, own in classes.items()
            if name and len(own) > 1
        },
        searches={
            "same": np.bincount(same.astype(int)).tolist(),
            "different": np.bincount(different.astype(int)).tolist(),
        },
        traffic=decide_traffic(scores, scorer),
        traffic_with_prior=decide_traffic(scores, scorer, with_prior=True),
    )


def score_vehicles(vehicles: Sequence[LabelledVehicle], scorer: LinkScorer, progress: Progress) -> Scores:
    return score_pairs([v.earlier[0] for v in vehicles], [v.later[0] for v in vehicles], scorer, progress)

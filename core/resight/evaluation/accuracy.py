"""One model's accuracy on labelled vehicles. Only pairs of one class count, where classes are given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from resight.appearance.all_pairs import Scores, score_pairs
from resight.appearance.cascade.model import Model
from resight.common.arrays import Integers
from resight.common.errors import InputError
from resight.common.progress import Progress, prefixed, silent
from resight.datasets.labelled import Vehicle
from resight.evaluation.metrics import Ranking, rank, split_scores
from resight.evaluation.traffic import Traffic, decide_traffic


@dataclass(frozen=True)
class Accuracy(Ranking):
    model: str
    vehicles: int
    mean_patches: float
    all_patches: Ranking  # with no early stopping
    no_cohort: Ranking
    by_class: dict[str, Ranking]
    searches: dict[str, list[int]]  # how many same and different pairs took 0, 1, 2... searches
    traffic: Traffic
    traffic_with_prior: Traffic


def classes_of(vehicles: Sequence[Vehicle]) -> dict[str, Integers]:
    names = np.array([vehicle.vehicle_class for vehicle in vehicles])
    classes = {str(name): np.flatnonzero(names == name) for name in np.unique(names)}
    if all(len(members) < 2 for members in classes.values()):
        raise InputError("too few pairs to evaluate: both cameras must see two vehicles of one class")
    return classes


def measure(vehicles: Sequence[Vehicle], model: Model, progress: Progress = silent) -> Accuracy:
    classes = classes_of(vehicles)
    blocks = [np.ix_(members, members) for members in classes.values()]
    scores = score_vehicles(vehicles, model, progress)
    never_stopping = replace(model, thresholds=model.thresholds * 0 + (-np.inf, np.inf))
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
        traffic=decide_traffic(scores, model),
        traffic_with_prior=decide_traffic(scores, model, with_prior=True),
    )


def score_vehicles(vehicles: Sequence[Vehicle], model: Model, progress: Progress) -> Scores:
    return score_pairs([v.earlier[0] for v in vehicles], [v.later[0] for v in vehicles], model, progress)

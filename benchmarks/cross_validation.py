"""Cross-validate the default model's recipe. Settings are tuned with this, and never on test data."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from folds import split_into_folds

from resight.appearance.scorer import LinkScorer
from resight.datasets.labelled import LabelledVehicle, load_vehicles
from resight.evaluation.accuracy import Accuracy, measure
from resight.imaging.augmentation import change_camera
from resight.learning.supervised.train import train

CHANGE_STRENGTHS = {"as recorded": 0, "changed": 1, "much changed": 1.6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--from", dest="from_camera", required=True)
    parser.add_argument("--to", dest="to_camera", required=True)
    arguments = parser.parse_args()

    vehicles = load_vehicles(arguments.manifest, arguments.from_camera, arguments.to_camera)
    folds, random = split_into_folds(vehicles)
    figures_by_condition = defaultdict(list)
    for fold in folds:
        scorer = LinkScorer(train(fold.training, any_camera=True))
        for condition, strength in CHANGE_STRENGTHS.items():
            held_out = with_changed_camera(fold.held_out, random, strength)
            figures_by_condition[condition].append(printed_figures(measure(held_out, scorer)))

    for condition, fold_figures in figures_by_condition.items():
        means = {name: np.mean([figures[name] for figures in fold_figures]) for name in fold_figures[0]}
        print(f"{condition}:", ", ".join(f"{name} {mean:.1%}" for name, mean in means.items()))


def with_changed_camera(
    vehicles: list[LabelledVehicle], random: np.random.Generator, strength: float
) -> list[LabelledVehicle]:
    """Return the vehicles with a synthetic change of the later camera, or unchanged at strength 0."""
    if not strength:
        return vehicles
    return [
        vehicle._replace(later=[change_camera(vehicle.later[0], random, strength)]) for vehicle in vehicles
    ]


def printed_figures(accuracy: Accuracy) -> dict[str, float]:
    return {
        "EER": accuracy.eer,
        "EER with no cohort": accuracy.no_cohort.eer,
        "rank-1": accuracy.rank1,
        "precision": accuracy.traffic.precision or 0,
        "recall": accuracy.traffic.recall,
        "recall with prior": accuracy.traffic_with_prior.recall,
    }


if __name__ == "__main__":
    main()

"""Cross-validate the default model's recipe. Settings are tuned with this, and never on test data."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from resight.appearance.scorer import LinkScorer
from resight.datasets.labelled import load_vehicles
from resight.evaluation.accuracy import measure
from resight.imaging.augmentation import change_camera
from resight.learning.supervised.train import train

FOLDS = 2
CHANGES = {"as recorded": 0, "changed": 1, "much changed": 1.6}  # strengths of change_camera


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--from", dest="from_camera", required=True)
    parser.add_argument("--to", dest="to_camera", required=True)
    arguments, random = parser.parse_args(), np.random.default_rng(1)
    vehicles = load_vehicles(arguments.manifest, arguments.from_camera, arguments.to_camera)
    folds, results = random.permutation(len(vehicles)) % FOLDS, defaultdict(list)
    for fold in range(FOLDS):
        model = train([vehicles[index] for index in np.flatnonzero(folds != fold)], any_camera=True)
        for change, strength in CHANGES.items():
            held = [vehicles[index] for index in np.flatnonzero(folds == fold)]
            if strength:
                held = [one._replace(later=[change_camera(one.later[0], random, strength)]) for one in held]
            found = measure(held, LinkScorer(model))
            results[change].append(
                {
                    "EER": found.eer,
                    "EER with no cohort": found.no_cohort.eer,
                    "rank-1": found.rank1,
                    "precision": found.traffic.precision or 0,
                    "recall": found.traffic.recall,
                    "recall with prior": found.traffic_with_prior.recall,
                }
            )
    for change, runs in results.items():
        print(
            f"{change}:", ", ".join(f"{name} {np.mean([run[name] for run in runs]):.1%}" for name in runs[0])
        )


if __name__ == "__main__":
    main()

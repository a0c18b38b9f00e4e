"""Cross-validate training on a labelled manifest. Settings are tuned with this, and never on test data."""

import argparse
import math
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from sklearn.metrics import roc_curve

from resight.arrays import Flags, Floats, Image
from resight.association.claims import Pair
from resight.association.revision import decide
from resight.identification.cascade import compare
from resight.identification.encoding import Encoding
from resight.identification.identifier import build_identifier
from resight.identification.model import Model
from resight.identification.scoring import score_pairs
from resight.manifest import read_manifest
from resight.training.augmentation import change_camera
from resight.training.groups import Vehicle
from resight.training.train import train

FOLDS, ROUNDS, WINDOW_S = 2, 5, (20, 80)


def ranking(scores: Floats, same_class: Flags) -> dict[str, float]:
    same = np.eye(len(scores), dtype=bool)
    false_rate, recall, _ = roc_curve(same[same_class], scores[same_class], drop_intermediate=False)
    crossing = np.abs(1 - recall - false_rate).argmin()
    first = np.where(same_class, scores, -np.inf).argmax(axis=0) == np.arange(len(scores))
    return {"EER %": 50 * (1 - recall[crossing] + false_rate[crossing]), "rank-1 %": 100 * first.mean()}


def traffic(earlier: list[Image], later: list[Image], model: Model) -> dict[str, float]:
    """Decide made-up traffic with 15 candidates a report, in which a quarter join and a quarter leave."""
    identifiers = [build_identifier(Encoding(crop), model) for crop in earlier]
    encodings = [Encoding(crop) for crop in later]
    random, link, right, claimed, due = np.random.default_rng(0), ("from", "to"), 0, 0, 0
    for _ in range(ROUNDS):
        departures = random.uniform(0, 3.2 * len(earlier), len(earlier))
        arrivals = departures + np.clip(random.lognormal(math.log(42), 0.25, len(later)), 21, 79)
        route, pairs = random.choice(["leaves", "joins", "passes"], len(earlier), p=[0.2, 0.2, 0.6]), []
        for row, column in np.ndindex(len(earlier), len(later)):
            seen = route[row] != "joins" and route[column] != "leaves"
            if seen and WINDOW_S[0] <= arrivals[column] - departures[row] <= WINDOW_S[1]:
                result = compare(identifiers[row], encodings[column], model)
                times_us = int(departures[row] * 1e6), int(arrivals[column] * 1e6)
                pairs.append(
                    Pair(f"from {row}", f"to {column}", link, *times_us, result.score, result.cohort_score)
                )
        decisions = decide(pairs, {link: model})
        right += sum(
            decision.matched_report == id.replace("to", "from") for id, decision in decisions.items()
        )
        claimed += sum(decision.status == "matched" for decision in decisions.values())
        due += int((route == "passes").sum())
    return {"precision %": 100 * right / claimed, "recall %": 100 * right / due}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="with one image of each vehicle from each camera")
    parser.add_argument("--from", dest="from_camera", required=True)
    parser.add_argument("--to", dest="to_camera", required=True)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    manifest, random = read_manifest(arguments.manifest, labelled=True), np.random.default_rng(1)
    ends = [
        {row.vehicle: row for row in manifest.seen_by(camera)}
        for camera in (arguments.from_camera, arguments.to_camera)
    ]
    names = random.permutation(sorted(ends[0].keys() & ends[1].keys()))
    earlier, later = ([manifest.load(end[name]) for name in names] for end in ends)
    classes = np.array([ends[0][name].vehicle_class for name in names])
    results = defaultdict(list)
    for fold in range(FOLDS):
        kept = [index for index in range(len(names)) if index % FOLDS != fold]
        model = train([Vehicle([earlier[index]], [later[index]]) for index in kept], any_camera=True)
        held, same_class = earlier[fold::FOLDS], classes[fold::FOLDS, None] == classes[fold::FOLDS]
        for change, strength in {"as recorded": 0, "changed": 1, "much changed": 1.6}.items():
            crops = [
                change_camera(crop, random, strength) if strength else crop for crop in later[fold::FOLDS]
            ]
            scores = score_pairs(held, crops, model)
            patches = {"patches": float(scores.searches[same_class].mean())}
            results[change].append(ranking(scores.score, same_class) | patches | traffic(held, crops, model))
    for change, folds in results.items():
        print(
            f"{change:13}", *(f"{name} {np.mean([fold[name] for fold in folds]):5.2f} " for name in folds[0])
        )


if __name__ == "__main__":
    main()

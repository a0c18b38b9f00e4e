"""Accuracy and time with and without keypoint descriptors: cross-validated, or on a test manifest."""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from resight.appearance.all_pairs import Scores
from resight.appearance.cascade.cascade import compare
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.identifier import build_identifier
from resight.appearance.cascade.model import Model, load_model
from resight.appearance.cohort import TYPICAL_SIZE, score_weight
from resight.appearance.keypoints.description import Descriptor, Sift
from resight.appearance.keypoints.evidence import LinkDescriptors
from resight.appearance.scorer import LinkScorer
from resight.common.progress import silent
from resight.datasets.labelled import LabelledVehicle, load_vehicles
from resight.evaluation.accuracy import classes_of, score_vehicles
from resight.evaluation.decisions import decide_traffic
from resight.evaluation.metrics import rank
from resight.imaging.augmentation import misframe, other_camera
from resight.learning.keypoints.calibration import LOST_SHARE, calibrate, run_trials
from resight.learning.keypoints.family import Method
from resight.learning.keypoints.fitting import Recipe, fit_descriptor
from resight.learning.keypoints.train import halve
from resight.learning.supervised.train import train

FOLDS = 2
TURN_DEG = 20
CHOSEN = Recipe()
VARIANTS = {
    "no supervision": CHOSEN._replace(method=CHOSEN.method._replace(supervision=0)),
    "no kernel": CHOSEN._replace(method=CHOSEN.method._replace(kernel_width=0)),
    "PCA": CHOSEN._replace(method=Method(independent=False)),
    "gradient patches": CHOSEN._replace(kind="gradient", sampling=CHOSEN.sampling._replace(span=5)),
    "upright patches": CHOSEN._replace(sampling=CHOSEN.sampling._replace(upright=True)),
}
OTHER_LOST_SHARES = (0.02, 0.1)


class Run(NamedTuple):
    training: Sequence[LabelledVehicle]
    model: Model
    conditions: dict[str, list[LabelledVehicle]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="the training vehicles")
    parser.add_argument("--from", dest="from_camera", required=True)
    parser.add_argument("--to", dest="to_camera", required=True)
    parser.add_argument("--test", nargs="+", metavar=("MANIFEST", "CAMERA"), help="with the default model")
    parser.add_argument("--variants", action="store_true", help="also try the settings that were not chosen")
    arguments, results = parser.parse_args(), defaultdict(list)
    cv2.setNumThreads(1)
    vehicles = load_vehicles(arguments.manifest, arguments.from_camera, arguments.to_camera)
    runs = [test_run(vehicles, arguments.from_camera, *arguments.test)] if arguments.test else folds(vehicles)
    for training, model, conditions in runs:
        links = {"cascade alone": None, **dict(contenders(training, model, arguments.variants))}
        for condition, held in conditions.items():
            scores = score_vehicles(held, LinkScorer(model), silent)
            for name, link in links.items():
                results[condition, name].append(measure(held, scores, model, link))
    print("| Later crops | Evidence | EER | Rank-1 | Precision | Recall | Undecided | ms a report |")
    for (condition, name), rows in results.items():
        *shares, time_ms = np.mean(rows, axis=0)
        print(
            "|", " | ".join([condition, name, *(f"{share:.1%}" for share in shares), f"{time_ms:.1f}"]), "|"
        )


def folds(vehicles: Sequence[LabelledVehicle]) -> Iterator[Run]:
    random = np.random.default_rng(1)
    order = [vehicles[index] for index in random.permutation(len(vehicles))]
    for fold in range(FOLDS):
        training, held = [one for place, one in enumerate(order) if place % FOLDS != fold], order[fold::FOLDS]
        changed = [one._replace(later=[other_camera(one.later[0], random, 1)]) for one in held]
        conditions = {"as recorded": held, "changed": changed, "turned and misframed": knocked(held)}
        yield Run(training, train(training, any_camera=True), conditions)


def test_run(training: Sequence[LabelledVehicle], from_camera: str, manifest: str, *cameras: str) -> Run:
    conditions = {}
    for camera in cameras:
        conditions[camera] = load_vehicles(Path(manifest), from_camera, camera)
        conditions[f"{camera}, turned and misframed"] = knocked(conditions[camera])
    return Run(training, load_model(), conditions)


def knocked(vehicles: Sequence[LabelledVehicle]) -> list[LabelledVehicle]:
    random = np.random.default_rng(2)
    return [
        one._replace(later=[misframe(one.later[0], random, random.choice([-TURN_DEG, TURN_DEG]))])
        for one in vehicles
    ]


def contenders(
    training: Sequence[LabelledVehicle], model: Model, variants: bool
) -> Iterator[tuple[str, LinkDescriptors]]:
    fitting, held_out = halve(training)
    descriptors: dict[str, Descriptor] = {
        "SKICA": fit_descriptor(fitting, CHOSEN),
        "SIFT": Sift(CHOSEN.sampling._replace(span=6)),
    }
    if variants:
        descriptors["SIFT, wider"] = Sift(CHOSEN.sampling)
        descriptors |= {name: fit_descriptor(fitting, recipe) for name, recipe in VARIANTS.items()}
    for name, descriptor in descriptors.items():
        trials = run_trials(held_out, descriptor, model)
        yield name, LinkDescriptors(name, descriptor, calibrate(trials, model, LOST_SHARE))
        for share in OTHER_LOST_SHARES if variants and name == "SKICA" else ():
            yield f"losing {share:.1%}", LinkDescriptors(name, descriptor, calibrate(trials, model, share))


def measure(
    vehicles: Sequence[LabelledVehicle], scores: Scores, model: Model, link: LinkDescriptors | None
) -> list[float]:
    added, undecided = np.zeros_like(scores.raw), np.zeros(scores.raw.shape, bool)
    if link:
        earlier = [link.describe(vehicle.earlier[0]) for vehicle in vehicles]
        later = [link.describe(vehicle.later[0]) for vehicle in vehicles]
        undecided = np.vectorize(link.is_undecided)(scores.raw)
        for row, column in np.argwhere(undecided):
            if evidence := link.weigh(earlier[row], later[column], scores.raw[row, column]):
                added[row, column] = evidence.contribution
    scores = scores._replace(raw=scores.raw + added, score=scores.score + score_weight(model) * added)
    ranking = rank([scores.score[np.ix_(own, own)] for own in classes_of(vehicles).values()])
    traffic = decide_traffic(scores, LinkScorer(model))
    shares = [ranking.eer, ranking.rank1, traffic.precision or 0, traffic.recall, float(undecided.mean())]
    return [*shares, report_time_ms(vehicles, model, link)]


def report_time_ms(vehicles: Sequence[LabelledVehicle], model: Model, link: LinkDescriptors | None) -> float:
    """The median for a report that is encoded and described once, and compared with a typical window."""
    identifiers = [build_identifier(Encoding(vehicle.earlier[0]), model) for vehicle in vehicles]
    descriptions = [link.describe(vehicle.earlier[0]) for vehicle in vehicles] if link else []
    times_s = []
    for index, vehicle in enumerate(vehicles):
        start = time.perf_counter()
        encoding = Encoding(vehicle.later[0])
        build_identifier(encoding, model)  # for the next link
        description = link.describe(vehicle.later[0]) if link else None
        for candidate in range(index, index - min(TYPICAL_SIZE, len(vehicles)), -1):
            score = compare(identifiers[candidate], encoding, model).score
            if link and description and link.is_undecided(score):
                link.weigh(descriptions[candidate], description, score)
        times_s.append(time.perf_counter() - start)
    return 1000 * float(np.median(times_s))


if __name__ == "__main__":
    main()

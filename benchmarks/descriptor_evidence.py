"""Measure accuracy and time with and without keypoint descriptors, cross-validated or on a test manifest."""

import argparse
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from folds import split_into_folds

from resight.appearance.cascade.model import Model, load_model
from resight.appearance.cohort import TYPICAL_SIZE
from resight.appearance.gallery import LoadedReport, report_of_crops, report_of_images
from resight.appearance.keypoints.cue import KeypointCue
from resight.appearance.keypoints.description import SIFT_SPAN, Descriptor, Sift
from resight.appearance.keypoints.evidence import LinkDescriptors
from resight.appearance.scorer import LinkScorer
from resight.common.arrays import Floats, Image
from resight.common.progress import silent
from resight.common.reports import Report
from resight.datasets.labelled import LabelledVehicle, load_vehicles
from resight.evaluation.accuracy import classes_of, score_vehicles
from resight.evaluation.decisions import decide_traffic
from resight.evaluation.metrics import rank
from resight.imaging.augmentation import change_camera_keeping_shape, misframe
from resight.learning.keypoints.calibration import calibrate, run_trials
from resight.learning.keypoints.family import METHODS
from resight.learning.keypoints.fitting import Recipe, fit_descriptor
from resight.learning.keypoints.train import split_for_calibration
from resight.learning.supervised.train import train

TURN_DEG = 20
DEFAULT = Recipe()
OTHER_RECIPES = {
    "no supervision": DEFAULT._replace(method=DEFAULT.method._replace(supervision=0)),
    "no kernel": DEFAULT._replace(method=DEFAULT.method._replace(kernel_width=0)),
    "PCA": DEFAULT._replace(method=METHODS["pca"]),
    "gradient patches": DEFAULT._replace(kind="gradient", sampling=DEFAULT.sampling._replace(span=5)),
    "upright patches": DEFAULT._replace(sampling=DEFAULT.sampling._replace(upright=True)),
}
OTHER_SKIPPED_SAME_SHARES = (0.02, 0.1)


class Experiment(NamedTuple):
    """A cascade model, the vehicles to train descriptors on, and the vehicles to measure them on."""

    model: Model
    training: Sequence[LabelledVehicle]
    held_out_by_condition: dict[str, list[LabelledVehicle]]


class Figures(NamedTuple):
    """The figures in one row of the printed table."""

    eer: float
    rank1: float
    precision: float
    recall: float
    undecided_share: float
    report_time_ms: float


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="the training vehicles")
    parser.add_argument("--from", dest="from_camera", required=True)
    parser.add_argument("--to", dest="to_camera", required=True)
    parser.add_argument("--test", nargs="+", metavar=("MANIFEST", "CAMERA"), help="with the default model")
    parser.add_argument("--variants", action="store_true", help="also try the settings that were not chosen")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)

    vehicles = load_vehicles(arguments.manifest, arguments.from_camera, arguments.to_camera)
    experiments: Iterable[Experiment]
    if arguments.test:
        test_manifest, *to_cameras = arguments.test
        experiments = [test_set_experiment(vehicles, Path(test_manifest), arguments.from_camera, to_cameras)]
    else:
        experiments = cross_validation_experiments(vehicles)

    figures_by_row = defaultdict(list)
    for experiment in experiments:
        for condition, evidence, figures in run_experiment(experiment, arguments.variants):
            figures_by_row[condition, evidence].append(figures)
    print_table(figures_by_row)


def cross_validation_experiments(vehicles: Sequence[LabelledVehicle]) -> Iterator[Experiment]:
    """Yield an experiment for each fold, with a cascade that is trained on that fold alone."""
    folds, random = split_into_folds(vehicles)
    for fold in folds:
        changed = [
            vehicle._replace(later=[change_camera_keeping_shape(vehicle.later[0], random, strength=1)])
            for vehicle in fold.held_out
        ]
        conditions = {
            "as recorded": fold.held_out,
            "changed": changed,
            "turned and misframed": turned_and_misframed(fold.held_out),
        }
        yield Experiment(train(fold.training, any_camera=True), fold.training, conditions)


def test_set_experiment(
    training: Sequence[LabelledVehicle], manifest: Path, from_camera: str, to_cameras: Sequence[str]
) -> Experiment:
    """Return the experiment that measures the default model on a manifest of test vehicles."""
    conditions = {}
    for camera in to_cameras:
        vehicles = load_vehicles(manifest, from_camera, camera)
        conditions[camera] = vehicles
        conditions[f"{camera}, turned and misframed"] = turned_and_misframed(vehicles)
    return Experiment(load_model(), training, conditions)


def turned_and_misframed(vehicles: Sequence[LabelledVehicle]) -> list[LabelledVehicle]:
    random = np.random.default_rng(2)
    changed = []
    for vehicle in vehicles:
        turn_deg = random.choice([-TURN_DEG, TURN_DEG])
        changed.append(vehicle._replace(later=[misframe(vehicle.later[0], random, turn_deg)]))
    return changed


def run_experiment(experiment: Experiment, with_variants: bool) -> Iterator[tuple[str, str, Figures]]:
    """Yield the name of each condition and kind of evidence, with its figures."""
    model = experiment.model
    cascade = LinkScorer(model)
    candidates = list(train_candidates(experiment.training, model, with_variants))
    for condition, vehicles in experiment.held_out_by_condition.items():
        yield condition, "no descriptors", measure(vehicles, cascade, undecided_share=0)
        cascade_scores = score_vehicles(vehicles, cascade, silent).cascade
        for descriptors in candidates:
            scorer = LinkScorer(model, [KeypointCue(descriptors)])
            undecided_share = share_undecided(cascade_scores, descriptors)
            yield condition, descriptors.id, measure(vehicles, scorer, undecided_share)


def train_candidates(
    training: Sequence[LabelledVehicle], model: Model, with_variants: bool
) -> Iterator[LinkDescriptors]:
    """Yield the calibrated descriptors to compare. Each has its name in the table as its id."""
    fitting, held_out = split_for_calibration(training)
    descriptors: dict[str, Descriptor] = {
        "SKICA": fit_descriptor(fitting, DEFAULT),
        "SIFT": Sift(DEFAULT.sampling._replace(span=SIFT_SPAN)),
    }
    if with_variants:
        descriptors["SIFT, wider"] = Sift(DEFAULT.sampling)
        for name, recipe in OTHER_RECIPES.items():
            descriptors[name] = fit_descriptor(fitting, recipe)

    for name, descriptor in descriptors.items():
        trials = run_trials(held_out, descriptor, model)
        yield LinkDescriptors(name, descriptor, calibrate(trials, model))
        if with_variants and name == "SKICA":
            for share in OTHER_SKIPPED_SAME_SHARES:
                yield LinkDescriptors(f"losing {share:.1%}", descriptor, calibrate(trials, model, share))


def share_undecided(cascade_scores: Floats, descriptors: LinkDescriptors) -> float:
    return float(np.mean([descriptors.is_undecided(float(score)) for score in cascade_scores.flat]))


def measure(vehicles: Sequence[LabelledVehicle], scorer: LinkScorer, undecided_share: float) -> Figures:
    scores = score_vehicles(vehicles, scorer, silent)
    ranking = rank([scores.score[np.ix_(members, members)] for members in classes_of(vehicles).values()])
    decisions = decide_traffic(scores)
    return Figures(
        eer=ranking.eer,
        rank1=ranking.rank1,
        precision=decisions.precision or 0,
        recall=decisions.recall,
        undecided_share=undecided_share,
        report_time_ms=median_report_time_ms(vehicles, scores.scorer),
    )


def median_report_time_ms(vehicles: Sequence[LabelledVehicle], scorer: LinkScorer) -> float:
    """Return the median time to build a report's templates and score it against a typical window.

    The window moves on by one earlier report each time, as it does on a live link. The time therefore
    includes describing the earlier crops that the keypoint cue has not needed before.
    """
    gallery = [LoadedReport(unseen_report(vehicle.earlier[0])) for vehicle in vehicles]
    for item in gallery:
        for builder in scorer.template_builders:
            item.templates(builder)  # the service has stored these by the time that the later report arrives

    window_size = min(TYPICAL_SIZE, len(vehicles))
    times_s = []
    for index, vehicle in enumerate(vehicles):
        report = unseen_report(vehicle.later[0])
        window = [gallery[index - offset] for offset in range(window_size)]
        start_s = time.perf_counter()
        for builder in scorer.template_builders:
            builder.templates(report)  # for the next link
        scorer.score(report, window)
        times_s.append(time.perf_counter() - start_s)
    return 1000 * float(np.median(times_s))


def unseen_report(crop: Image) -> Report:
    """Return a report of the crop with bytes that no other has, because the cues cache their work by crop.

    The decoder ignores what follows the picture, so the pixels stay the same.
    """
    (encoded,) = report_of_images(crop).crops
    return report_of_crops(encoded + uuid.uuid4().bytes)


def print_table(figures_by_row: dict[tuple[str, str], list[Figures]]) -> None:
    """Print a row for each condition and kind of evidence, with its mean figures over the experiments."""
    print("| Later crops | Evidence | EER | Rank-1 | Precision | Recall | Undecided | ms a report |")
    for (condition, evidence), figures in figures_by_row.items():
        mean = Figures._make(np.mean(figures, axis=0))
        shares = [mean.eer, mean.rank1, mean.precision, mean.recall, mean.undecided_share]
        cells = [condition, evidence, *(f"{share:.1%}" for share in shares), f"{mean.report_time_ms:.1f}"]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

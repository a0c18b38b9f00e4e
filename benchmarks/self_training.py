"""Measure how near self-training comes to training with labels, under strong changes of camera.

The changes are synthetic, except for `--change real`. That takes a manifest of two different cameras as it
is, trains on half of its identities, and measures on the other half.
"""

import argparse
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from resight.appearance.cascade.model import Model, load_model
from resight.appearance.scorer import LinkScorer
from resight.common.arrays import Image
from resight.common.reports import Report
from resight.datasets.labelled import LabelledVehicle, load_vehicles
from resight.datasets.manifest import read_manifest
from resight.evaluation.accuracy import classes_of
from resight.evaluation.decisions import WINDOW_S, decide_traffic, draw_travel_times_s
from resight.evaluation.metrics import rank
from resight.imaging.augmentation import change_camera_keeping_shape
from resight.imaging.crops import decode_crop, encode_crop
from resight.learning.self_training.train import TrainingData, self_train
from resight.learning.supervised.train import train
from resight.links.all_pairs import score_pairs

REPORTS_PER_S = 0.25  # at each camera, which puts 15 in a window
TURNING_SHARE = 0.2  # of all vehicles pass only the first camera, and as many only the second
ROUND_GAP_S = 600
START_US = 1_767_600_000_000_000
NOISE_LEVELS = 3.0  # the standard deviation of the sensor's noise
UNEVEN_STRENGTH = 2.0  # twice a typical change of camera

Change = Callable[[Image], Image]


def rolled(crop: Image) -> Image:
    """Show a crop as a camera would that leans by 32 degrees, under sodium lamps."""
    height, width = crop.shape[:2]
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), 32, 0.95)
    turned = cv2.warpAffine(crop, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
    return _recoloured(turned, [(0.25, 0.15, 0), (0.1, 0.5, 0.25), (0, 0.45, 0.7)], 1.5)


def oblique(crop: Image) -> Image:
    """Show a crop from high on one side, washed out, with its hues turned."""
    size = np.array(crop.shape[1::-1], np.float32)
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
    moved = np.array([(-0.3, -0.1), (0.55, 0.2), (1.2, 0.85), (0.35, 1.15)], np.float32)
    warp = cv2.getPerspectiveTransform(corners * size, moved * size)
    seen = cv2.warpPerspective(crop, warp, crop.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    return _recoloured(seen, [(0.3, 0, 0.8), (0.75, 0.3, 0), (0, 0.7, 0.25)], 0.55)


def opposite(crop: Image) -> Image:
    """Show a crop from across the road, so mirrored and slanting, through a bulging lens, dim and blue."""
    height, width = crop.shape[:2]
    x, y = np.meshgrid(np.linspace(0.5, -0.5, width), np.linspace(-0.5, 0.5, height))
    bulge = 0.8 + 1.2 * (x**2 + y**2)
    columns = (0.5 + bulge * (x + 0.25 * y)) * width
    rows = (0.5 + bulge * (y - 0.35 * x)) * height
    seen = cv2.remap(
        crop,
        columns.astype(np.float32),
        rows.astype(np.float32),
        cv2.INTER_LINEAR,
        None,
        cv2.BORDER_REPLICATE,
    )
    return _recoloured(seen, [(0.5, 0.25, 0.15), (0.2, 0.3, 0.15), (0.15, 0.15, 0.2)], 1.3)


def uneven(crop: Image) -> Image:
    """Show a crop mirrored, and in a view and light of its own, so that no one warp undoes the change."""
    random = np.random.default_rng(zlib.crc32(crop.tobytes()))
    return change_camera_keeping_shape(cv2.flip(crop, 1), random, UNEVEN_STRENGTH)


CHANGES: dict[str, Change] = {"rolled": rolled, "oblique": oblique, "opposite": opposite, "uneven": uneven}


def _recoloured(crop: Image, matrix: ArrayLike, gamma: float) -> Image:
    values: Image = 255 * np.clip(crop / 255 @ np.transpose(matrix), 0, 1) ** gamma
    return values.astype(np.uint8)


def under_change(vehicles: Sequence[LabelledVehicle], change: Change) -> list[LabelledVehicle]:
    """Change each vehicle's later crop, add a sensor's noise, and pass it through JPEG compression."""
    random = np.random.default_rng(0)

    def seen(crop: Image) -> Image:
        noisy = change(crop) + random.normal(0, NOISE_LEVELS, crop.shape)
        return decode_crop(encode_crop(noisy.clip(0, 255).astype(np.uint8)))

    return [vehicle._replace(later=[seen(vehicle.later[0])]) for vehicle in vehicles]


def unrelated(vehicles: Sequence[LabelledVehicle]) -> list[LabelledVehicle]:
    """Show half of the vehicles to the first camera only, and the other half to the second only."""
    halves = zip(vehicles[::2], vehicles[1::2], strict=False)
    return [first._replace(later=second.later) for first, second in halves]


def load_every_crop(path: Path, from_camera: str, to_camera: str) -> list[LabelledVehicle]:
    """Load the identities that both cameras saw, each with all its crops."""
    manifest = read_manifest(path, labelled=True)
    earlier: dict[str, list[Image]] = defaultdict(list)
    later: dict[str, list[Image]] = defaultdict(list)
    for camera, crops in ((from_camera, earlier), (to_camera, later)):
        for row in manifest.seen_by(camera):
            crops[row.vehicle].append(manifest.load(row))
    return [LabelledVehicle(earlier[name], later[name]) for name in sorted(earlier.keys() & later.keys())]


def _in_round(vehicle: LabelledVehicle, round_number: int) -> LabelledVehicle:
    """Keep only the crop that each camera takes in a round."""
    earlier = vehicle.earlier[round_number % len(vehicle.earlier)]
    later = vehicle.later[round_number % len(vehicle.later)]
    return vehicle._replace(earlier=[earlier], later=[later])


def make_traffic(
    vehicles: Sequence[LabelledVehicle],
    cameras: tuple[str, str] = ("from", "to"),
    rounds: int = 1,
    seed: int = 0,
    start_us: int = START_US,
) -> tuple[list[Report], list[Report]]:
    """Return each camera's reports, in time order.

    An id is CAMERA-ROUND-VEHICLE. Every round sends each vehicle again, with its next crop if it has several.
    """
    random = np.random.default_rng(seed)
    from_camera, to_camera = cameras
    duration_s = len(vehicles) * (1 - TURNING_SHARE) / REPORTS_PER_S

    def report(camera: str, name: str, time_s: float, crop: Image) -> Report:
        time_us = start_us + round(time_s * 1e6)
        return Report(id=f"{camera}-{name}", camera=camera, time_us=time_us, crops=(encode_crop(crop),))

    earlier = []
    later = []
    for round_number in range(rounds):
        round_start_s = round_number * (duration_s + ROUND_GAP_S)
        departures_s = round_start_s + random.uniform(0, duration_s, len(vehicles))
        arrivals_s = departures_s + draw_travel_times_s(random, len(vehicles))
        routes = random.random(len(vehicles))
        for index, vehicle in enumerate(vehicles):
            name = f"{round_number}-{index}"
            seen = _in_round(vehicle, round_number)
            if routes[index] >= TURNING_SHARE:
                earlier.append(report(from_camera, name, departures_s[index], seen.earlier[0]))
            if routes[index] < 1 - TURNING_SHARE:
                later.append(report(to_camera, name, arrivals_s[index], seen.later[0]))
    earlier.sort(key=attrgetter("time_us"))
    later.sort(key=attrgetter("time_us"))
    return earlier, later


class Figures(NamedTuple):
    """A model's accuracy: in ranking vehicles of one class, and in deciding simulated traffic."""

    eer: float
    rank1: float
    precision: float
    recall: float


def figures(vehicles: Sequence[LabelledVehicle], model: Model) -> Figures:
    """Return the mean figures of one round for each of the vehicles' later crops."""
    rounds = max(len(vehicle.later) for vehicle in vehicles)
    by_round = [
        _figures_of_round([_in_round(vehicle, round_number) for vehicle in vehicles], model)
        for round_number in range(rounds)
    ]
    return Figures._make(np.mean(by_round, axis=0).tolist())


def _figures_of_round(vehicles: Sequence[LabelledVehicle], model: Model) -> Figures:
    scorer = LinkScorer(model)
    earlier_crops = [vehicle.earlier[0] for vehicle in vehicles]
    later_crops = [vehicle.later[0] for vehicle in vehicles]
    scores = score_pairs(earlier_crops, later_crops, scorer)
    ranking = rank([scores.score[np.ix_(indices, indices)] for indices in classes_of(vehicles).values()])
    decided = decide_traffic(scores)
    return Figures(
        eer=ranking.eer, rank1=ranking.rank1, precision=decided.precision or 0, recall=decided.recall
    )


def _gap_closed(default: float, self_trained: float, labelled: float) -> str:
    """Say how much of the way from the default model's figure to the labelled model's was covered."""
    if labelled == default:
        return "no gap"
    return f"{(self_trained - default) / (labelled - default):z.0%}"


def _print_row(label: str, row: Figures) -> None:
    print(
        f"  {label:12} EER {row.eer:5.1%}, rank-1 {row.rank1:6.1%}, "
        f"decisions' precision {row.precision:6.1%}, recall {row.recall:5.1%}"
    )


def _print_figures(default: Figures, self_trained: Figures, labelled: Figures) -> None:
    _print_row("default", default)
    _print_row("self-trained", self_trained)
    _print_row("labelled", labelled)
    eer = _gap_closed(default.eer, self_trained.eer, labelled.eer)
    rank1 = _gap_closed(default.rank1, self_trained.rank1, labelled.rank1)
    print(f"  gap closed: {eer} in EER, {rank1} in rank-1", flush=True)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="the manifest that becomes the link's traffic")
    parser.add_argument("test", type=Path, nargs="?", help="the manifest that the models are judged on")
    parser.add_argument("--from", dest="from_camera", required=True)
    parser.add_argument("--to", dest="to_camera", required=True)
    parser.add_argument(
        "--change", choices=[*CHANGES, "none", "real"], action="append", help="by default the synthetic ones"
    )
    parser.add_argument("--unrelated", action="store_true", help="let the cameras share no traffic")
    parser.add_argument("--window", type=float, nargs=2, default=WINDOW_S, metavar="SECONDS")
    parser.add_argument("--rounds", type=int, default=1, help="times that each vehicle is sent")
    parser.add_argument("--seed", type=int, default=0, help="of the traffic, and of the split of identities")
    arguments = parser.parse_args()
    if arguments.test is None and arguments.change != ["real"]:
        parser.error("a synthetic change needs a test manifest")
    return arguments


def _load(name: str, arguments: argparse.Namespace) -> tuple[list[LabelledVehicle], list[LabelledVehicle]]:
    """Return the vehicles to train on and those to measure on, under the change with this name."""
    cameras = (arguments.from_camera, arguments.to_camera)
    if name == "real":
        vehicles = load_every_crop(arguments.train, *cameras)
        order = np.random.default_rng(arguments.seed).permutation(len(vehicles))
        shuffled = [vehicles[index] for index in order]
        return shuffled[::2], shuffled[1::2]
    change = CHANGES.get(name, np.copy)
    training = under_change(load_vehicles(arguments.train, *cameras), change)
    testing = under_change(load_vehicles(arguments.test, *cameras), change)
    return training, testing


def main() -> None:
    arguments = _parse_arguments()
    default = load_model()
    for name in arguments.change or CHANGES:
        training, testing = _load(name, arguments)
        sent = unrelated(training) if arguments.unrelated else training
        earlier, later = make_traffic(sent, rounds=arguments.rounds, seed=arguments.seed)

        start_s = time.process_time()
        result = self_train(TrainingData(earlier, later, tuple(arguments.window)), LinkScorer(default))
        elapsed_s = time.process_time() - start_s
        print(f"{name}: {result.same_pairs} same pairs, {elapsed_s:.0f} s. {result.reason}")
        _print_figures(
            default=figures(testing, default),
            self_trained=figures(testing, result.model or default),
            labelled=figures(testing, train(training)),
        )
        if result.refused:
            _print_row("refused", figures(testing, result.refused))


if __name__ == "__main__":
    main()

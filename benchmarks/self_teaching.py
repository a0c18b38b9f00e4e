"""How near a link that teaches itself comes to one trained with labels, under strong changes of camera."""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from resight.appearance.all_pairs import score_pairs
from resight.appearance.cascade.model import Model, load_model
from resight.appearance.scorer import LinkScorer
from resight.common.arrays import Image
from resight.common.reports import Report
from resight.datasets.labelled import LabelledVehicle, load_vehicles
from resight.evaluation.accuracy import classes_of
from resight.evaluation.decisions import WINDOW_S, decide_traffic, draw_travel_times_s
from resight.evaluation.metrics import rank
from resight.imaging.crops import decode_crop, encode_crop
from resight.learning.self_training.train import TrainingData, self_train
from resight.learning.supervised.train import train

REPORTS_PER_S = 0.25  # at each camera, which puts 15 in a window
TURNING_SHARE = 0.2  # of all vehicles, that only the first camera sees; as many only the second
ROUND_GAP_S = 600
START_US = 1_767_600_000_000_000
NOISE = 3.0

Change = Callable[[Image], Image]


def rolled(crop: Image) -> Image:
    """A camera that leans by 32 degrees, under sodium lamps."""
    height, width = crop.shape[:2]
    warp = cv2.getRotationMatrix2D((width / 2, height / 2), 32, 0.95)
    turned = cv2.warpAffine(crop, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
    return _recoloured(turned, [(0.25, 0.15, 0), (0.1, 0.5, 0.25), (0, 0.45, 0.7)], 1.5)


def oblique(crop: Image) -> Image:
    """A view from high on one side, washed out, with its hues turned."""
    size = np.array(crop.shape[1::-1], np.float32)
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
    moved = np.array([(-0.3, -0.1), (0.55, 0.2), (1.2, 0.85), (0.35, 1.15)], np.float32)
    warp = cv2.getPerspectiveTransform(corners * size, moved * size)
    seen = cv2.warpPerspective(crop, warp, crop.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    return _recoloured(seen, [(0.3, 0, 0.8), (0.75, 0.3, 0), (0, 0.7, 0.25)], 0.55)


def opposite(crop: Image) -> Image:
    """From across the road, so mirrored and slanting, through a bulging lens, dim and blue."""
    height, width = crop.shape[:2]
    x, y = np.meshgrid(np.linspace(0.5, -0.5, width), np.linspace(-0.5, 0.5, height))
    bulge = 0.8 + 1.2 * (x**2 + y**2)
    columns, rows = (0.5 + bulge * (x + 0.25 * y)) * width, (0.5 + bulge * (y - 0.35 * x)) * height
    seen = cv2.remap(
        crop,
        columns.astype(np.float32),
        rows.astype(np.float32),
        cv2.INTER_LINEAR,
        None,
        cv2.BORDER_REPLICATE,
    )
    return _recoloured(seen, [(0.5, 0.25, 0.15), (0.2, 0.3, 0.15), (0.15, 0.15, 0.2)], 1.3)


CHANGES: dict[str, Change] = {"rolled": rolled, "oblique": oblique, "opposite": opposite}


def _recoloured(crop: Image, matrix: ArrayLike, gamma: float) -> Image:
    values: Image = 255 * np.clip(crop / 255 @ np.transpose(matrix), 0, 1) ** gamma
    return values.astype(np.uint8)


def under_change(vehicles: Sequence[LabelledVehicle], change: Change) -> list[LabelledVehicle]:
    """With the later crop changed, given a sensor's noise and stored as a JPEG."""
    random = np.random.default_rng(0)

    def seen(crop: Image) -> Image:
        noisy = change(crop) + random.normal(0, NOISE, crop.shape)
        return decode_crop(encode_crop(noisy.clip(0, 255).astype(np.uint8)))

    return [vehicle._replace(later=[seen(vehicle.later[0])]) for vehicle in vehicles]


def unrelated(vehicles: Sequence[LabelledVehicle]) -> list[LabelledVehicle]:
    """Half of the vehicles at the first camera, and the other half at the second."""
    return [
        one._replace(later=other.later) for one, other in zip(vehicles[::2], vehicles[1::2], strict=False)
    ]


def make_traffic(
    vehicles: Sequence[LabelledVehicle],
    cameras: tuple[str, str] = ("from", "to"),
    rounds: int = 1,
    seed: int = 0,
    start_us: int = START_US,
) -> tuple[list[Report], list[Report]]:
    """Each camera's reports, in time order. An id is CAMERA-ROUND-VEHICLE; rounds resend the same crops."""
    random, reports = np.random.default_rng(seed), (list[Report](), list[Report]())
    duration_s = len(vehicles) * (1 - TURNING_SHARE) / REPORTS_PER_S
    for turn in range(rounds):
        departures = turn * (duration_s + ROUND_GAP_S) + random.uniform(0, duration_s, len(vehicles))
        times_s = departures, departures + draw_travel_times_s(random, len(vehicles))
        routes = random.random(len(vehicles))
        for end, seen in enumerate((routes >= TURNING_SHARE, routes < 1 - TURNING_SHARE)):
            for index in np.flatnonzero(seen).tolist():
                crop = (vehicles[index].later if end else vehicles[index].earlier)[0]
                time_us = start_us + round(times_s[end][index] * 1e6)
                name = f"{cameras[end]}-{turn}-{index}"
                reports[end].append(Report(name, cameras[end], time_us, (encode_crop(crop),)))
    earlier, later = (sorted(own, key=lambda report: report.time_us) for own in reports)
    return earlier, later


class Figures(NamedTuple):
    eer: float
    rank1: float
    precision: float
    recall: float


def figures(vehicles: Sequence[LabelledVehicle], model: Model) -> Figures:
    scores = score_pairs(
        [one.earlier[0] for one in vehicles], [one.later[0] for one in vehicles], LinkScorer(model)
    )
    ranking = rank([scores.score[np.ix_(own, own)] for own in classes_of(vehicles).values()])
    traffic = decide_traffic(scores, LinkScorer(model))
    return Figures(ranking.eer, ranking.rank1, traffic.precision or 0, traffic.recall)


def _gap_closed(default: float, taught: float, labelled: float) -> str:
    return f"{(taught - default) / (labelled - default):z.0%}" if labelled != default else "no gap"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="the manifest that becomes the link's traffic")
    parser.add_argument("test", type=Path, help="the manifest that the models are judged on")
    parser.add_argument("--from", dest="from_camera", required=True)
    parser.add_argument("--to", dest="to_camera", required=True)
    parser.add_argument("--change", choices=[*CHANGES, "none"], action="append", help="by default the three")
    parser.add_argument("--unrelated", action="store_true", help="let the cameras share no traffic")
    parser.add_argument("--window", type=float, nargs=2, default=WINDOW_S, metavar="SECONDS")
    parser.add_argument("--rounds", type=int, default=1, help="times that each vehicle is sent")
    parser.add_argument("--seed", type=int, default=0, help="of the traffic")
    arguments, default = parser.parse_args(), load_model()
    loaded = [
        load_vehicles(path, arguments.from_camera, arguments.to_camera)
        for path in (arguments.train, arguments.test)
    ]
    for name in arguments.change or CHANGES:
        training, testing = (under_change(vehicles, CHANGES.get(name, np.copy)) for vehicles in loaded)
        sent = unrelated(training) if arguments.unrelated else training
        reports = make_traffic(sent, rounds=arguments.rounds, seed=arguments.seed)
        start = time.process_time()
        lesson = self_train(TrainingData(*reports, tuple(arguments.window)), LinkScorer(default))
        print(f"{name}: {lesson.same_pairs} same pairs, {time.process_time() - start:.0f} s. {lesson.reason}")
        models = {"default": default, "self-taught": lesson.model or default, "labelled": train(training)}
        rows = {label: figures(testing, model) for label, model in models.items()}
        for label, row in rows.items():
            print(
                f"  {label:12} EER {row.eer:5.1%}, rank-1 {row.rank1:6.1%}, "
                f"decisions' precision {row.precision:6.1%}, recall {row.recall:5.1%}"
            )
        eer, rank1, *_ = (_gap_closed(*column) for column in zip(*rows.values(), strict=True))
        print(f"  gap closed: {eer} in EER, {rank1} in rank-1", flush=True)


if __name__ == "__main__":
    main()

"""Time the library against cv2.matchTemplate and ResNet-18: one thread, CPU time, interleaved rounds."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from resight.appearance.cascade.correlation import best_match
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.identifier import build_identifier
from resight.appearance.cascade.model import Model
from resight.appearance.cue import PairScore
from resight.appearance.gallery import LoadedReport, report_of_crops, report_of_images
from resight.appearance.scorer import LinkScorer
from resight.common.arrays import Floats, Image, Integers
from resight.datasets.labelled import LabelledVehicle
from resight.imaging.crops import encode_crop

PATCH, OFFSETS = 25, 20  # the paper's search
CANDIDATES, SEARCHES_PER_PAIR = 15, 4.3
SEARCH_CASES, SEARCH_ROUNDS = 50, 60
REPORTS, EMBEDDINGS, REPORT_ROUNDS = 50, 5, 30  # in a round, and rounds


class Timing(NamedTuple):
    """Medians over the rounds, for one search or one report."""

    ours_s: float
    peer_s: float
    peer: str

    @property
    def ratio(self) -> float:
        return self.peer_s / self.ours_s


def time_patch_search() -> Timing:
    """Ours includes its normalization and input checks."""
    random, side = np.random.default_rng(0), PATCH + OFFSETS - 1
    fields = random.integers(-127, 128, (SEARCH_CASES, side, side, 2), np.int16)
    patches = random.integers(-127, 128, (SEARCH_CASES, PATCH, PATCH, 2), np.int16)
    ours = [partial(best_match, *case) for case in zip(fields, patches, strict=True)]
    theirs = [
        partial(_opencv_search, *map(_four_channels, case)) for case in zip(fields, patches, strict=True)
    ]
    np.testing.assert_allclose([run() for run in ours], [run() for run in theirs], atol=1e-4)
    return _race(lambda: ours, {"cv2.matchTemplate": theirs}, SEARCH_ROUNDS)


def opencv_reports_per_s(search: Timing) -> float:
    """If a report cost only the paper's searches. `search` is from `time_patch_search`."""
    return 1 / (CANDIDATES * SEARCHES_PER_PAIR * search.peer_s)


def time_report(vehicles: Sequence[LabelledVehicle], scorer: LinkScorer) -> Timing:
    """From a JPEG to its identifier and its scores, against the network alone on a ready input."""
    from resnet import SHAPE, embedders  # only this needs the benchmark extra

    if len(vehicles) < CANDIDATES:
        raise ValueError(f"{CANDIDATES} vehicles are needed")
    random = np.random.default_rng(0)
    stored = [LoadedReport(report_of_images(vehicle.earlier[0])) for vehicle in vehicles]
    scorer.score(stored[0].report, stored)  # builds their templates, as the builder would have

    def new_report() -> Callable[[], object]:
        drawn = random.choice(len(vehicles), CANDIDATES, replace=False)
        jpeg = encode_crop(_with_noise(vehicles[drawn[0]].later[0], random))
        return partial(_handle_report, jpeg, [stored[index] for index in drawn], scorer)

    images = random.standard_normal((EMBEDDINGS, *SHAPE), np.float32)
    peers = {
        f"ResNet-18, {runtime}": [partial(embed, image) for image in images]
        for runtime, embed in embedders().items()
    }
    return _race(lambda: [new_report() for _ in range(REPORTS)], peers, REPORT_ROUNDS)


def identifier_bytes(crop: Image, model: Model) -> int:
    return len(build_identifier(Encoding(crop), model).to_bytes())


def _handle_report(jpeg: bytes, candidates: list[LoadedReport], scorer: LinkScorer) -> list[PairScore]:
    report = report_of_crops(jpeg)
    for cue in scorer.cues:
        cue.templates(report)  # for the next link
    return scorer.score(report, candidates)


def _with_noise(crop: Image, random: np.random.Generator) -> Image:
    """So that no two reports have the same bytes."""
    return np.asarray((crop + random.integers(-2, 3, crop.shape)).clip(0, 255), np.uint8)


Jobs = Sequence[Callable[[], object]]


def _race(ours: Callable[[], Jobs], peers: Mapping[str, Jobs], rounds: int) -> Timing:
    """Against the fastest peer. A first round warms everything, and is dropped."""
    cv2.setNumThreads(1)
    times = [[_mean_s(jobs) for jobs in (ours(), *peers.values())] for _ in range(rounds + 1)]
    ours_s, *peers_s = map(statistics.median, zip(*times[1:], strict=True))
    return Timing(ours_s, *min(zip(peers_s, peers, strict=True)))


def _mean_s(jobs: Jobs) -> float:
    start = time.process_time()
    for job in jobs:
        job()
    return (time.process_time() - start) / len(jobs)


def _four_channels(field: Integers) -> Floats:
    across, down = field[..., 0], field[..., 1]
    return np.dstack([across, down, (across + down) / 2**0.5, (across - down) / 2**0.5]).astype(np.float32)


def _opencv_search(field: Floats, patch: Floats) -> tuple[float, int, int]:
    _, best, _, (left, top) = cv2.minMaxLoc(cv2.matchTemplate(field, patch, cv2.TM_CCOEFF_NORMED))
    return best, top, left

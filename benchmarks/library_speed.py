"""Time the library against cv2.matchTemplate and ResNet-18: one thread, CPU time, interleaved rounds."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from resight.appearance.cameras import PROFILE_CROPS
from resight.appearance.cascade.correlation import best_match
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.identifier import build_identifier
from resight.appearance.cascade.model import Model
from resight.appearance.cue import PairScore
from resight.appearance.gallery import LoadedReport, report_of_crops, report_of_images
from resight.appearance.scorer import LinkScorer
from resight.appearance.weights import USUAL_WEIGHTS
from resight.common.arrays import Floats, Image, Integers
from resight.datasets.labelled import LabelledVehicle
from resight.imaging.crops import encode_crop

# The paper's search.
PATCH_SIDE = 25
OFFSETS = 20  # in each direction
CANDIDATES = 15
SEARCHES_PER_PAIR = 4.3

SEARCHES_PER_ROUND = 50
SEARCH_ROUNDS = 60
REPORTS_PER_ROUND = 50
EMBEDDINGS_PER_ROUND = 5
REPORT_ROUNDS = 30

Job = Callable[[], object]


class Timing(NamedTuple):
    """Our time and a peer's for one search or one report, each the median over the rounds."""

    ours_s: float
    peer_s: float
    peer: str

    @property
    def ratio(self) -> float:
        return self.peer_s / self.ours_s


def time_patch_search() -> Timing:
    """Time one patch search against OpenCV's. Our time includes normalization and input checks."""
    random = np.random.default_rng(0)
    field_side = PATCH_SIDE + OFFSETS - 1
    fields = random.integers(-127, 128, (SEARCHES_PER_ROUND, field_side, field_side, 2), np.int16)
    patches = random.integers(-127, 128, (SEARCHES_PER_ROUND, PATCH_SIDE, PATCH_SIDE, 2), np.int16)
    ours = []
    opencv = []
    for field, patch in zip(fields, patches, strict=True):
        ours.append(partial(best_match, field, patch))
        opencv.append(partial(_opencv_search, _four_channels(field), _four_channels(patch)))
    np.testing.assert_allclose([search() for search in ours], [search() for search in opencv], atol=1e-4)
    return _time_against(lambda: ours, "cv2.matchTemplate", opencv, SEARCH_ROUNDS)


def opencv_reports_per_s(search: Timing) -> float:
    """Return OpenCV's rate if a report cost only the paper's searches, from `time_patch_search`'s result."""
    return 1 / (CANDIDATES * SEARCHES_PER_PAIR * search.peer_s)


def time_report(vehicles: Sequence[LabelledVehicle], scorer: LinkScorer) -> Timing:
    """Time a report from its JPEG to its templates and scores, against ResNet-18 on a ready input."""
    from resnet import SHAPE, embedder  # only this needs the export extra

    images = np.random.default_rng(0).standard_normal((EMBEDDINGS_PER_ROUND, *SHAPE), np.float32)
    embed = embedder()
    embeddings = [partial(embed, image) for image in images]
    return _time_against(report_jobs(vehicles, scorer), "ResNet-18", embeddings, REPORT_ROUNDS)


def report_jobs(vehicles: Sequence[LabelledVehicle], scorer: LinkScorer) -> Callable[[], list[Job]]:
    """Return a function that makes one round of new reports, each ready to be handled."""
    if len(vehicles) < CANDIDATES:
        raise ValueError(f"{CANDIDATES} vehicles are needed")
    random = np.random.default_rng(0)
    scorer = _as_on_a_working_link(scorer, vehicles)
    stored = [LoadedReport(report_of_images(vehicle.earlier[0])) for vehicle in vehicles]
    scorer.score(stored[0].report, stored)  # builds their templates, as the builder would have

    def new_report() -> Job:
        drawn = random.choice(len(vehicles), CANDIDATES, replace=False)
        jpeg = encode_crop(_with_noise(vehicles[drawn[0]].later[0], random))
        return partial(_handle_report, jpeg, [stored[index] for index in drawn], scorer)

    return lambda: [new_report() for _ in range(REPORTS_PER_ROUND)]


def identifier_bytes(crop: Image, model: Model) -> int:
    return len(build_identifier(Encoding(crop), model).to_bytes())


def _as_on_a_working_link(scorer: LinkScorer, vehicles: Sequence[LabelledVehicle]) -> LinkScorer:
    """Return the scorer with both cameras measured. Until then the band cues abstain, and cost less."""
    earlier = [encode_crop(vehicle.earlier[0]) for vehicle in vehicles[:PROFILE_CROPS]]
    later = [encode_crop(vehicle.later[0]) for vehicle in vehicles[:PROFILE_CROPS]]
    cameras = scorer.measure_cameras(earlier, later)
    return scorer.with_cameras(cameras).with_weights(USUAL_WEIGHTS)


def _handle_report(jpeg: bytes, candidates: list[LoadedReport], scorer: LinkScorer) -> list[PairScore]:
    report = report_of_crops(jpeg)
    for builder in scorer.template_builders:
        builder.templates(report)  # for the next link
    return scorer.score(report, candidates)


def _with_noise(crop: Image, random: np.random.Generator) -> Image:
    """Add a little noise, so that no two reports have the same bytes."""
    return np.asarray((crop + random.integers(-2, 3, crop.shape)).clip(0, 255), np.uint8)


def _time_against(
    make_our_jobs: Callable[[], Sequence[Job]], peer: str, peer_jobs: Sequence[Job], rounds: int
) -> Timing:
    """Time our jobs and a peer's in turn."""
    cv2.setNumThreads(1)
    our_times_s = []
    peer_times_s = []
    for _ in range(rounds + 1):
        our_times_s.append(_mean_s(make_our_jobs()))
        peer_times_s.append(_mean_s(peer_jobs))
    # The first round only warms everything up.
    return Timing(statistics.median(our_times_s[1:]), statistics.median(peer_times_s[1:]), peer)


def _mean_s(jobs: Sequence[Job]) -> float:
    start = time.process_time()
    for job in jobs:
        job()
    return (time.process_time() - start) / len(jobs)


def _four_channels(field: Integers) -> Floats:
    """Add the two diagonal gradients, which our search derives from the other two."""
    across = field[..., 0]
    down = field[..., 1]
    return np.dstack([across, down, (across + down) / 2**0.5, (across - down) / 2**0.5]).astype(np.float32)


def _opencv_search(field: Floats, patch: Floats) -> tuple[float, int, int]:
    _, best, _, (left, top) = cv2.minMaxLoc(cv2.matchTemplate(field, patch, cv2.TM_CCOEFF_NORMED))
    return best, top, left

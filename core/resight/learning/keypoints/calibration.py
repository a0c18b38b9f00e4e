"""Learning which scores are undecided, and what matched keypoints are then worth."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from resight.appearance.all_pairs import score_pairs
from resight.appearance.cascade.model import Model
from resight.appearance.cohort import TYPICAL_SIZE
from resight.appearance.keypoints.description import Descriptor, describe
from resight.appearance.keypoints.evidence import Calibration
from resight.appearance.keypoints.matching import agreeing_matches
from resight.appearance.scorer import LinkScorer
from resight.common.arrays import Flags, Floats, Image
from resight.common.errors import InputError
from resight.common.progress import Progress, counted, silent
from resight.datasets.labelled import LabelledVehicle
from resight.imaging.augmentation import other_camera, poor_view

LOST_SHARE = 0.005  # of same pairs, that may score too low to be looked at; less costs time
RIVAL_SHARE = 0.1  # of different pairs, that are looked at however well the cascade does
MARGIN = 2.0  # a score is sure only this far above every training rival's


class Trials(NamedTuple):
    """One entry for each pair of crops that both have keypoints."""

    scores: Floats
    matches: Floats
    same: Flags


def run_trials(
    vehicles: Sequence[LabelledVehicle], descriptor: Descriptor, model: Model, progress: Progress = silent
) -> Trials:
    rows = []
    for earlier, later in counted(list(_windows(vehicles)), "Calibrating", progress):
        scores = score_pairs(earlier, later, LinkScorer(model)).raw
        firsts, seconds = ([describe(crop, descriptor) for crop in crops] for crops in (earlier, later))
        for row, column in np.ndindex(scores.shape):
            if len(firsts[row].keypoints) and len(seconds[column].keypoints):
                matches = agreeing_matches(firsts[row], seconds[column])
                rows.append((scores[row, column], len(matches.first), row == column))
    scores, counts, same = np.array(rows, float).reshape(-1, 3).T
    return Trials(scores, counts, same.astype(bool))


def calibrate(trials: Trials, model: Model, lost_share: float = LOST_SHARE) -> Calibration:
    scores, matches, same = trials
    if same.all() or not same.any():
        raise InputError("too few of the vehicles have keypoints at both cameras")
    low = min(np.quantile(scores[same], lost_share), np.quantile(scores[~same], 1 - RIVAL_SHARE))
    high = max(scores[~same].max(), 0) + MARGIN
    kept = scores >= low  # the sure pairs above stay in, as an easy link has no other same pairs to fit
    fit = LogisticRegression(max_iter=1000).fit(np.column_stack([scores, np.sqrt(matches)])[kept], same[kept])
    constant = fit.intercept_[0] - np.log(same.sum() / (~same).sum())
    by_score, by_matches = fit.coef_[0].tolist()
    return Calibration(model.id, (float(low), float(high)), (float(constant), by_score, by_matches))


def _windows(vehicles: Sequence[LabelledVehicle]) -> Iterator[tuple[list[Image], list[Image]]]:
    """Vehicles of like shape, a window's worth at a time: as recorded, by another camera, and seen poorly."""
    random = np.random.default_rng(0)
    ordered = sorted(vehicles, key=lambda vehicle: np.divide(*vehicle.earlier[0].shape[:2]))
    for members in np.array_split(np.arange(len(ordered)), max(1, len(ordered) // (TYPICAL_SIZE + 1))):
        earlier = [ordered[member].earlier[0] for member in members]
        later = [ordered[member].later[0] for member in members]
        yield earlier, later
        yield earlier, [other_camera(crop, random, 1) for crop in later]
        yield earlier, [poor_view(crop, random) for crop in later]

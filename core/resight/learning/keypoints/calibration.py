"""Learns which cascade scores are undecided, and what matched keypoints are then worth."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from resight.appearance.cascade.model import Model
from resight.appearance.cohort import TYPICAL_SIZE
from resight.appearance.gallery import LoadedReport, report_of_images
from resight.appearance.keypoints.description import Descriptor, describe
from resight.appearance.keypoints.evidence import Calibration
from resight.appearance.keypoints.matching import agreeing_matches
from resight.appearance.scorer import LinkScorer
from resight.common.arrays import Flags, Floats, Image
from resight.common.errors import InputError
from resight.common.progress import Progress, silent, with_progress
from resight.datasets.labelled import LabelledVehicle
from resight.imaging.augmentation import change_camera_keeping_shape, poor_view

MAX_SKIPPED_SAME_SHARE = 0.005  # of same pairs, that may score too low to be compared; less costs time
MIN_COMPARED_IMPOSTOR_SHARE = 0.1  # of different pairs, that are compared however well the cascade does
CERTAINTY_MARGIN = 2.0  # a score is certain only when it is this far above every training impostor's
GROUP_SIZE = TYPICAL_SIZE + 1  # a vehicle, and the impostors that a live link would compare it with


class Trials(NamedTuple):
    """The results of comparing pairs of crops, with an entry for each pair in which both have keypoints."""

    cascade_scores: Floats
    match_counts: Floats
    is_same: Flags


def run_trials(
    vehicles: Sequence[LabelledVehicle], descriptor: Descriptor, model: Model, progress: Progress = silent
) -> Trials:
    """Compare the vehicles with each other in small groups, by the cascade and by keypoints."""
    scorer = LinkScorer(model)
    cascade_scores = []
    match_counts = []
    is_same = []
    for earlier_crops, later_crops in with_progress(list(_crop_groups(vehicles)), "Calibrating", progress):
        gallery = [LoadedReport(report_of_images(crop)) for crop in earlier_crops]
        by_later = [scorer.score(report_of_images(crop), gallery) for crop in later_crops]
        scores = np.array([[pair.cascade for pair in pairs] for pairs in by_later]).T
        earlier = [describe(crop, descriptor) for crop in earlier_crops]
        later = [describe(crop, descriptor) for crop in later_crops]
        for row, column in np.ndindex(scores.shape):
            if earlier[row].has_keypoints and later[column].has_keypoints:
                cascade_scores.append(scores[row, column])
                match_counts.append(len(agreeing_matches(earlier[row], later[column])))
                is_same.append(row == column)
    return Trials(
        cascade_scores=np.array(cascade_scores, float),
        match_counts=np.array(match_counts, float),
        is_same=np.array(is_same, bool),
    )


def calibrate(
    trials: Trials, model: Model, max_skipped_same_share: float = MAX_SKIPPED_SAME_SHARE
) -> Calibration:
    """Choose the range of undecided scores, and fit the joint log ratio by logistic regression."""
    same_scores = trials.cascade_scores[trials.is_same]
    impostor_scores = trials.cascade_scores[~trials.is_same]
    if not len(same_scores) or not len(impostor_scores):
        raise InputError("too few of the vehicles have keypoints at both cameras")
    low = min(
        np.quantile(same_scores, max_skipped_same_share),
        np.quantile(impostor_scores, 1 - MIN_COMPARED_IMPOSTOR_SHARE),
    )
    high = max(impostor_scores.max(), 0) + CERTAINTY_MARGIN

    # Pairs above the range stay in the fit, because an easy link has no other same pairs.
    is_fitted = trials.cascade_scores >= low
    inputs = np.column_stack([trials.cascade_scores, np.sqrt(trials.match_counts)])
    regression = LogisticRegression(max_iter=1000).fit(inputs[is_fitted], trials.is_same[is_fitted])

    # The regression gives log odds. Taking away the trials' prior odds leaves a log likelihood ratio.
    prior_log_odds = np.log(len(same_scores) / len(impostor_scores))
    constant = float(regression.intercept_[0] - prior_log_odds)
    score_weight, match_weight = regression.coef_[0].tolist()
    return Calibration(
        model_id=model.id, undecided=(float(low), float(high)), weights=(constant, score_weight, match_weight)
    )


def _crop_groups(vehicles: Sequence[LabelledVehicle]) -> Iterator[tuple[list[Image], list[Image]]]:
    """Yield the earlier and the later crops of groups of vehicles that have similar shapes.

    Each group comes three times: as recorded, with a synthetic change of camera, and badly framed.
    """
    random = np.random.default_rng(0)
    by_shape = sorted(vehicles, key=_height_to_width)
    group_count = max(1, len(by_shape) // GROUP_SIZE)
    for indices in np.array_split(np.arange(len(by_shape)), group_count):
        earlier = [by_shape[index].earlier[0] for index in indices]
        later = [by_shape[index].later[0] for index in indices]
        yield earlier, later
        yield earlier, [change_camera_keeping_shape(crop, random, strength=1) for crop in later]
        yield earlier, [poor_view(crop, random) for crop in later]


def _height_to_width(vehicle: LabelledVehicle) -> float:
    height, width = vehicle.earlier[0].shape[:2]
    return float(height / width)

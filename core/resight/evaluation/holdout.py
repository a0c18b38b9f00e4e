"""Whether training on some vehicles beats the default model, judged on vehicles that are held out."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from resight.appearance.cohort import TYPICAL_SIZE
from resight.appearance.scorer import LinkScorer, read_scorer
from resight.common.arrays import Floats
from resight.common.progress import Progress, silent
from resight.datasets.labelled import LabelledVehicle
from resight.evaluation.accuracy import score_vehicles
from resight.evaluation.metrics import RankingMetrics, rank, split_scores
from resight.learning.supervised.train import train

HELD_OUT_SHARE = 1 / 3
MAX_HELD_OUT = 100
CLEAR_DIFFERENCE = 2.0  # standard errors

Verdict = Literal["better", "worse", "unclear"]


class Check(NamedTuple):
    """A trial model and the default model, side by side on the held-out vehicles."""

    vehicles: int
    new: RankingMetrics
    default: RankingMetrics
    new_loss: float
    default_loss: float
    verdict: Verdict  # on the new model


def check_against_default(
    vehicles: Sequence[LabelledVehicle], any_camera: bool, progress: Progress = silent
) -> Check:
    shuffled = [vehicles[index] for index in np.random.default_rng(0).permutation(len(vehicles))]
    held_out_count = min(MAX_HELD_OUT, round(HELD_OUT_SHARE * len(vehicles)))
    held_out = shuffled[:held_out_count]
    trial_model = train(shuffled[held_out_count:], any_camera=any_camera, progress=progress)

    new_scores = score_vehicles(held_out, LinkScorer(trial_model), progress).score
    default_scores = score_vehicles(held_out, read_scorer(), progress).score
    new_losses = _losses(new_scores)
    default_losses = _losses(default_scores)
    return Check(
        vehicles=len(held_out),
        new=rank([new_scores]),
        default=rank([default_scores]),
        new_loss=float(new_losses.mean()),
        default_loss=float(default_losses.mean()),
        verdict=_verdict(default_losses - new_losses),
    )


def _verdict(gains: Floats) -> Verdict:
    margin = CLEAR_DIFFERENCE * gains.std(ddof=1) / np.sqrt(len(gains))
    if gains.mean() > margin:
        return "better"
    if gains.mean() < -margin:
        return "worse"
    return "unclear"


def _losses(scores: Floats) -> Floats:
    """Each vehicle's log loss in a typical window. Errors alone are too few to tell two good models apart."""
    log_odds = scores - np.log(TYPICAL_SIZE)
    same, different = split_scores([log_odds])
    loss_per_impostor = np.logaddexp(0, different).reshape(len(scores), -1).mean(axis=1)
    return np.asarray(np.logaddexp(0, -same) + TYPICAL_SIZE * loss_per_impostor)

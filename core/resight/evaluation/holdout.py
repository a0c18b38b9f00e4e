"""Whether training on some vehicles beats the default model, judged on others."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from resight.appearance.cascade.model import load_model
from resight.appearance.cohort import TYPICAL_SIZE
from resight.appearance.scorer import LinkScorer
from resight.common.arrays import Floats
from resight.common.progress import Progress, silent
from resight.datasets.labelled import LabelledVehicle
from resight.evaluation.accuracy import score_vehicles
from resight.evaluation.metrics import RankingMetrics, rank, split_scores
from resight.learning.supervised.train import train

SHARE, AT_MOST = 1 / 3, 100
CLEAR = 2.0  # standard errors


class Check(NamedTuple):
    vehicles: int
    new: RankingMetrics
    default: RankingMetrics
    new_loss: float
    default_loss: float
    verdict: Literal["better", "worse", "unclear"]


def check_against_default(
    vehicles: Sequence[LabelledVehicle], any_camera: bool, progress: Progress = silent
) -> Check:
    order = np.random.default_rng(0).permutation(len(vehicles))
    held, kept = (
        [vehicles[index] for index in part]
        for part in np.split(order, [min(AT_MOST, round(SHARE * len(order)))])
    )
    models = train(kept, any_camera=any_camera, progress=progress), load_model()
    new, default = (score_vehicles(held, LinkScorer(model), progress).score for model in models)
    losses = _losses(new), _losses(default)
    gains = losses[1] - losses[0]
    margin = CLEAR * gains.std(ddof=1) / np.sqrt(len(gains))
    figures = rank([new]), rank([default]), float(losses[0].mean()), float(losses[1].mean())
    return Check(
        len(held),
        *figures,
        "better" if gains.mean() > margin else "worse" if gains.mean() < -margin else "unclear",
    )


def _losses(scores: Floats) -> Floats:
    """Each vehicle's log loss in a typical window. Errors alone are too few to tell two good models apart."""
    log_odds = scores - np.log(TYPICAL_SIZE)
    same, different = split_scores([log_odds])
    rivals = np.logaddexp(0, different).reshape(len(scores), -1).mean(axis=1)
    return np.asarray(np.logaddexp(0, -same) + TYPICAL_SIZE * rivals)

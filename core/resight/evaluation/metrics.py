"""Accuracy figures from square blocks of scores: earlier crops by later ones, same pairs on the diagonal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_curve

from resight.common.arrays import Floats


@dataclass(frozen=True)
class RankingMetrics:
    eer: float
    fpr_at_85_recall: float
    rank1: float


def split_scores(blocks: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Those of same pairs, and those of different ones."""
    different = [block[~np.eye(len(block), dtype=bool)] for block in blocks]
    return np.concatenate([np.diag(block) for block in blocks]), np.concatenate(different)


def error_curve(blocks: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The recall and the false-positive rate at each threshold, strictest first."""
    same, different = split_scores(blocks)
    labels = np.arange(len(same) + len(different)) < len(same)
    false_rate, recall, _ = roc_curve(labels, np.concatenate([same, different]), drop_intermediate=False)
    return recall, false_rate


def rank(blocks: Sequence[Floats]) -> RankingMetrics:
    recall, false_rate = error_curve(blocks)
    crossing = np.abs(1 - recall - false_rate).argmin()
    first = np.concatenate(
        [(block >= np.diag(block)).sum(axis=0) == 1 for block in blocks]
    )  # a tie is a miss
    eer = (1 - recall[crossing] + false_rate[crossing]) / 2
    return RankingMetrics(
        *(round(float(value), 4) for value in (eer, false_rate[np.argmax(recall >= 0.85)], first.mean()))
    )


def precision_at(
    blocks: Sequence[Floats], recalls: Sequence[float], different_per_same: float
) -> list[float]:
    recall, false_rate = error_curve(blocks)
    reached = np.searchsorted(recall, np.subtract(recalls, 1e-9))
    precision = recall[reached] / (recall[reached] + different_per_same * false_rate[reached])
    return list(precision.round(4).tolist())

"""Accuracy figures from square blocks of scores: earlier crops by later ones, same pairs on the diagonal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_curve

from resight.common.arrays import Floats, Integers

PAPERS_RECALL = 0.85  # at which the paper states its false-positive rate


@dataclass(frozen=True)
class RankingMetrics:
    """How well scores put same pairs above different ones. Each figure is a fraction."""

    eer: float  # the error rate at the threshold where misses and false matches are equally likely
    fpr_at_85_recall: float
    rank1: float  # of the later crops, those whose true partner scores highest
    mean_average_precision: float


def rank(blocks: Sequence[Floats]) -> RankingMetrics:
    recall, false_rate = error_curve(blocks)
    miss_rate = 1 - recall
    crossing = np.abs(miss_rate - false_rate).argmin()
    ranks = _ranks_of_partners(blocks)
    return RankingMetrics(
        eer=_rounded((miss_rate[crossing] + false_rate[crossing]) / 2),
        fpr_at_85_recall=_rounded(false_rate[np.argmax(recall >= PAPERS_RECALL)]),
        rank1=_rounded(np.mean(ranks == 1)),
        # Each later crop has one true partner, so its average precision is one over that partner's rank.
        mean_average_precision=_rounded(np.mean(1 / ranks)),
    )


def cmc_curve(blocks: Sequence[Floats]) -> list[float]:
    """The cumulative match characteristic: the share of true partners within the first 1, 2, 3... ranks."""
    ranks = _ranks_of_partners(blocks)
    largest_gallery = max(len(block) for block in blocks)
    return [_rounded(np.mean(ranks <= place)) for place in range(1, largest_gallery + 1)]


def split_scores(blocks: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The scores of same pairs, and the scores of different pairs."""
    same = [np.diag(block) for block in blocks]
    different = [block[~np.eye(len(block), dtype=bool)] for block in blocks]
    return np.concatenate(same), np.concatenate(different)


def error_curve(blocks: Sequence[Floats]) -> tuple[Floats, Floats]:
    """The recall and the false-positive rate at each threshold, strictest first."""
    same, different = split_scores(blocks)
    is_same = np.arange(len(same) + len(different)) < len(same)
    false_rate, recall, _ = roc_curve(is_same, np.concatenate([same, different]), drop_intermediate=False)
    return recall, false_rate


def precision_at(
    blocks: Sequence[Floats], recalls: Sequence[float], different_per_same: float
) -> list[float]:
    """The precision at each of the recalls, in traffic with so many different pairs for each same pair."""
    recall, false_rate = error_curve(blocks)
    reached = np.searchsorted(recall, np.subtract(recalls, 1e-9))
    precision = recall[reached] / (recall[reached] + different_per_same * false_rate[reached])
    return list(precision.round(4).tolist())


def _ranks_of_partners(blocks: Sequence[Floats]) -> Integers:
    """For each later crop, its true partner's place among the earlier crops. A tie counts against it."""
    return np.concatenate([(block >= np.diag(block)).sum(axis=0) for block in blocks])


def _rounded(share: float | np.floating) -> float:
    return round(float(share), 4)

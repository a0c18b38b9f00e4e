"""Every method's figures, over three splits (tables 1 to 3, and figure 3)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.stats

from resight.appearance.keypoints.description import Descriptor, Learned
from resight.common.arrays import Floats, Integers
from resight.common.progress import Progress, counted
from resight.evaluation.keypoints.bench import Bench, Setting
from resight.evaluation.keypoints.selection import NAMES, choose_setting
from resight.evaluation.keypoints.voting import References, confusion
from resight.learning.keypoints.supervision import separability

SPLITS = 3
DIMENSIONS = 30
OTHER_DIMENSIONS = (10, 20, 50, 80)


class Outcome(NamedTuple):
    """One method on one split."""

    setting: Setting
    descriptor: Descriptor
    by_class: Floats  # confusion matrices
    by_image: Floats
    rates: dict[int, float]  # by class, at each number of dimensions; none for SIFT
    statistics: dict[str, float]  # of the training features; likewise


Study = dict[str, list[Outcome]]


def run_study(bench: Bench, other_dimensions: Sequence[int], progress: Progress) -> Study:
    study: Study = {name: [] for name in NAMES}
    for seed in range(SPLITS):
        training, test = bench.classes.split(seed)
        settings = {
            name: choose_setting(bench, name, training, DIMENSIONS)
            for name in counted(NAMES, f"Split {seed + 1}: choosing settings", progress)
        }
        for name in counted(NAMES, f"Split {seed + 1}: testing", progress):
            study[name].append(_outcome(bench, settings[name], training, test, other_dimensions))
    return study


def summarize(study: Study) -> dict[str, dict[str, Any]]:
    """Each figure, by method. All but the last two are means over the splits."""
    learned = {name: own for name, own in study.items() if own[0].rates}
    return {
        "recognition_rate": {
            name: _mean([_rate(one.by_class) for one in own]) for name, own in study.items()
        },
        "recognition_rate_by_image": {
            name: _mean([_rate(one.by_image) for one in own]) for name, own in study.items()
        },
        **{
            figure: {name: _mean([one.statistics[figure] for one in own]) for name, own in learned.items()}
            for figure in ("kurtosis", "separability")
        },
        "confusion": {name: _mean([one.by_class for one in own]) for name, own in study.items()},
        "by_dimensions": {
            name: {count: _mean([one.rates[count] for one in own]) for count in sorted(own[0].rates)}
            for name, own in learned.items()
        },
        "by_split": {name: [round(_rate(one.by_class), 4) for one in own] for name, own in study.items()},
        "settings": {name: [_chosen(one.setting) for one in own] for name, own in study.items()},
    }


def _outcome(
    bench: Bench, setting: Setting, training: Integers, test: Integers, other_dimensions: Sequence[int]
) -> Outcome:
    descriptor = bench.fit(setting, training, DIMENSIONS)
    by_class, by_image = _recognize(bench, descriptor, training, test)
    if not isinstance(descriptor, Learned):
        return Outcome(setting, descriptor, by_class, by_image, {}, {})
    rates = {DIMENSIONS: _rate(by_class)}
    for count in other_dimensions:
        rates[count] = _rate(_recognize(bench, bench.fit(setting, training, count), training, test)[0])
    vectors, labels = bench.labelled_vectors(setting.sampling, training)
    features = descriptor.projection.features(vectors)
    statistics = {
        "kurtosis": float(scipy.stats.kurtosis(features).mean()),
        "separability": separability(features, labels),
    }
    return Outcome(setting, descriptor, by_class, by_image, rates, statistics)


def _recognize(
    bench: Bench, descriptor: Descriptor, training: Integers, test: Integers
) -> tuple[Floats, Floats]:
    labels = bench.classes.labels
    references = References(list(bench.values(descriptor, training)), labels[training])
    votes = [references.votes(values) for values in bench.values(descriptor, test)]
    return (
        confusion(labels[test], [references.by_class(own) for own in votes]),
        confusion(labels[test], [references.by_image(own) for own in votes]),
    )


def _rate(matrix: Floats) -> float:
    """Each class counts alike, whatever its number of test images."""
    return float(np.diag(matrix).mean())


def _mean(values: Sequence[float] | Sequence[Floats]) -> Any:
    return np.mean(values, axis=0).round(4).tolist()


def _chosen(setting: Setting) -> dict[str, float]:
    own = setting.method._asdict() if setting.method else {"root": setting.root}
    return {"span": setting.sampling.span, "upright": setting.sampling.upright, **own}

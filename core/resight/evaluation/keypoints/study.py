"""Measures every method on three splits of the images (tables 1 to 3, and figure 3)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.stats

from resight.appearance.keypoints.description import Descriptor, LearnedDescriptor
from resight.common.arrays import Floats
from resight.common.progress import Progress, with_progress
from resight.evaluation.keypoints.bench import Bench, Setting
from resight.evaluation.keypoints.classes import Split
from resight.evaluation.keypoints.selection import METHOD_NAMES, choose_setting
from resight.evaluation.keypoints.voting import References, confusion
from resight.learning.keypoints.supervision import separability

SPLITS = 3
DIMENSIONS = 30
OTHER_DIMENSIONS = (10, 20, 50, 80)
DECIMALS = 4  # of the summary's figures


class Confusions(NamedTuple):
    """The confusion matrices of the test images, under each of the two rules of voting."""

    by_class: Floats
    by_image: Floats


class LearnedFigures(NamedTuple):
    """The figures that a learned method has and SIFT does not."""

    rates_by_dimensions: dict[int, float]  # under the vote by class
    kurtosis: float  # of the training features
    separability: float  # of the training features


class SplitResult(NamedTuple):
    """The result of one method on one split."""

    setting: Setting
    descriptor: Descriptor
    confusions: Confusions
    learned: LearnedFigures | None


Study = dict[str, list[SplitResult]]  # by the method's name


def run_study(bench: Bench, other_dimensions: Sequence[int], progress: Progress) -> Study:
    """On each split, choose every method's settings on the training images, and then test it."""
    study: Study = {name: [] for name in METHOD_NAMES}
    for seed in range(SPLITS):
        split = bench.classes.split(seed)
        # All the choices come first, so that the methods share the bench's fitters.
        settings = {}
        for name in with_progress(METHOD_NAMES, f"Split {seed + 1}: choosing settings", progress):
            settings[name] = choose_setting(bench, name, split.training, DIMENSIONS)
        for name in with_progress(METHOD_NAMES, f"Split {seed + 1}: testing", progress):
            study[name].append(_test_setting(bench, settings[name], split, other_dimensions))
    return study


def summarize(study: Study) -> dict[str, dict[str, Any]]:
    """Return each figure by method, for JSON. All but `by_split` and `settings` are means over the splits."""
    summary: dict[str, dict[str, Any]] = {
        "recognition_rate": {},
        "recognition_rate_by_image": {},
        "kurtosis": {},
        "separability": {},
        "confusion": {},
        "by_dimensions": {},
        "by_split": {},
        "settings": {},
    }
    for name, results in study.items():
        rates = [_recognition_rate(result.confusions.by_class) for result in results]
        rates_by_image = [_recognition_rate(result.confusions.by_image) for result in results]
        summary["recognition_rate"][name] = _rounded_mean(rates)
        summary["recognition_rate_by_image"][name] = _rounded_mean(rates_by_image)
        summary["confusion"][name] = _rounded_mean([result.confusions.by_class for result in results])
        summary["by_split"][name] = [round(rate, DECIMALS) for rate in rates]
        summary["settings"][name] = [_setting_json(result.setting) for result in results]

        learned = [result.learned for result in results if result.learned is not None]
        if learned:
            summary["kurtosis"][name] = _rounded_mean([figures.kurtosis for figures in learned])
            summary["separability"][name] = _rounded_mean([figures.separability for figures in learned])
            summary["by_dimensions"][name] = _mean_rates_by_dimensions(learned)
    return summary


def _test_setting(
    bench: Bench, setting: Setting, split: Split, other_dimensions: Sequence[int]
) -> SplitResult:
    descriptor = bench.fit(setting, split.training, DIMENSIONS)
    confusions = _recognize(bench, descriptor, split)
    if not isinstance(descriptor, LearnedDescriptor):
        return SplitResult(setting=setting, descriptor=descriptor, confusions=confusions, learned=None)

    rates_by_dimensions = {DIMENSIONS: _recognition_rate(confusions.by_class)}
    for dimensions in other_dimensions:
        resized = bench.fit(setting, split.training, dimensions)
        rates_by_dimensions[dimensions] = _recognition_rate(_recognize(bench, resized, split).by_class)

    vectors, labels = bench.labelled_vectors(setting.sampling, split.training)
    features = descriptor.projection.features(vectors)
    learned = LearnedFigures(
        rates_by_dimensions=rates_by_dimensions,
        kurtosis=float(scipy.stats.kurtosis(features).mean()),
        separability=separability(features, labels),
    )
    return SplitResult(setting=setting, descriptor=descriptor, confusions=confusions, learned=learned)


def _recognize(bench: Bench, descriptor: Descriptor, split: Split) -> Confusions:
    """Recognize the split's test images among its training images."""
    labels = bench.classes.labels
    references = References(list(bench.values(descriptor, split.training)), labels[split.training])
    votes_by_image = [references.votes(values) for values in bench.values(descriptor, split.test)]
    return Confusions(
        by_class=confusion(labels[split.test], [references.by_class(votes) for votes in votes_by_image]),
        by_image=confusion(labels[split.test], [references.by_image(votes) for votes in votes_by_image]),
    )


def _recognition_rate(confusion_matrix: Floats) -> float:
    """Return the mean of the classes' rates, so that a class with many test images counts for no more."""
    return float(np.diag(confusion_matrix).mean())


def _mean_rates_by_dimensions(splits: Sequence[LearnedFigures]) -> dict[int, float]:
    return {
        dimensions: _rounded_mean([figures.rates_by_dimensions[dimensions] for figures in splits])
        for dimensions in sorted(splits[0].rates_by_dimensions)
    }


def _rounded_mean(values: Sequence[float] | Sequence[Floats]) -> Any:
    """Return the mean of numbers as a number, or of matrices as nested lists."""
    return np.mean(values, axis=0).round(DECIMALS).tolist()


def _setting_json(setting: Setting) -> dict[str, float]:
    method_fields = setting.method._asdict() if setting.method else {"root": setting.root}
    return {"span": setting.sampling.span, "upright": setting.sampling.upright, **method_fields}

"""Choosing each method's settings, by the same search, on training images alone."""

from collections.abc import Callable
from functools import cache

import numpy as np

from resight.common.arrays import Integers
from resight.evaluation.keypoints.bench import Bench, Setting
from resight.evaluation.keypoints.voting import References
from resight.learning.keypoints.family import METHODS

NAMES = (*METHODS, "sift")
KERNEL_WIDTHS = (0.45, 0.6, 0.9)
SUPERVISIONS = (0.4, 0.7, 1.0)
SAFE_LEAD = 0.1  # of the votes; a greater lead makes an image no more right


def choose_setting(bench: Bench, name: str, training: Integers, dimensions: int) -> Setting:
    """One choice after another: the patches' shape, then the kernel's width, then the supervision."""
    merit: Callable[[Setting], float] = cache(lambda setting: _merit(bench, setting, training, dimensions))
    if name not in METHODS:
        return max((Setting(one, None, root) for one in bench.samplings for root in (True, False)), key=merit)
    method = METHODS[name]
    sampling = max(bench.samplings, key=lambda one: merit(Setting(one, method)))
    if method.kernel_width:
        options = [method._replace(kernel_width=width) for width in KERNEL_WIDTHS]
        method = max(options, key=lambda one: merit(Setting(sampling, one)))
    if method.supervision:
        options = [method._replace(supervision=weight) for weight in SUPERVISIONS]
        method = max(options, key=lambda one: merit(Setting(sampling, one)))
    return Setting(sampling, method)


def _merit(bench: Bench, setting: Setting, training: Integers, dimensions: int) -> float:
    """Fit to every other image, and recognize each of the rest among all but itself.

    Errors are too few to choose by, so it is the mean lead of the right class over the best other.
    """
    descriptor, labels = bench.fit(setting, training[::2], dimensions), bench.classes.labels[training]
    values = list(bench.values(descriptor, training))
    references, leads = References(values, labels), []
    for image in range(1, len(training), 2):
        shares = references.class_shares(references.votes(values[image], without=image))
        leads.append(min(shares[labels[image]] - np.delete(shares, labels[image]).max(), SAFE_LEAD))
    return float(np.mean(leads))

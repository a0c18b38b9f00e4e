"""Chooses each method's settings, by the same search for all and on training images alone."""

from functools import cache

import numpy as np

from resight.common.arrays import Integers
from resight.evaluation.keypoints.bench import Bench, Setting
from resight.evaluation.keypoints.voting import References
from resight.learning.keypoints.family import METHODS

METHOD_NAMES = (*METHODS, "sift")
KERNEL_WIDTHS = (0.45, 0.6, 0.9)
SUPERVISION_WEIGHTS = (0.4, 0.7, 1.0)
MAX_MARGIN = 0.1  # as a share of the votes; an image that wins by more is no more correct


def choose_setting(bench: Bench, name: str, training: Integers, dimensions: int) -> Setting:
    """Choose the sampling, then the kernel's width, then the supervision weight. Ties go to the first."""

    @cache
    def margin(setting: Setting) -> float:
        return _mean_margin(bench, setting, training, dimensions)

    if name not in METHODS:
        options = [Setting(sampling, None, root) for sampling in bench.samplings for root in (True, False)]
        return max(options, key=margin)

    method = METHODS[name]
    sampling = max(bench.samplings, key=lambda option: margin(Setting(option, method)))
    if method.kernel_width:
        methods = [method._replace(kernel_width=width) for width in KERNEL_WIDTHS]
        method = max(methods, key=lambda option: margin(Setting(sampling, option)))
    if method.supervision:
        methods = [method._replace(supervision=weight) for weight in SUPERVISION_WEIGHTS]
        method = max(methods, key=lambda option: margin(Setting(sampling, option)))
    return Setting(sampling, method)


def _mean_margin(bench: Bench, setting: Setting, training: Integers, dimensions: int) -> float:
    """Return the mean lead, in votes, of the right class over the best wrong one.

    The setting is fitted to the even training images. Each odd one is then recognized among all the
    training images but itself. Errors are too few to choose by, which is why the margin is used.
    """
    descriptor = bench.fit(setting, training[::2], dimensions)
    labels = bench.classes.labels[training]
    values_by_image = list(bench.values(descriptor, training))
    references = References(values_by_image, labels)
    margins = []
    for image in range(1, len(training), 2):
        votes = references.votes(values_by_image[image], without=image)
        shares = references.class_shares(votes)
        right_share = shares[labels[image]]
        best_wrong_share = np.delete(shares, labels[image]).max()
        margins.append(min(right_share - best_wrong_share, MAX_MARGIN))
    return float(np.mean(margins))

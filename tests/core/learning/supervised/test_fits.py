import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from resight.appearance.cascade.model import DEPTH, WHOLE_CROP_FEATURES
from resight.learning.supervised import calibration, glm, kibble

GROUP_COUNT = 150
GROUP_SIZE = 16
IS_SAME = np.eye(GROUP_SIZE, dtype=bool)
PATCHES_ALONE = (0.0, 0, 0, 0, 1)  # the weights under which a score is the plain sum of the log ratios


def test_lars_finds_the_columns_that_matter():
    random = np.random.default_rng(0)
    columns = random.normal(size=(2000, 30))
    target = columns[:, [4, 11, 20]] @ (1, -0.7, 0.4) + random.normal(size=2000)
    assert glm.select_terms(columns, target, 3) == [4, 11, 20]


def test_the_gamma_glm_recovers_known_coefficients():
    random = np.random.default_rng(0)
    true_coefficients = np.array([(-0.9, 2.2), (0.25, -0.3), (-0.1, 0.4)])
    design = np.column_stack([np.ones(20000), random.normal(size=(20000, 2))])
    mean, shape = np.exp(design @ true_coefficients).T
    distances = random.gamma(shape, mean / shape)
    np.testing.assert_allclose(glm.fit_gamma(design, distances), true_coefficients, atol=0.03)


@pytest.mark.parametrize(("shape", "correlation"), [(3, 0.2), (8, 0.8), (40, 0.5)])
def test_kibbles_density_has_gamma_marginals_and_its_stated_correlation(shape, correlation):
    grid, step = np.linspace(0.01, 3 * shape + 20, 700, retstep=True)
    mass = np.exp(kibble.log_density(grid[:, None], grid, shape, correlation)) * step**2
    np.testing.assert_allclose(mass.sum(axis=1) / step, stats.gamma(shape).pdf(grid), atol=1e-3)
    # At unit scale, a gamma's mean and variance both equal its shape.
    covariance = (grid - shape) @ mass @ (grid - shape)
    assert covariance / shape == pytest.approx(correlation, abs=0.01)


def test_forward_selection_recovers_a_known_dependency():
    random = np.random.default_rng(0)
    true_weights = np.array([-0.5, 0, 1.2, 0, -0.6])
    count = 8000
    design = np.column_stack([np.ones(count), random.normal(size=(count, 4))])
    correlation = expit(design @ true_weights)
    shape = np.full(count, 6.0)
    shared = random.negative_binomial(shape, 1 - correlation)  # Kibble's density is this mixture
    first = random.gamma(shape + shared, 1 - correlation)
    second = random.gamma(shape + shared, 1 - correlation)
    weights = kibble.fit_correlation(design, first, second, shape, term_count=2)
    np.testing.assert_allclose(weights, true_weights, atol=0.12)


def gaussian_traces():
    """Return traces of useless whole-crop features, and of independent patches with true log ratios."""
    random = np.random.default_rng(0)
    pairs_shape = (GROUP_COUNT, GROUP_SIZE, GROUP_SIZE)
    means = np.where(IS_SAME, 0.25, -0.25)[..., None]
    log_ratios = random.normal(means, 0.5**0.5, (*pairs_shape, DEPTH))
    features = random.normal(size=(*pairs_shape, len(WHOLE_CROP_FEATURES)))
    at_depth_zero = np.zeros((*pairs_shape, 1))
    return list(np.concatenate([features, at_depth_zero, log_ratios.cumsum(axis=-1)], axis=-1))


def test_calibration_leaves_a_true_log_ratio_as_it_is():
    weights = calibration.fit_weights(gaussian_traces())
    np.testing.assert_allclose(weights[DEPTH // 2], PATCHES_ALONE, atol=0.1)


def test_the_thresholds_keep_what_the_whole_cascade_gets_right():
    traces = gaussian_traces()
    reject_below, accept_above = calibration.fit_thresholds(traces, np.tile(PATCHES_ALONE, (DEPTH + 1, 1))).T

    scores = np.array(traces)[..., len(WHOLE_CROP_FEATURES) :]
    same = scores[:, IS_SAME]
    different = scores[:, ~IS_SAME]
    recognized = same[same[..., -1] > 0]
    lost_share = (recognized < reject_below).any(axis=-1).mean()
    rejected_early_share = (different < reject_below)[..., :-1].any(axis=-1).mean()
    assert lost_share < DEPTH * calibration.LOST_SHARE
    assert not (different > accept_above).any()
    assert rejected_early_share > 0.6

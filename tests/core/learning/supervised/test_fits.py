import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from resight.appearance.cascade.model import DEPTH
from resight.learning.supervised import calibration, glm, kibble


def test_lars_finds_the_columns_that_matter():
    random = np.random.default_rng(0)
    columns = random.normal(size=(2000, 30))
    target = columns[:, [4, 11, 20]] @ (1, -0.7, 0.4) + random.normal(size=2000)
    assert glm.select_terms(columns, target, 3) == [4, 11, 20]


def test_the_gamma_glm_recovers_known_coefficients():
    random, true = np.random.default_rng(0), np.array([(-0.9, 2.2), (0.25, -0.3), (-0.1, 0.4)])
    design = np.column_stack([np.ones(20000), random.normal(size=(20000, 2))])
    mean, shape = np.exp(design @ true).T
    np.testing.assert_allclose(glm.fit_gamma(design, random.gamma(shape, mean / shape)), true, atol=0.03)


@pytest.mark.parametrize(("shape", "correlation"), [(3, 0.2), (8, 0.8), (40, 0.5)])
def test_kibbles_density_has_gamma_marginals_and_its_stated_correlation(shape, correlation):
    grid, step = np.linspace(0.01, 3 * shape + 20, 700, retstep=True)
    mass = np.exp(kibble.log_density(grid[:, None], grid, shape, correlation)) * step**2
    np.testing.assert_allclose(mass.sum(axis=1) / step, stats.gamma(shape).pdf(grid), atol=1e-3)
    assert (grid - shape) @ mass @ (grid - shape) / shape == pytest.approx(correlation, abs=0.01)


def test_forward_selection_recovers_a_known_dependency():
    random, true, count = np.random.default_rng(0), np.array([-0.5, 0, 1.2, 0, -0.6]), 8000
    design = np.column_stack([np.ones(count), random.normal(size=(count, 4))])
    correlation, shape = expit(design @ true), np.full(count, 6.0)
    shared = random.negative_binomial(shape, 1 - correlation)  # Kibble's density is this mixture
    first, second = (random.gamma(shape + shared, 1 - correlation) for _ in range(2))
    np.testing.assert_allclose(kibble.fit_correlation(design, first, second, shape, 2), true, atol=0.12)


def gaussian_traces():
    """Independent patches, each of whose values is its own log likelihood ratio."""
    random, means = np.random.default_rng(0), np.where(np.eye(16), 0.25, -0.25)[..., None]
    steps = random.normal(means, 0.5**0.5, (150, 16, 16, DEPTH))
    cues = random.normal(size=(150, 16, 16, calibration.CUES))
    return list(np.concatenate([cues, np.zeros((150, 16, 16, 1)), steps.cumsum(axis=-1)], axis=-1))


def test_calibration_leaves_a_true_log_ratio_as_it_is():
    np.testing.assert_allclose(calibration.fit_weights(gaussian_traces())[8], (0, 0, 0, 0, 1), atol=0.1)


def test_the_thresholds_keep_what_the_whole_cascade_gets_right():
    traces = gaussian_traces()
    reject, accept = calibration.fit_thresholds(traces, np.tile([0.0, 0, 0, 0, 1], (DEPTH + 1, 1))).T
    sums, same = np.array(traces)[..., calibration.CUES :], np.eye(16, dtype=bool)
    found, different = sums[:, same][sums[:, same][..., -1] > 0], sums[:, ~same]
    assert (found < reject).any(axis=-1).mean() < DEPTH * calibration.LOST_SHARE
    assert not (different > accept).any()
    assert (different < reject)[..., :-1].any(axis=-1).mean() > 0.6

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate

from resight.appearance import cohort
from resight.appearance.cascade import gamma
from resight.appearance.cascade.dependency import GEOMETRIC_DIFFERENCES, geometric_differences, order_patches
from resight.appearance.cascade.hyper_features import HYPER_FEATURES
from resight.appearance.cascade.information import patch_information
from resight.appearance.cascade.pyramid import BOXES
from tests.support.references import gamma_distribution

means_and_shapes = st.tuples(st.floats(0.1, 1.2), st.floats(2, 100))


def information_of_one_patch(same, different):
    (information,) = patch_information(np.log(same).reshape(2, 1), np.log(different).reshape(2, 1))
    return information


@given(means_and_shapes)
def test_the_gamma_density_agrees_with_scipy(parameters):
    mean, shape = parameters
    distances = np.linspace(0.05, 2, 9)
    expected = gamma_distribution(mean, shape).logpdf(distances)
    np.testing.assert_allclose(gamma.log_density(distances, mean, shape), expected)


@given(means_and_shapes, means_and_shapes)
def test_a_ratio_curve_is_the_log_likelihood_ratio_and_never_rises(same, different):
    (curve,) = gamma.ratio_curves(np.array([same]), np.array([different]))
    constant, log_weight, linear_weight, min_distance, max_distance = curve
    distances = np.clip(np.linspace(0, 2, 200), min_distance, max_distance)
    log_ratios = constant + log_weight * np.log(distances) + linear_weight * distances
    expected = gamma_distribution(*same).logpdf(distances) - gamma_distribution(*different).logpdf(distances)
    np.testing.assert_allclose(log_ratios, expected, atol=1e-7)
    assert np.diff(log_ratios).max() < 1e-9


@pytest.mark.parametrize(
    ("same", "different"), [((0.3, 6), (0.6, 20)), ((0.5, 30), (0.55, 30)), ((0.1, 9), (0.9, 60))]
)
def test_the_information_table_agrees_with_integration(same, different):
    distributions = [gamma_distribution(*same), gamma_distribution(*different)]

    def integrand(distance):
        densities = [distribution.pdf(distance) for distribution in distributions]
        mixture = np.mean(densities)
        return sum(density / 2 * np.log2(density / mixture) for density in densities if density > 0)

    means = [distribution.mean() for distribution in distributions]
    expected, _ = integrate.quad(integrand, 0, 4, points=means)
    assert information_of_one_patch(same, different) == pytest.approx(expected, abs=0.01)


def test_a_patch_that_matches_impostors_better_has_no_information():
    assert information_of_one_patch(same=(0.6, 5), different=(0.4, 50)) == 0


def test_the_order_passes_over_a_patch_that_repeats_an_earlier_one(model):
    best = 0
    overlaps = geometric_differences(best, np.arange(len(BOXES)))[:, GEOMETRIC_DIFFERENCES.index("overlap")]
    overlapping = np.argsort(overlaps)[-2]  # the last is the best box itself
    separate = overlaps.argmin()
    information = np.zeros(len(BOXES))
    information[best] = 0.5
    information[overlapping] = 0.45
    information[separate] = 0.3
    features = np.zeros((len(BOXES), len(HYPER_FEATURES)))
    assert order_patches(information, features, model.dependency, 3) == [best, separate, overlapping]


def test_a_cohort_moves_from_the_prior_to_its_own_figures():
    prior = (-4, 2)
    assert cohort.summarize([], prior) == prior
    assert cohort.summarize([0, 2] * 2000, prior) == pytest.approx((1, 1), abs=0.01)


def test_a_score_counts_for_less_among_look_alikes(model):
    among_look_alikes = cohort.correct(8, [3] * 15, [], model)
    among_unlike_vehicles = cohort.correct(8, [-5] * 15, [], model)
    assert among_look_alikes < among_unlike_vehicles - 1

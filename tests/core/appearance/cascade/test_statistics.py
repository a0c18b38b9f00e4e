import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from resight.appearance import cohort
from resight.appearance.cascade import gamma
from resight.appearance.cascade.dependency import DIFFERENCES, differences, order_patches
from resight.appearance.cascade.information import mutual_information
from resight.appearance.cascade.pyramid import BOXES

gammas = st.tuples(st.floats(0.1, 1.2), st.floats(2, 100))


def distribution(mean, shape):
    return stats.gamma(shape, scale=mean / shape)


@given(gammas)
def test_the_gamma_density_is_scipys(parameters):
    distances = np.linspace(0.05, 2, 9)
    np.testing.assert_allclose(
        gamma.log_density(distances, *parameters), distribution(*parameters).logpdf(distances)
    )


@given(gammas, gammas)
def test_a_ratio_curve_is_the_log_likelihood_ratio_and_never_rises(same, different):
    ((a, b, c, low, high),) = gamma.ratio_curves(np.array([same]), np.array([different]))
    held = np.clip(np.linspace(0, 2, 200), low, high)
    curve = a + b * np.log(held) + c * held
    np.testing.assert_allclose(
        curve, distribution(*same).logpdf(held) - distribution(*different).logpdf(held), atol=1e-7
    )
    assert np.diff(curve).max() < 1e-9


@pytest.mark.parametrize(
    ("same", "different"), [((0.3, 6), (0.6, 20)), ((0.5, 30), (0.55, 30)), ((0.1, 9), (0.9, 60))]
)
def test_the_information_table_agrees_with_integration(same, different):
    def integrand(distance):
        densities = [distribution(*parameters).pdf(distance) for parameters in (same, different)]
        return sum(
            density / 2 * np.log2(2 * density / sum(densities)) for density in densities if density > 0
        )

    expected = integrate.quad(integrand, 0, 4, points=[same[0], different[0]])[0]
    assert mutual_information(np.array([same]), np.array([different]))[0] == pytest.approx(expected, abs=0.01)


def test_a_patch_that_matches_strangers_better_has_no_information():
    assert mutual_information(np.array([(0.6, 5)]), np.array([(0.4, 50)]))[0] == 0


def test_the_order_passes_over_a_patch_that_repeats_an_earlier_one(model):
    features = np.zeros((len(BOXES), len(model.feature_scaling[0])))
    overlap = differences(0, slice(None), features)[:, DIFFERENCES.index("overlap")]
    neighbour, stranger = np.argsort(overlap)[-2], overlap.argmin()
    information = np.zeros(len(BOXES))
    information[[0, neighbour, stranger]] = 0.5, 0.45, 0.3
    assert order_patches(information, features, model.dependency, 3) == [0, stranger, neighbour]


def test_a_cohort_moves_from_the_prior_to_its_own_figures():
    assert cohort.summarize([], (-4, 2)) == (-4, 2)
    assert cohort.summarize([0, 2] * 2000, (-4, 2)) == pytest.approx((1, 1), abs=0.01)


def test_a_score_counts_for_less_among_look_alikes(model):
    assert cohort.correct(8, [3] * 15, [], model) < cohort.correct(8, [-5] * 15, [], model) - 1

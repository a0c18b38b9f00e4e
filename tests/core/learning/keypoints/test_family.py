import numpy as np
import pytest
from sklearn.decomposition import KernelPCA

from resight.common.errors import InputError
from resight.learning.keypoints.family import METHODS, Method, MethodFitter
from resight.learning.keypoints.supervision import class_scatter, separability
from resight.learning.keypoints.whitening import kernel_components, principal_components


def best_correlations(sources, features):
    """Return each source's greatest absolute correlation with any feature."""
    source_count = sources.shape[1]
    correlations = np.corrcoef(sources.T, features.T)[:source_count, source_count:]
    return np.abs(correlations).max(axis=1)


def faint_classes():
    """Return the vectors and labels of three classes that differ only along the axes of least variance."""
    random = np.random.default_rng(0)
    labels = np.arange(900) % 3
    vectors = random.laplace(size=(900, 8)) * np.linspace(3, 1, 8)
    class_offsets = np.array([[3, 0], [0, 3], [0, 0]])
    vectors[:, -2:] += class_offsets[labels]
    return vectors, labels


def test_ica_recovers_known_sources_and_pca_does_not():
    random = np.random.default_rng(0)
    sources = random.laplace(size=(5000, 4))
    mixed = sources @ random.normal(size=(4, 10))
    fitter = MethodFitter(mixed, np.zeros(5000, int))
    ica_features = fitter.fit(METHODS["ica"], 4).features(mixed)
    pca_features = fitter.fit(METHODS["pca"], 4).features(mixed)
    assert best_correlations(sources, ica_features).min() > 0.99
    assert best_correlations(sources, pca_features).min() < 0.9


def test_the_supervision_gradient_agrees_with_finite_differences():
    vectors, labels = faint_classes()
    scatter = class_scatter(vectors, labels, dimensions=3)
    unmixing = np.random.default_rng(1).normal(size=(3, 8))
    step_size = 1e-6
    slopes = []
    for step in step_size * np.eye(8):
        rise = scatter.criterion(unmixing + step) - scatter.criterion(unmixing - step)
        slopes.append(rise / (2 * step_size))
    np.testing.assert_allclose(scatter.gradient(unmixing), np.transpose(slopes), atol=1e-7)


@pytest.mark.parametrize(("supervised", "unsupervised"), [("sica", "ica"), ("skica", "kica")])
def test_supervision_raises_separability_on_unseen_patches(supervised, unsupervised):
    vectors, labels = faint_classes()
    fitter = MethodFitter(vectors[:600], labels[:600])

    def held_out_separability(name):
        features = fitter.fit(METHODS[name], 3).features(vectors[600:])
        return separability(features, labels[600:])

    assert held_out_separability(supervised) > 3 * held_out_separability(unsupervised)


def test_separability_of_two_classes_is_the_ratio_of_their_scatters():
    features = np.array([[-3.0], [-1], [1], [3]])  # between: 2 * 4 + 2 * 4; within: 4 * 1
    assert separability(features, np.array([0, 0, 1, 1])) == pytest.approx(4)


def test_more_landmarks_approach_exact_kernel_pca():
    vectors, _ = faint_classes()
    vectors = vectors[:300]

    def relative_error(landmarks):
        fitted = kernel_components(vectors, principal_components(vectors), width=0.6, max_landmarks=landmarks)
        approximate = fitted.features(vectors)[:, :4]
        exact = KernelPCA(4, kernel="rbf", gamma=fitted.gamma, random_state=0).fit_transform(vectors)
        # Inner products are compared, because each component's sign is arbitrary.
        exact_products = exact @ exact.T
        return np.linalg.norm(approximate @ approximate.T - exact_products) / np.linalg.norm(exact_products)

    error_with_every_vector = relative_error(300)
    assert relative_error(10) > relative_error(60) > error_with_every_vector
    assert error_with_every_vector < 1e-6


def test_patches_that_span_few_dimensions_give_few_features():
    vectors = np.random.default_rng(0).normal(size=(4, 20))
    features = MethodFitter(vectors, np.arange(4) % 2).fit(METHODS["sica"], 30).features(vectors)
    assert features.shape == (4, 3)
    assert np.isfinite(features).all()


def test_supervision_changes_nothing_if_the_classes_are_identical():
    class_vectors, _ = faint_classes()
    vectors = np.vstack([class_vectors, class_vectors])
    fitter = MethodFitter(vectors, np.repeat([0, 1], 900))
    supervised = fitter.fit(METHODS["sica"], 3).features(vectors)
    unsupervised = fitter.fit(METHODS["ica"], 3).features(vectors)
    np.testing.assert_allclose(supervised, unsupervised, atol=1e-6)


def test_identical_vectors_are_refused():
    with pytest.raises(InputError, match="too few distinct keypoints"):
        MethodFitter(np.ones((9, 4)), np.arange(9))


def test_supervision_of_one_class_is_refused():
    vectors, _ = faint_classes()
    with pytest.raises(InputError, match="two classes"):
        MethodFitter(vectors, np.zeros(900, int)).fit(Method(supervision=1), 3)

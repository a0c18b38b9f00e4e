import numpy as np
import pytest
from sklearn.decomposition import KernelPCA

from resight.common.errors import InputError
from resight.learning.keypoints.family import METHODS, Family, Method
from resight.learning.keypoints.supervision import class_scatter, separability
from resight.learning.keypoints.whitening import kernel_components, principal_components


def correlations(first, second):
    return np.abs(np.corrcoef(first.T, second.T)[: first.shape[1], first.shape[1] :])


def faint_classes():
    """Three classes that differ only along the axes of least variance."""
    random, labels = np.random.default_rng(0), np.arange(900) % 3
    vectors = random.laplace(size=(900, 8)) * np.linspace(3, 1, 8)
    vectors[:, -2:] += 3 * np.eye(3, 2)[labels]
    return vectors, labels


def test_ica_recovers_known_sources_and_pca_does_not():
    random = np.random.default_rng(0)
    sources = random.laplace(size=(5000, 4))
    mixed = sources @ random.normal(size=(4, 10))
    family = Family(mixed, np.zeros(5000, int))
    ica, pca = (
        correlations(sources, family.fit(METHODS[name], 4).features(mixed)) for name in ("ica", "pca")
    )
    assert ica.max(axis=1).min() > 0.99
    assert pca.max(axis=1).min() < 0.9


def test_the_supervision_gradient_agrees_with_finite_differences():
    scatter, rows = class_scatter(*faint_classes(), 3), np.random.default_rng(1).normal(size=(3, 8))
    slopes = [(scatter.criterion(rows + s) - scatter.criterion(rows - s)) / 2e-6 for s in 1e-6 * np.eye(8)]
    np.testing.assert_allclose(scatter.gradient(rows), np.transpose(slopes), atol=1e-7)


@pytest.mark.parametrize(("supervised", "plain"), [("sica", "ica"), ("skica", "kica")])
def test_supervision_raises_separability_on_unseen_patches(supervised, plain):
    vectors, labels = faint_classes()
    family = Family(vectors[:600], labels[:600])
    raised, before = (
        separability(family.fit(METHODS[name], 3).features(vectors[600:]), labels[600:])
        for name in (supervised, plain)
    )
    assert raised > 3 * before


def test_separability_of_two_classes_is_the_ratio_of_their_scatters():
    features = np.array([[-3.0], [-1], [1], [3]])  # between: 2 * 4 + 2 * 4; within: 4 * 1
    assert separability(features, np.array([0, 0, 1, 1])) == pytest.approx(4)


def test_more_landmarks_approach_exact_kernel_pca():
    vectors, errors = faint_classes()[0][:300], []
    for landmarks in (10, 60, 300):
        fitted = kernel_components(vectors, principal_components(vectors), 0.6, landmarks)
        exact = KernelPCA(4, kernel="rbf", gamma=fitted.gamma, random_state=0).fit_transform(vectors)
        found = fitted.features(vectors)[:, :4]
        errors.append(np.linalg.norm(found @ found.T - exact @ exact.T) / np.linalg.norm(exact @ exact.T))
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 1e-6


def test_patches_that_span_few_dimensions_give_few_features():
    vectors = np.random.default_rng(0).normal(size=(4, 20))
    features = Family(vectors, np.arange(4) % 2).fit(METHODS["sica"], 30).features(vectors)
    assert features.shape == (4, 3)
    assert np.isfinite(features).all()


def test_classes_that_are_alike_leave_supervision_nothing_to_do():
    vectors = np.tile(faint_classes()[0], (2, 1))
    family = Family(vectors, np.repeat([0, 1], 900))
    supervised, plain = (family.fit(METHODS[name], 3).features(vectors) for name in ("sica", "ica"))
    np.testing.assert_allclose(supervised, plain, atol=1e-6)


def test_nothing_to_learn_from_is_refused():
    with pytest.raises(InputError, match="too few distinct keypoints"):
        Family(np.ones((9, 4)), np.arange(9))
    with pytest.raises(InputError, match="two classes"):
        Family(faint_classes()[0], np.zeros(900, int)).fit(Method(supervision=1), 3)

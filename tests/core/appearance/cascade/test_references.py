"""Compares each compiled step of building and matching with its plain version."""

import cv2
import numpy as np
import pytest

from resight.appearance.cascade import colour, gamma
from resight.appearance.cascade.alignment import NO_DISTORTION, align
from resight.appearance.cascade.cascade import compare_all, trace_all
from resight.appearance.cascade.dependency import DIFFERENCES, geometric_differences, order_patches
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.hyper_features import HYPER_FEATURES
from resight.appearance.cascade.identifier import build_identifier
from resight.appearance.cascade.information import patch_information
from resight.appearance.cascade.kernels import STEP_LOG_RATIO
from resight.appearance.cascade.model import COMMON_DEPTH, WHOLE_CROP_FEATURES
from resight.appearance.cascade.monomials import POLYNOMIAL_TERMS, design_matrix
from resight.appearance.cascade.pyramid import BOXES, NO_WARP, cut_patch, square
from resight.appearance.signature import PART_SIZES, signature
from tests.support import references
from tests.support.samples import crop

STRONG_DISTORTION = np.array([[1.6, 0.4], [-0.2, 0.7]])


@pytest.fixture(params=range(3))
def random(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def encoding(random):
    return Encoding(crop(int(random.integers(12)), "north"))


@pytest.mark.parametrize("size", [(64, 64), (65, 64), (128, 192), (97, 320), (1000, 71), (30, 200)])
def test_squaring_agrees_with_opencv(size):
    image = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    not_contiguous = image[:, ::-1]
    interpolation = cv2.INTER_AREA if min(size) >= 64 else cv2.INTER_LINEAR
    expected = cv2.resize(not_contiguous, (64, 64), interpolation=interpolation)
    assert np.abs(square(not_contiguous).astype(int) - expected).max() <= 1


def test_the_pyramid(random):
    squared = random.integers(0, 256, (64, 64, 3), np.uint8)
    for level, expected in zip(Encoding(squared).pyramid, references.pyramid(squared), strict=True):
        np.testing.assert_allclose(level, expected, atol=1e-3)


def test_colours(random, encoding):
    squared = cv2.resize(random.integers(0, 256, (9, 9, 3), np.uint8), (64, 64))
    warp = NO_WARP + random.normal(0, 0.3, (2, 3))

    thumbnail = colour.balanced_thumbnail(squared)
    histogram = colour.histogram(thumbnail)
    np.testing.assert_allclose(thumbnail, references.balanced_thumbnail(squared), atol=1e-5)
    np.testing.assert_allclose(colour.layout(thumbnail, warp), references.layout(thumbnail, warp), atol=1e-5)
    np.testing.assert_allclose(histogram, references.histogram(thumbnail), atol=1e-5)

    layout = colour.layout(thumbnail, NO_WARP)
    (distances,) = colour.log_distances(
        layout[None], histogram[None], warp[None], encoding.thumbnail, encoding.histogram
    )
    expected = references.colour_log_distances(thumbnail, encoding.thumbnail, warp)
    np.testing.assert_allclose(distances, expected, atol=1e-4)


def test_hyper_features(encoding):
    expected = references.hyper_features(encoding.pyramid, encoding.fields, encoding.thumbnail)
    np.testing.assert_allclose(encoding.hyper_features, expected, atol=1e-3)


def test_the_design_matrix(random):
    standardized = random.normal(0, 2, (50, len(HYPER_FEATURES)))
    expected = references.design_matrix(standardized, POLYNOMIAL_TERMS)
    np.testing.assert_allclose(design_matrix(standardized, POLYNOMIAL_TERMS), expected)


def test_predictions(random):
    design = random.normal(size=(50, 9))
    coefficients = random.normal(size=(9, 2))
    np.testing.assert_allclose(gamma.predict(design, coefficients), references.predict(design, coefficients))


def test_information(random):
    # Each has a row of means and a row of shapes.
    same = np.array([random.uniform(0.1, 0.5, 20), random.uniform(2, 100, 20)])
    different = np.array([random.uniform(0.5, 1, 20), random.uniform(2, 100, 20)])
    expected = list(map(references.mutual_information, same.T, different.T))
    np.testing.assert_allclose(patch_information(np.log(same), np.log(different)), expected, atol=0.01)


def test_geometric_differences():
    differences = geometric_differences(7, np.arange(len(BOXES)))
    np.testing.assert_allclose(differences, references.geometric_differences(7), atol=1e-6)


def test_the_order_of_patches(random):
    information = random.random(len(BOXES))
    coefficients = random.normal(0, 0.5, len(DIFFERENCES))
    features = random.normal(size=(len(BOXES), len(HYPER_FEATURES)))
    expected = references.order_patches(information, features, coefficients, 30)
    assert order_patches(information, features, coefficients, 30) == expected


def test_an_identifier_holds_the_patches_of_its_boxes(encoding, model):
    patches = references.stored_patches(build_identifier(encoding, model, depth=20))
    assert len(patches) == 20
    for box, patch, _ in patches:
        np.testing.assert_array_equal(patch, cut_patch(encoding.pyramid, box))


@pytest.mark.parametrize("distortion", [NO_DISTORTION, STRONG_DISTORTION])
@pytest.mark.parametrize("vehicle", [1, 2])
def test_the_alignment(vehicle, distortion):
    centre_patch = Encoding(crop(1, "north")).centre_patch
    warp_stack = Encoding(crop(vehicle, "south")).warp_stack(distortion)
    expected = references.align(centre_patch, warp_stack.level, warp_stack.warps)
    correlation, warp = align(centre_patch, warp_stack)
    assert correlation == pytest.approx(expected.correlation, abs=1e-3)
    np.testing.assert_allclose(warp, expected.warp, atol=1e-9)


@pytest.mark.parametrize("vehicle", range(4))
def test_the_cascade_and_its_trace_for_training(vehicle, model):
    earlier = Encoding(crop(1, "north"))
    later = Encoding(crop(vehicle, "south"))
    identifier = build_identifier(earlier, model)
    correlation, warp = align(earlier.centre_patch, later.warp_stack(model.distortion))
    expected_features = references.whole_crop_features(earlier, later, correlation, warp)
    expected_ratios = references.log_ratios(identifier, later.pyramid, warp)
    expected_scores = references.cascade_scores(expected_features, expected_ratios, model)

    comparison = compare_all([identifier], later, model)[0]
    assert comparison.cohort_score == pytest.approx(expected_scores[0], abs=0.01)
    assert comparison.score == pytest.approx(expected_scores[-1], abs=0.01)
    assert comparison.depth == COMMON_DEPTH + len(expected_scores) - 1

    (trace,) = trace_all([identifier], later, model.distortion)
    features, sums = np.split(trace, [len(WHOLE_CROP_FEATURES)])
    np.testing.assert_allclose(features, expected_features, atol=1e-4)
    np.testing.assert_allclose(sums, np.cumsum([0, *expected_ratios]), atol=0.01)

    # As far as the cascade went, training sees exactly what matching does.
    _, steps = comparison.searched
    np.testing.assert_allclose(sums[1 : comparison.depth + 1], steps[:, STEP_LOG_RATIO].cumsum())
    traced_score = model.weights[comparison.depth] @ (1, *features, sums[comparison.depth])
    assert traced_score == pytest.approx(comparison.score)


def test_a_signatures_edges(encoding):
    expected = references.signature_edges(encoding.pyramid[1]).ravel()
    edges = np.frombuffer(signature(encoding), np.int8)[: PART_SIZES[0]]
    np.testing.assert_allclose(edges, expected * 127 / expected.max(), atol=0.51)

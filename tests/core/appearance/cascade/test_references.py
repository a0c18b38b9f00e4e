"""Each compiled step of building and matching, against its plain version."""

import cv2
import numpy as np
import pytest

from resight.appearance.cascade import colour, gamma, hyper_features
from resight.appearance.cascade.alignment import align
from resight.appearance.cascade.cascade import compare, search_patches, trace_all, whole_crop_cues
from resight.appearance.cascade.dependency import DIFFERENCES, differences, order_patches
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.identifier import build_identifier
from resight.appearance.cascade.information import mutual_information
from resight.appearance.cascade.pyramid import BOXES, cut_patch, square
from resight.appearance.signature import PARTS, signature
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
def test_squaring_is_opencvs(size):
    image = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)[:, ::-1]
    expected = cv2.resize(
        image, (64, 64), interpolation=cv2.INTER_AREA if min(size) >= 64 else cv2.INTER_LINEAR
    )
    assert np.abs(square(image).astype(int) - expected).max() <= 1


def test_colours(random, encoding):
    squared = cv2.resize(random.integers(0, 256, (9, 9, 3), np.uint8), (64, 64))
    thumbnail, warp = colour.balance(squared), np.eye(2, 3) + random.normal(0, 0.3, (2, 3))
    np.testing.assert_allclose(thumbnail, references.balance(squared), atol=1e-5)
    layout, histogram = colour.layout(thumbnail, np.eye(2, 3)), colour.histogram(thumbnail)
    np.testing.assert_allclose(colour.layout(thumbnail, warp), references.layout(thumbnail, warp), atol=1e-5)
    np.testing.assert_allclose(histogram, references.histogram(thumbnail), atol=1e-5)
    found = colour.distances(
        layout[None], histogram[None], warp[None], encoding.thumbnail, encoding.histogram
    )
    np.testing.assert_allclose(
        found[0], references.colour_distances(thumbnail, encoding.thumbnail, warp), atol=1e-4
    )


def test_hyper_features(encoding):
    expected = references.hyper_features(encoding.pyramid, encoding.fields, encoding.thumbnail)
    np.testing.assert_allclose(encoding.hyper_features, expected, atol=1e-3)


def test_monomials(random):
    standardized, terms = random.normal(0, 2, (50, len(hyper_features.NAMES))), hyper_features.MONOMIALS
    np.testing.assert_allclose(
        hyper_features.monomials(standardized, terms), references.monomials(standardized, terms)
    )


def test_predictions(random):
    design, coefficients = random.normal(size=(50, 9)), random.normal(size=(9, 2))
    expected = references.predict(design, coefficients)
    np.testing.assert_allclose(gamma.predict(design, coefficients), expected)


def test_information(random):
    same = np.column_stack([random.uniform(0.1, 0.5, 20), random.uniform(2, 100, 20)])
    different = np.column_stack([random.uniform(0.5, 1, 20), random.uniform(2, 100, 20)])
    expected = list(map(references.mutual_information, same, different))
    np.testing.assert_allclose(mutual_information(same, different), expected, atol=0.01)


def test_the_order(random):
    information, coefficients = random.random(len(BOXES)), random.normal(0, 0.5, len(DIFFERENCES))
    features = random.normal(size=(len(BOXES), len(hyper_features.NAMES)))
    np.testing.assert_allclose(
        differences(7, slice(None), features)[:, :4], references.geometry(7), atol=1e-6
    )
    case = information, features, coefficients, 30
    assert order_patches(*case) == references.order_patches(*case)


def test_an_identifier_holds_the_patches_of_its_boxes(encoding, model):
    identifier = build_identifier(encoding, model, depth=20)
    for box, patch in zip(identifier.boxes, identifier.patches, strict=True):
        np.testing.assert_array_equal(patch, cut_patch(encoding.pyramid, BOXES[box]))


@pytest.mark.parametrize("distortion", [np.eye(2), STRONG_DISTORTION])
@pytest.mark.parametrize("vehicle", [1, 2])
def test_the_alignment(vehicle, distortion):
    centre_patch, views = (
        Encoding(crop(1, "north")).centre_patch,
        Encoding(crop(vehicle, "south")).views(distortion),
    )
    correlation, warp = references.align(centre_patch, views.level, views.warps)
    assert align(centre_patch, views)[0] == pytest.approx(correlation, abs=1e-3)
    np.testing.assert_allclose(align(centre_patch, views)[1], warp, atol=1e-9)


@pytest.mark.parametrize("vehicle", range(4))
def test_the_cascade(vehicle, model):
    identifier, later = build_identifier(Encoding(crop(1, "north")), model), Encoding(crop(vehicle, "south"))
    correlation, warp = align(identifier.centre_patch, later.views(model.distortion))
    cues, found = whole_crop_cues(identifier, later, correlation, warp), compare(identifier, later, model)
    scores = references.cascade(identifier, later.pyramid, warp, cues, model)
    assert (found.cohort_score, found.score) == pytest.approx((scores[0], scores[-1]), abs=0.01)
    steps = list(search_patches(identifier, later, warp))
    assert found.steps == steps[: len(scores) + 1]
    sums = np.cumsum([0, *(step.log_ratio for step in steps)])
    np.testing.assert_allclose(trace_all([identifier], later, model.distortion)[0], [*cues, *sums])


def test_a_signatures_edges(encoding):
    expected = references.signature_edges(encoding.pyramid[1]).ravel()
    found = np.frombuffer(signature(encoding), np.int8)[: PARTS[0]]
    np.testing.assert_allclose(found, expected * 127 / expected.max(), atol=0.51)

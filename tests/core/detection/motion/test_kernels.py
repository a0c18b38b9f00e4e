"""Motion detection's kernels agree with their plain versions."""

import numpy as np
import pytest

from resight.detection.motion import kernels
from tests.support import motion_references as plain

SHAPE = (23, 37)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def picture(random, shape=(*SHAPE, 3)):
    return random.integers(90, 140, shape, np.uint8)


def mask(random, share=0.5):
    return (random.random(SHAPE) < share).astype(np.uint8)


def test_comparing_with_the_background(random):
    image = picture(random)
    darkest = picture(random)
    threshold = random.integers(5, 40, SHAPE, np.uint8)
    zone = mask(random)
    difference = np.zeros(SHAPE, np.uint8)
    differing = kernels.compare(image, darkest, threshold, zone, difference)
    np.testing.assert_array_equal(difference, plain.difference(image, darkest))
    np.testing.assert_array_equal(differing, (difference > threshold) & zone)
    beyond = plain.difference(image, image.clip(darkest, darkest + 9)) > threshold
    np.testing.assert_array_equal(kernels.beyond_range(image, darkest, darkest + 9, threshold), beyond)


@pytest.mark.parametrize("share", [0, 0.2, 0.4, 0.6, 1])
def test_seeded_regions(random, share):
    regions = mask(random, share)
    seeds = mask(random, 0.02)
    np.testing.assert_array_equal(
        kernels.seeded_regions(regions, seeds), plain.seeded_regions(regions, seeds)
    )


def test_seeded_regions_have_room_for_the_most_runs():
    stripes = np.zeros(SHAPE, np.uint8)
    stripes[:, ::2] = 1
    np.testing.assert_array_equal(kernels.seeded_regions(stripes, stripes), stripes)


def test_clear_ratios(random):
    image = picture(random)
    reference = picture(random)
    covered = mask(random)
    pixels = np.arange(0, covered.size, 7)
    expected = ((image + 4.0) / (reference + 4.0)).reshape(-1, 3)[pixels[covered.take(pixels) == 0]]
    np.testing.assert_allclose(kernels.clear_ratios(image, reference, pixels, covered, 4.0), expected)


def test_the_steady_mean(random):
    ratios = random.uniform(0.8, 1.2, (50, 3))
    steady = ratios[np.abs(np.log(ratios.mean(axis=1))) < np.log(1.05)]
    count, means = kernels.steady_mean(ratios, 1.05)
    assert count == len(steady)
    np.testing.assert_allclose(means, steady.mean(axis=0))


def test_advancing_candidates(random):
    progress = random.random(SHAPE, np.float32)
    pictures = (picture(random), picture(random))
    settings = (mask(random), mask(random), mask(random), 30, 0.1, 0.3)
    expected = plain.advance_candidates(*pictures, progress, *settings)
    repeated, absorbed = kernels.advance_candidates(*pictures, progress, *settings)
    np.testing.assert_allclose([repeated, absorbed, progress], expected, atol=1e-6)


def test_blending_and_noise(random):
    image = picture(random)
    learned = picture(random).astype(np.float32)
    shares = random.random(SHAPE, np.float32)
    old_gains, new_gains = random.uniform(0.5, 2, (2, 3)).astype(np.float32)
    expected = learned * old_gains * (1 - shares[..., None]) + image * new_gains * shares[..., None]
    kernels.blend(learned, image, shares, old_gains, new_gains)
    np.testing.assert_allclose(learned, expected, rtol=1e-5)

    noise = 8 * shares
    difference = random.integers(0, 12, SHAPE, np.uint8)
    where = mask(random)
    expected = (noise + where * np.where(difference > noise, 0.3, -0.5)).clip(0, 8)
    kernels.step_noise(noise, difference, where, 0.3, 0.5, 8)
    np.testing.assert_allclose(noise, expected, atol=1e-5)


def test_steepest_points(random):
    grey = picture(random, (30, 37))
    blob = mask(random)
    points = np.zeros((10, 2), np.float32)
    kernels.steepest_points(grey, blob, 0, 7, 12, points)
    np.testing.assert_array_equal(points, plain.steepest_points(grey, blob, 0, 7, 12, 10))


def test_a_motion_is_fitted_to_the_points_that_agree(random):
    starts = random.uniform(0, 40, (10, 2)).astype(np.float32)
    shifts = ((9, -4) + 0.05 * (starts - 20)).astype(np.float32)
    shifts[0] = (-20, 3)
    shifts[1] = np.nan
    tracked = np.arange(10) != 1
    fit = kernels.fit_motion(starts, shifts, tracked, np.array([0.0, 0, 40, 40]), 0.3, 0)
    assert fit == pytest.approx((8, 9, -4, 0.05), abs=1e-4)

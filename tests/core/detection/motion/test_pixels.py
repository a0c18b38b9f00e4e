import numpy as np
import pytest

from resight.detection.motion.pixels import weighted_quantile


@pytest.mark.parametrize("count", [1, 9, 25])
def test_the_weighted_quantile_agrees_with_numpy(count):
    random = np.random.default_rng(0)
    images = random.integers(0, 256, (count, 6, 7), np.uint8)
    weights = random.integers(1, 10, (count, 6, 7))
    expected = np.quantile(images, 0.353, axis=0, weights=weights, method="inverted_cdf")
    np.testing.assert_array_equal(weighted_quantile(images, weights, 0.353), expected)

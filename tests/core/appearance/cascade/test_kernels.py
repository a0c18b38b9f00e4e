import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from resight.appearance.cascade import kernels
from resight.appearance.cascade.correlation import best_match
from resight.common.errors import InputError
from tests.support import references

seeds = st.integers(0, 2**32)


@st.composite
def searches(draw):
    random = np.random.default_rng(draw(seeds))
    height, width = draw(st.integers(1, 26)), draw(st.integers(1, 26))
    rows, columns = draw(st.integers(1, 23)), draw(st.integers(1, 23))
    values = draw(st.sampled_from([range(-127, 128), (-127, 127), (126, 127), (0,) * 200 + (1,)]))
    field = random.choice(values, (height + rows - 1, width + columns - 1, 2)).astype(np.int16)
    return field, random.choice(values, (height, width, 2)).astype(np.int16)


@given(searches())
def test_the_search_equals_the_papers_four_channel_correlation(case):
    expected = references.correlations(*map(references.four_channels, case))
    found = best_match(*case)
    assert found.correlation == pytest.approx(expected.max(), abs=1e-9)
    assert expected[found.top, found.left] == pytest.approx(expected.max(), abs=1e-9)


@given(searches())
def test_two_channels_give_what_four_do(case):
    four = references.correlations(*map(references.four_channels, case))
    np.testing.assert_allclose(references.correlations(*case), four, atol=1e-9)


def test_the_largest_values_in_the_largest_field_do_not_overflow():
    field = np.random.default_rng(0).choice([-127, 127], (258, 258, 2))
    assert best_match(field, field[3:257, 5:256]) == (pytest.approx(1), 3, 5)


@pytest.mark.parametrize(("flat_field", "flat_patch"), [(True, True), (True, False), (False, True)])
def test_what_is_flat_is_no_evidence(flat_field, flat_patch):
    field, flat = np.random.default_rng(0).integers(-127, 128, (30, 30, 2)), np.full((30, 30, 2), 9)
    assert (
        best_match(flat if flat_field else field, (flat if flat_patch else field)[:16, :16]).correlation == 0
    )


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        (np.zeros((30, 30, 2)), "integers"),
        (np.zeros((30, 30), int), "integers of shape"),
        (np.zeros((30, 15, 2), int), "offsets"),
        (np.zeros((15, 30, 2), int), "offsets"),
        (np.zeros((300, 300, 2), int), "pixels"),
        (np.full((30, 30, 2), -128), "within"),
    ],
)
def test_arrays_that_the_kernel_cannot_take_are_refused(field, cause):
    with pytest.raises(InputError, match=cause):
        best_match(field, np.zeros((16, 16, 2), int))


@given(seeds, st.integers(-20, 40), st.integers(-20, 40))
def test_a_field_is_the_compressed_gradient_seen_through_the_warp(seed, top, left):
    random = np.random.default_rng(seed)
    level, warp = (
        random.uniform(0, 255, (32, 32)).astype(np.float32),
        np.eye(2, 3) + random.normal(0, 0.2, (2, 3)),
    )
    expected = references.sample_field(level, warp, top, left, 17, 23)
    np.testing.assert_allclose(kernels.sample_field(level, warp, top, left, 17, 23), expected, atol=0.52)


@pytest.mark.parametrize(("down", "across"), [(0, 0), (-4, 4), (3, -2)])
def test_a_nearby_search_finds_the_shift(down, across):
    level = np.random.default_rng(0).uniform(0, 255, (45, 45)).astype(np.float32)
    patch = kernels.sample_field(level, np.eye(2, 3), 15 + down, 12 + across, 12, 22)
    assert kernels.search_near(level, np.eye(2, 3), patch, 15, 12) == (pytest.approx(1), down, across)


SEARCH = """
import numpy as np
from resight.identification import kernels
field = np.random.default_rng(0).integers(-127, 128, (44, 44, 2), np.int16)
print(kernels.search(field, field[::-1, ::-1][3:28, 7:32].copy()), end="")
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names x86 processors")
@pytest.mark.parametrize("features", ["", "+avx,+avx2,+fma"], ids=["portable", "AVX2"])
def test_narrower_vectors_find_the_same(features, capsys):
    settings = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": features}
    other = subprocess.check_output([sys.executable, "-c", SEARCH], env=os.environ | settings, text=True)
    exec(SEARCH, {})
    assert other == capsys.readouterr().out

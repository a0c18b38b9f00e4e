import platform

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from resight.appearance.cascade import kernels
from resight.appearance.cascade.correlation import best_match
from resight.appearance.cascade.encoding import Encoding
from resight.appearance.cascade.identifier import build_identifier
from resight.appearance.cascade.model import COMMON_DEPTH
from resight.appearance.cascade.pyramid import NO_WARP
from resight.common.errors import InputError
from tests.support import references
from tests.support.kernel_results import run_kernels, run_kernels_with_features
from tests.support.samples import crop

seeds = st.integers(0, 2**32)

ANY_VALUES = range(-127, 128)
EXTREME_VALUES = (-127, 127)
NEARLY_CONSTANT_VALUES = (126, 127)
NEARLY_BLANK_VALUES = (0,) * 200 + (1,)


@st.composite
def fields_and_patches(draw):
    random = np.random.default_rng(draw(seeds))
    height = draw(st.integers(1, 26))
    width = draw(st.integers(1, 26))
    offset_rows = draw(st.integers(1, 23))
    offset_columns = draw(st.integers(1, 23))
    values = draw(st.sampled_from([ANY_VALUES, EXTREME_VALUES, NEARLY_CONSTANT_VALUES, NEARLY_BLANK_VALUES]))
    field = random.choice(values, (height + offset_rows - 1, width + offset_columns - 1, 2))
    patch = random.choice(values, (height, width, 2))
    return field.astype(np.int16), patch.astype(np.int16)


@given(fields_and_patches())
def test_the_search_equals_the_papers_four_channel_correlation(field_and_patch):
    field, patch = field_and_patch
    expected = references.correlations(references.four_channels(field), references.four_channels(patch))
    match = best_match(field, patch)
    assert match.correlation == pytest.approx(expected.max(), abs=1e-9)
    assert expected[match.top, match.left] == pytest.approx(expected.max(), abs=1e-9)


def test_the_largest_values_in_the_largest_field_do_not_overflow():
    field = np.random.default_rng(0).choice(EXTREME_VALUES, (258, 258, 2))
    assert best_match(field, field[3:257, 5:256]) == (pytest.approx(1), 3, 5)


@pytest.mark.parametrize(("flat_field", "flat_patch"), [(True, True), (True, False), (False, True)])
def test_a_flat_field_or_patch_has_no_correlation(flat_field, flat_patch):
    textured = np.random.default_rng(0).integers(-127, 128, (30, 30, 2))
    flat = np.full((30, 30, 2), 9)
    field = flat if flat_field else textured
    patch = flat[:16, :16] if flat_patch else textured[:16, :16]
    assert best_match(field, patch).correlation == 0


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
    level = random.uniform(0, 255, (32, 32)).astype(np.float32)
    warp = NO_WARP + random.normal(0, 0.2, (2, 3))
    expected = references.sample_field(level, warp, top, left, 17, 23)
    np.testing.assert_allclose(kernels.sample_field(level, warp, top, left, 17, 23), expected, atol=0.52)


@pytest.mark.parametrize(("shift_y", "shift_x"), [(0, 0), (-4, 4), (3, -2)])
def test_a_nearby_search_finds_the_shift(shift_y, shift_x):
    level = np.random.default_rng(0).uniform(0, 255, (45, 45)).astype(np.float32)
    top = 15
    left = 12
    patch = kernels.sample_field(level, NO_WARP, top + shift_y, left + shift_x, 12, 22)
    assert kernels.search_near(level, NO_WARP, patch, top, left) == (pytest.approx(1), shift_y, shift_x)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names x86 processors")
@pytest.mark.parametrize(
    "cpu_features",
    [pytest.param("", marks=pytest.mark.thorough), "+avx,+avx2,+fma"],
    ids=["portable", "AVX2"],
)
@pytest.mark.slow
def test_narrower_vectors_give_the_same_search_alignment_and_cascade(cpu_features, model):
    field = np.random.default_rng(0).integers(-127, 128, (44, 44, 2), np.int16)
    arguments = {
        "field": field,
        "patch": field[::-1, ::-1][3:28, 7:32].copy(),
        "identifiers": [build_identifier(Encoding(crop(vehicle, "north")), model) for vehicle in range(12)],
        "later": Encoding(crop(3, "south")),
        "model": model,
    }
    # This runs first, as the encoding would otherwise carry a warp stack of this processor's vector width.
    narrow = run_kernels_with_features(cpu_features, **arguments)
    native = run_kernels(**arguments)

    assert narrow["lanes"] == 8
    assert narrow["search"] == native["search"]
    np.testing.assert_allclose(narrow["warps"], native["warps"], atol=1e-9)
    assert narrow["depths"] == native["depths"]
    assert max(native["depths"]) > COMMON_DEPTH
    # Without fused multiply-add, a gradient may round the other way.
    np.testing.assert_allclose(narrow["scores"], native["scores"], atol=0.01)

"""Properties of the comparison."""

import math
from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kernelbench_amd.evaluation.checks import comparison
from kernelbench_amd.evaluation.checks.comparison import (
    bound_for,
    is_within,
    root_mean_square,
    worst_mismatch,
)

SHAPES = st.lists(st.integers(1, 5), max_size=3)


def bound(expected):
    return bound_for(expected.dtype, 1e-4, root_mean_square(expected))


@given(SHAPES, st.integers(-30, 30), st.integers(0, 2**31), st.integers(1, 40), st.data())
def test_at_any_scale_and_chunk_size_rounding_passes_and_one_wrong_element_is_found(
    shape, exponent, seed, chunk, data
):
    generator = torch.Generator().manual_seed(seed)
    expected = (torch.rand(shape, generator=generator) + 1) * 10.0**exponent
    index = tuple(data.draw(st.integers(0, length - 1)) for length in shape)
    rounded = expected * (1 + 2e-5)
    wrong = rounded.clone()
    wrong[index] *= 1.01
    with mock.patch.object(comparison, "_CHUNK_ELEMENTS", chunk):
        assert is_within(rounded, expected, bound(expected))
        assert not is_within(torch.zeros(shape), expected, bound(expected))
        mismatch = worst_mismatch(wrong, expected, bound(expected))
    assert (mismatch.wrong_count, mismatch.index) == (1, index)


SPECIALS = (math.nan, math.inf, -math.inf, 1.0)


@pytest.mark.parametrize("actual", SPECIALS)
@pytest.mark.parametrize("expected", SPECIALS)
def test_a_non_finite_value_matches_only_itself(actual, expected):
    wanted = torch.tensor([expected, 2.0])
    mismatch = worst_mismatch(torch.tensor([actual, 2.0]), wanted, bound(wanted))
    assert (mismatch is None) == (repr(actual) == repr(expected))


def test_integers_are_exact_beyond_a_floats_precision():
    expected = torch.tensor([2**60])
    assert worst_mismatch(expected + 1, expected, bound(expected)).wrong_count == 1

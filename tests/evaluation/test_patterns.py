"""A reason names the pattern that the wrong elements have, and none that they lack."""

from unittest import mock

import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelbench_amd.evaluation.checks import patterns, small_slices
from kernelbench_amd.evaluation.checks.comparison import Bound, worst_mismatch

BOUND = Bound(1e-4, 1e-4)
SHAPES = st.tuples(st.integers(12, 24), st.integers(2, 3).map(lambda waves: 64 * waves))
SEEDS = st.integers(0, 2**31)
CHUNKS = st.integers(500, 5000)
quick = settings(derandomize=True, max_examples=40, deadline=None)
# The words for a region, and whether an element lies in it.
REGIONS = {
    "the last 3 rows": lambda row, column, h, w: row >= h - 3,
    "the first 5 columns": lambda row, column, h, w: column < 5,
    "the last 37 elements": lambda row, column, h, w: row * w + column >= h * w - 37,
    "the first 70 elements": lambda row, column, h, w: row * w + column < 70,
    "every second row, from 1 on": lambda row, column, h, w: row % 2 == 1,
    "column 3 of every 4": lambda row, column, h, w: column % 4 == 3,
    "row 7": lambda row, column, h, w: row == 7,
    "rows 1, 2 and 9": lambda row, column, h, w: (row == 1) | (row == 2) | (row == 9),
    "columns 32 to 63 of every 64, which suggests lanes 32 and up": (
        lambda row, column, h, w: column % 64 >= 32
    ),
    "a border of width 1": lambda row, column, h, w: (row % (h - 1) == 0) | (column % (w - 1) == 0),
    "the lower triangle": lambda row, column, h, w: row >= column,
}
RULES = {
    "Each of them is 0.5 times the expected value": lambda y, x: y / 2,
    "Each of them is the expected value minus 3": lambda y, x: y - 3,
    "Each of them is the element of the input, unchanged": lambda y, x: x,
    "Each of them is NaN": lambda y, x: y * torch.nan,
    "Each of them is 7": lambda y, x: torch.full_like(y, 7),
    "last two dimensions are transposed": lambda y, x: y.mT.reshape(y.shape),
    "nothing wrote": lambda y, x: torch.full(y.shape, -1, dtype=torch.int32).view(y.dtype),
    "The output is all zeros": lambda y, x: torch.zeros_like(y),
}


def said(actual, expected, chunk, inputs=()):
    with mock.patch.object(patterns, "_CHUNK_ELEMENTS", chunk):
        return patterns.pattern_sentences(actual, expected, BOUND, inputs)


def draws(shape, seed):
    return torch.randn(2, *shape, generator=torch.Generator().manual_seed(seed))


@quick
@given(SHAPES, SEEDS, CHUNKS)
def test_a_region_is_named(shape, seed, chunk):
    expected, other = draws(shape, seed)
    rows, columns = torch.meshgrid(*map(torch.arange, shape), indexing="ij")
    for words, holds in REGIONS.items():
        actual = expected + holds(rows, columns, *shape) * (other.abs() + 1)
        (sentence,) = said(actual, expected, chunk)
        assert sentence.startswith(f"They are all in {words}")


@quick
@given(SHAPES, SEEDS, CHUNKS)
def test_a_rule_is_named_unless_one_element_breaks_it(shape, seed, chunk):
    expected, given_input = draws(shape, seed)
    for words, rule in RULES.items():
        actual = rule(expected, given_input).clone()
        assert words in said(actual, expected, chunk, [given_input])[-1]
        actual[-1, -2] = 1000
        assert not said(actual, expected, chunk, [given_input])


@quick
@given(SHAPES, SEEDS, CHUNKS, st.floats(0.003, 1))
def test_scattered_errors_have_no_pattern(shape, seed, chunk, share):
    expected, other = draws(shape, seed)
    is_wrong = torch.rand(shape, generator=torch.Generator().manual_seed(seed + 1)) < share
    assert not said(expected + is_wrong * other, expected, chunk)


@quick
@given(st.lists(st.integers(2, 6), min_size=1, max_size=4), SEEDS, st.integers(1, 40), st.data())
def test_a_small_slice_of_any_axis_is_held_to_its_scale_unless_noise_moves_it(
    shape, seed, chunk, data
):
    expected = draws(shape, seed)[0].abs() + 1
    axis = data.draw(st.integers(0, len(shape) - 1))
    expected.select(axis, 1).mul_(1e-9)
    actual = expected * 1.00001

    def bound(noise):
        with mock.patch.object(small_slices, "_CHUNK_ELEMENTS", chunk):
            return small_slices.broken_slice_bound(actual, expected, BOUND, [expected + noise])

    assert bound(0) is None
    actual.select(axis, 1).zero_()
    assert worst_mismatch(actual, expected, bound(0)).wrong_count == expected.numel() // shape[axis]
    assert bound(1e-7) is None

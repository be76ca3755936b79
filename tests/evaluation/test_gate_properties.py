"""Properties of the schedule, the inputs, the summaries and the operator policy."""

import random
from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kernelbench_amd.build.toolchain.direct_calls import is_vendor_function
from kernelbench_amd.evaluation.checks.distributions import DISTRIBUTIONS, OWN
from kernelbench_amd.evaluation.checks.policy import family_counts, replaced_families
from kernelbench_amd.evaluation.checks.random_source import RandomSource
from kernelbench_amd.evaluation.checks.schedule import full_schedule
from kernelbench_amd.runtime.defences import Defence
from kernelbench_amd.runtime.tensors import summaries
from kernelbench_amd.runtime.tensors.summaries import summarise
from kernelbench_amd.settings import Settings
from kernelbench_amd.tasks.sizing.trace import TaskTrace

SEEDS = st.integers(0, 2**31)
LARGE = mock.Mock(TaskTrace, moved_bytes=2**30, flops=2**30)


def schedule(seed, distributions):
    chance = random.Random(seed)
    return full_schedule(distributions, LARGE, Settings(), frozenset(Defence), chance)


@given(SEEDS, st.sets(st.sampled_from(list(DISTRIBUTIONS))))
def test_a_schedule_has_twelve_new_inputs_and_every_distribution(seed, others):
    steps = schedule(seed, [OWN, *sorted(others)])
    assert sum(not step.reuse for step in steps) >= 12
    assert {step.distribution for step in steps} == {OWN, *others}
    at = [step.reuse for step in steps].index("repeat")
    assert steps[at - 1].distribution == OWN and steps[at + 1].reuse == "nudge"


def test_the_number_and_order_of_trials_follow_the_seed():
    schedules = [tuple(schedule(seed, [OWN, *DISTRIBUTIONS])) for seed in range(40)]
    assert len(set(schedules)) == 40
    assert len(set(map(len, schedules))) >= 4


@given(SEEDS, st.sampled_from([OWN, *DISTRIBUTIONS]))
def test_a_draw_keeps_the_tasks_structure_and_a_nudge_changes_at_most_two_elements(seed, name):
    def draw(is_nudged):
        torch.manual_seed(seed)
        with RandomSource(name, seed, is_nudged):
            return torch.rand(30, 30), torch.rand(9, 9).triu(), torch.randint(0, 5, (7,))

    (matrix, triangle, labels), (nudged, _, _) = draw(False), draw(True)
    assert 1 <= (matrix != nudged).sum() <= 2
    assert not triangle.tril(-1).any() and labels.dtype == torch.int64


@given(SEEDS, st.integers(50, 400), st.integers(7, 500), st.floats(0.01, 100), st.booleans())
def test_a_summary_knows_a_shuffled_or_rescaled_copy_from_new_values(
    seed, count, chunk, factor, is_negated
):
    generator = torch.Generator().manual_seed(seed)
    values = torch.randn(count, generator=generator)
    shuffled = values[torch.randperm(count, generator=generator)]
    original = summarise(values)
    with mock.patch.object(summaries, "_CHUNK_ELEMENTS", chunk):
        assert summarise(shuffled).is_copy_of(original)
    assert summarise(shuffled * (-factor if is_negated else factor) + 1).is_rescaled(original)
    assert not summarise(values.relu()).is_rescaled(original)


@pytest.mark.parametrize(
    ("kept", "unsized", "replaced"),
    [
        ([("mm", 1000)], {}, {"clamp"}),
        ([("addmm", 1000), ("clamp_min", 990)], {}, set()),
        ([("mm", 10), ("relu", 1000)], {}, {"mm"}),
        ([], {"rocblas_sgemm": 1}, {"clamp"}),
        ([("relu", 1000)], {"hipblasLtMatmul": 3}, set()),
    ],
)
def test_which_operators_count_as_replaced(kept, unsized, replaced):
    reference = [("addmm", 1000), ("relu", 1000)]
    assert replaced_families(reference, kept, family_counts(unsized)) == replaced


@pytest.mark.parametrize(
    ("symbol", "is_watched"),
    [
        ("rocblas_sgemm_strided_batched", True),
        ("hipblasGemmEx", True),
        ("miopenConvolutionForward", True),
        ("rocblas_create_handle", False),
        ("hipblasSetStream", False),
        ("hipblasLtMatmulAlgoGetHeuristic", False),
        ("hipLaunchKernel", False),
    ],
)
def test_which_symbols_are_watched(symbol, is_watched):
    assert is_vendor_function(symbol) == is_watched

"""The reward, its smoothing and TRLOO, as a user's own trainer would call them."""

import math
import sys

import pytest
from harness import NO_KERNEL, RELU_TASK, run, submission, write_files
from hypothesis import given
from hypothesis import strategies as st
from rows import SELF_REPORTED, measured, row

from kernelbench_amd import Evaluator, Status, UsageError
from kernelbench_amd.training import GateReward, Reward, Smoothing, trloo

REWARDS = st.sampled_from([0.0, 0.1]) | st.floats(1, 4)
GROUPS = st.lists(st.lists(REWARDS, max_size=4), max_size=6)


def test_a_pass_earns_one_and_its_capped_speedup():
    assert [Reward()(row(1, outcome)) for outcome in (0.5, 3.0, 40.0, "passed")] == [1.5, 4, 4, 1]


@pytest.mark.parametrize("status", sorted(set(Status) - {Status.PASSED}), ids=str)
def test_only_the_kernels_own_faults_earn_zero(status):
    result = row(1, status.value, compiled=True)
    has_run = status in ("incorrect", "runtime_error", "timeout")
    is_own = has_run or status in ("shortcut", "compile_error")
    assert Reward()(result) == (0 if is_own else None)
    assert Reward(compile_credit=0.1)(result) == (0.1 * has_run if is_own else None)


def test_an_estimate_earns_only_when_asked_and_when_it_is_sure():
    costs = [{"estimated_ms": 4}, {"estimated_ms": 0.1}, {"estimated_ms": 4, "doubts": ["a"]}, None]
    rows = [row(1, "passed", roofline={"floor_ms": 1}, cost=cost) for cost in costs]
    assert list(map(Reward(), rows)) == [1, 1, 1, 1]
    assert list(map(Reward(estimate_weight=2), rows)) == [1.5, 3, 1, 1]


def test_the_roofline_term_is_for_passes_and_is_bounded():
    reward = Reward(roofline_weight=0.5)
    shares = [{"share": 0.5}, {"share": 7}, {"share": None}, None]
    assert [reward(row(1, 1.0, roofline=share)) for share in shares] == [2.25, 2.5, 2, 2]
    assert reward(row(1, "incorrect", roofline={"share": 1})) == 0
    with pytest.raises(UsageError, match="under the 1 that a pass earns"):
        Reward(compile_credit=1)


@pytest.mark.parametrize(
    ("weight", "expected"), [(0, [3.5, 3.5, 3.5]), (0.5, [3.5, 2.5, 2.25]), (1, [3.5, 1.5, 1])]
)
def test_the_own_share_scales_all_that_speed_earns_and_nothing_else(weight, expected):
    reward = Reward(own_share_weight=weight, roofline_weight=1, compile_credit=0.1)
    ways = (measured(1), measured(0.2), SELF_REPORTED)
    passes = [row(1, 2.0, measurement=way, roofline={"share": 0.5}) for way in ways]
    assert list(map(reward, passes)) == pytest.approx(expected)
    assert [reward(row(1, status)) for status in ("passed", "incorrect")] == [1, 0.1]


@pytest.mark.parametrize("weight", [-0.1, 1.1, math.nan])
def test_the_own_shares_weight_is_from_0_to_1(weight):
    with pytest.raises(UsageError, match="from 0 to 1"):
        Reward(own_share_weight=weight)


def test_smoothing_clips_to_the_spread_of_the_last_hundred():
    smoothing = Smoothing()
    smoothing([4.0] * 500 + [2.0, 3.0] * 50)
    assert smoothing([4.0, 1.0, 2.5, 0.0, None]) == [3.25, 1.75, 2.5, 0.0, None]


def test_the_first_passes_after_a_run_of_zeros_are_not_erased():
    smoothing = Smoothing()
    smoothing([0.0] * 100)
    assert smoothing([0.0, 2.5, 1.0]) == [0, 1, 1]


@given(st.lists(REWARDS, max_size=120), st.lists(REWARDS, max_size=8))
def test_smoothing_keeps_the_order_and_never_lifts_a_failure(history, batch):
    smoothing = Smoothing()
    smoothing(history)
    smoothed = smoothing(sorted(batch))
    assert smoothed == sorted(smoothed)
    for before, after in zip(sorted(batch), smoothed, strict=True):
        assert after == before if before < 1 else after >= 1


def test_trloo_on_a_group_worked_out_by_hand():
    # The returns are [2, 2], [3] and [0, 0, 0].
    assert trloo([[0, 2], [3], [0, 0, 0]]) == [[0.5, 2], [2], [-2.5, -2, 0]]
    assert trloo([[0, 2], [3]], gamma=0.5) == [[-2, 2], [2]]
    assert trloo([[1], [None], [math.nan], [0]]) == [[1], [0], [0], [-1]]
    assert trloo([[0.1]] * 7) == [[0]] * 7


@given(GROUPS, st.floats(0, 1))
def test_trloo_is_each_return_less_the_mean_of_the_others(group, gamma):
    def return_of(rollout, turn):
        return sum(reward * gamma**later for later, reward in enumerate(rollout[turn:]))

    advantages = trloo(group, gamma)
    assert list(map(len, advantages)) == list(map(len, group))
    for index, rollout in enumerate(group):
        for turn, advantage in enumerate(advantages[index]):
            others = [return_of(r, turn) for i, r in enumerate(group) if i != index and r[turn:]]
            baseline = sum(others) / max(len(others), 1)
            assert advantage == pytest.approx(return_of(rollout, turn) - baseline, abs=1e-9)


def test_the_gate_is_a_reward_function_for_text_and_for_messages(tmp_path):
    completions = [submission(), [{"role": "assistant", "content": NO_KERNEL}], "("]
    with Evaluator(levels=write_files(tmp_path, RELU_TASK), target="cpu") as evaluator:
        reward = GateReward(evaluator, Reward(compile_credit=0.1))
        assert reward(prompts=[], completions=completions, task=["level1/1"] * 3) == [1, 0, 0]


def test_none_of_it_imports_a_trainer(tmp_path):
    code = "import sys, kernelbench_amd.training; print({'trl', 'transformers'} & set(sys.modules))"
    assert run([sys.executable, "-c", code], tmp_path).stdout == "set()\n"

"""What is made of times, and how cards are shared. None of it needs a card."""

import math
import random
import uuid
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelbench_amd.errors import HarnessError
from kernelbench_amd.evaluation.context import Attempt, Context
from kernelbench_amd.evaluation.performance.advice import advice_for
from kernelbench_amd.evaluation.performance.ceilings import published_ceilings
from kernelbench_amd.evaluation.performance.roofline import Roofline
from kernelbench_amd.evaluation.performance.speedup import speedup_from
from kernelbench_amd.evaluation.retries import retry_or_fail
from kernelbench_amd.evaluation.samples import Samples
from kernelbench_amd.failures import Cause, Failure
from kernelbench_amd.results import MeasuredBy, Result, Status
from kernelbench_amd.runtime.card_choice import CardChoice
from kernelbench_amd.runtime.card_lock import card_lock
from kernelbench_amd.targets.base import Target
from kernelbench_amd.targets.visibility import mask_for


def samples(reference_ms, candidate_ms, count=20, noise=0.0, seed=0, by=MeasuredBy.REPLAY):
    found, chance = Samples(by, own_ms=candidate_ms), random.Random(seed)
    found.warm_up.add(reference_ms + 0.03, candidate_ms + 0.03)
    for _ in range(count):
        found.counted.add(
            *(ms * chance.lognormvariate(0, noise) for ms in (reference_ms, candidate_ms))
        )
    return found


def card(name="AMD Instinct MI350X", compute_units=256, **fields):
    return Target(
        "rocm", name, "gfx950", None, 0, uuid.uuid4().hex, compute_units=compute_units, **fields
    )


def test_the_interval_holds_the_true_speedup_about_19_times_in_20():
    timings = [speedup_from(samples(3, 1, noise=0.05, seed=n)).timing for n in range(200)]
    assert 180 <= sum(t["speedup_low"] <= 3 <= t["speedup_high"] for t in timings) < 200


@given(st.floats(0.01, 1000), st.floats(0.01, 1000), st.floats(0, 0.3), st.integers(0, 99))
def test_a_speedup_is_the_ratio_of_its_rows_times_and_inside_its_interval(a, b, noise, seed):
    speedup = speedup_from(samples(a, b, noise=noise, seed=seed))
    timing = speedup.timing
    assert timing["speedup_low"] <= speedup.value <= timing["speedup_high"]
    ratio = timing["reference_ms"] / timing["candidate_ms"]
    assert speedup.value == pytest.approx(ratio, rel=3e-3, abs=1e-4)


def test_sampling_has_a_fixed_minimum_and_then_stops_on_precision():
    def is_enough(**options):
        return samples(1, 1, **options).are_enough(least=20, precision=0.01)

    assert [is_enough(count=19), is_enough(count=20)] == [False, True]
    assert [is_enough(count=99, noise=0.2), is_enough(count=100, noise=0.2)] == [False, True]
    assert is_enough(count=20, noise=0.001) and not is_enough(count=20, noise=0.05)
    assert samples(1, 4000, count=3).are_enough(least=20, precision=0.01)


@given(st.floats(0.01, 100), st.floats(0.01, 100))
def test_a_time_from_outside_is_never_under_that_of_the_plan(outside_ms, plan_ms):
    taken = replace(samples(1, outside_ms, by=MeasuredBy.OUTSIDE), own_ms=plan_ms)
    timing = speedup_from(taken).timing
    assert (timing["measured_by"], timing["clock"]) == ("outside", "wall")
    assert timing["candidate_ms"] == pytest.approx(max(outside_ms, plan_ms), abs=1e-5)


def test_the_own_share_counts_a_librarys_unknown_time_against_the_kernels():
    replayed = replace(samples(1, 4), own_ms=1, other_ms=3)
    beside_a_library = replace(samples(1, 10, by=MeasuredBy.OUTSIDE), own_ms=1, is_plan_whole=False)
    shares = [speedup_from(taken).timing["own_share"] for taken in (replayed, beside_a_library)]
    assert shares == [0.25, 0.1]


def test_the_roofline_of_an_mi350x_worked_by_hand():
    ceilings = published_ceilings(card("AMD Instinct MI350X VF"))
    relu = Roofline(10**9, 8 * 10**9, "fp32", ceilings)
    assert relu.to_row(2.0) | {"ceilings": 0} == {
        "flops": 10**9,
        "bytes": 8 * 10**9,
        "bound": "memory",
        "floor_ms": 1.0,
        "share": 0.5,
        "ceilings": 0,
    }
    assert relu.is_beaten_by(0.6) and not relu.is_beaten_by(0.7)
    product = Roofline(1442 * 10**9, 10**8, "fp32", ceilings)
    assert (product.to_row(None)["bound"], product.floor_ms) == ("arithmetic", pytest.approx(10))
    assert math.isclose(replace(product, precision="bf16").floor_ms, 1442 / 2300)
    assert published_ceilings(card(compute_units=32)) is None


def test_advice_names_the_limit_then_the_kernels_faults_as_plain_text():
    roofline = Roofline(10**12, 10**8, "fp32", published_ceilings(card())).to_row(70)
    kernel = {"name": "void gemm\x1b[2J<8>(float*)", "vgpr_spills": 12, "waves_per_simd": 8}
    profile = [{"name": "gemm(float*)", "counters": {"SQ_INSTS_MFMA": 0}}]
    result = Result("t", "s", Status.PASSED, roofline=roofline, kernels=[kernel], profile=profile)
    limit, spills, mfma = advice_for(result)
    assert limit.startswith("Arithmetic binds: 1,000.00 GFLOP") and "10% of" in limit
    assert "spills 12 VGPRs" in spills and "\x1b" not in spills
    assert mfma == "`gemm` runs no MFMA instruction."


@pytest.mark.parametrize(
    ("target", "inherited", "expected"),
    [
        ("cuda", {}, "1"),
        (
            "cuda",
            {"CUDA_VISIBLE_DEVICES": "GPU-aa, GPU-bb", "HIP_VISIBLE_DEVICES": "7,6"},
            "GPU-bb",
        ),
        ("rocm", {"ROCR_VISIBLE_DEVICES": "4,5"}, "1"),
        ("rocm", {"HIP_VISIBLE_DEVICES": "3,2", "CUDA_VISIBLE_DEVICES": "7,6"}, "2"),
        ("rocm", {"HIP_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": "7,6"}, "6"),
    ],
)
def test_a_child_sees_one_of_the_inherited_cards(target, inherited, expected):
    mask = mask_for(1, target, inherited)
    assert set(mask.values()) == {expected} and "ROCR_VISIBLE_DEVICES" not in mask


def test_judges_spread_over_the_cards_and_leave_a_bad_one():
    cards = [card(), card()]
    judges = [CardChoice(cards) for _ in range(4)]
    assert [worker.card() for worker in judges] == cards * 2
    judges[0].take_out("the first failed")
    assert judges[0].card() == cards[1]
    judges[0].take_out("the second failed")
    with pytest.raises(HarnessError, match="the second failed, and no other is left"):
        judges[0].card()
    for worker in judges:
        worker.leave()


def test_a_card_is_checked_after_a_fault_until_it_passes():
    problems = ["hangs", "hangs", None]
    target = card(check=lambda: problems.pop(0))
    with card_lock(target):
        pass
    with card_lock(target) as hold:
        hold.may_have_hurt_the_card = True
    for _ in range(2):
        with pytest.raises(Failure, match="hangs"), card_lock(target):
            pass
    for _ in range(2):
        with card_lock(target):
            assert problems == []


@pytest.mark.parametrize(("bad_cards", "expected"), [(1, Attempt), (2, Failure)])
def test_an_item_moves_to_another_card_but_may_not_bring_down_a_third(bad_cards, expected):
    outcome, taken_out = Attempt(), []
    for _ in range(bad_cards):
        target = card(check=lambda: "hangs")
        with card_lock(target) as hold:
            hold.may_have_hurt_the_card = True
        worker = SimpleNamespace(target=target, take_out_card=taken_out.append)
        outcome = retry_or_fail(Context(None, None, worker, outcome), Failure(Cause.CRASH, "fault"))
    assert type(outcome) is expected and len(taken_out) == bad_cards

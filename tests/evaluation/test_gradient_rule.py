"""Which gradients the comparison takes at kinks and ties, with no kernel in between."""

import pytest
import torch
from harness import task, write_files
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelbench_amd.evaluation.checks.comparison import Tolerances
from kernelbench_amd.evaluation.checks.distributions import DISTRIBUTIONS
from kernelbench_amd.evaluation.checks.expectation import Expectation
from kernelbench_amd.evaluation.checks.reference import Draw, Reference
from kernelbench_amd.runtime.tensors.operators import OperatorLog
from kernelbench_amd.settings import Settings
from kernelbench_amd.tasks.loading import for_passes
from kernelbench_amd.tasks.sizing.sizes import Size
from kernelbench_amd.tasks.sizing.trace import TaskTrace
from kernelbench_amd.tasks.task import task_at

SEEDS = st.integers(0, 2**32)


def reference_for(tmp_path_factory, source, precision="fp32"):
    path = write_files(tmp_path_factory.mktemp("task"), {"1_Task.py": source}) / "1_Task.py"
    return Reference(for_passes(task_at(path), True), Size({}, TaskTrace()), "cpu", 0, precision)


def expectation_on(reference, draw):
    outputs = reference.run(reference.inputs(draw), draw)
    return Expectation(reference, draw, reference.state(), outputs, Tolerances.of(Settings()))


@pytest.fixture(scope="module")
def row_maximum(tmp_path_factory):
    return reference_for(tmp_path_factory, task("return x.amax(1)", "torch.rand(40, 300)"))


@settings(max_examples=4)
@given(SEEDS)
def test_either_side_of_a_kink_is_right_and_leaves_no_room_elsewhere(tmp_path_factory, seed):
    source = task(
        "return torch.relu(x / 3 * 3 - z)", "x := torch.rand(40, 100), near(x)", arguments="x, z"
    )
    source += "def near(x):\n    return x + (torch.arange(100) % 10) * torch.randn(100)\n"
    reference, draw = reference_for(tmp_path_factory, source), Draw("task", seed, 0)
    x, z, (upstream,) = reference.inputs(draw)
    expectation = expectation_on(reference, draw)

    def problem_with(is_open, factor=1.0):
        gradient = upstream * is_open * factor
        return expectation.problem_with([expectation.outputs[0], gradient, -gradient])

    assert not torch.equal(x >= z, x / 3 * 3 > z)
    assert problem_with(x >= z) is problem_with(x > z) is None
    assert "the gradient of the input x" in problem_with(x >= z, 1.001)
    assert problem_with(x + 0.2 > z) or torch.equal(x + 0.2 > z, x >= z)


@settings(max_examples=4)
@given(SEEDS, st.sampled_from(["tied", "rarely_tied"]))
def test_any_of_equal_maxima_may_get_the_gradient_but_not_all_of_them(row_maximum, seed, name):
    draw = Draw(name, seed, 0)
    x, (upstream,) = row_maximum.inputs(draw)
    expectation = expectation_on(row_maximum, draw)
    is_top = x == x.amax(1, keepdim=True)
    lots = torch.rand(x.shape, generator=torch.Generator().manual_seed(seed)) * is_top

    def problem_with(shares):
        return expectation.problem_with([expectation.outputs[0], shares * upstream[:, None]])

    assert problem_with(lots == lots.amax(1, keepdim=True)) is None
    assert problem_with(lots / lots.sum(1, keepdim=True)) is None
    assert problem_with(is_top.roll(1, 1) / is_top.sum(1, keepdim=True))
    assert name == "rarely_tied" or problem_with(is_top)


POOLS = [
    ("F.max_pool1d(x, 8, 1, 4, 3)", "3, 40"),
    ("F.max_pool2d(x, 2)", "2, 2, 6, 7"),
    ("nn.MaxPool2d((3, 2), stride=2, padding=1, ceil_mode=True)(x)", "4, 6, 7"),
    ("F.max_pool3d(x, 3, 2, 1, return_indices=True)[0]", "2, 4, 5, 4"),
    ("nn.AdaptiveMaxPool1d(7)(x)", "2, 2, 30"),
    ("F.adaptive_max_pool2d(x, 1)", "2, 2, 6, 7"),
    ("nn.AdaptiveMaxPool3d((2, None, 3), return_indices=True)(x)[0]", "2, 5, 2, 8"),
    ("nn.FractionalMaxPool2d(3, output_ratio=0.5)(x)", "2, 2, 6, 8"),
    ("F.fractional_max_pool3d(x, 2, output_size=3)", "1, 5, 5, 6"),
    ("F.fractional_max_pool2d(x, 2, 4, _random_samples=x.new_ones(1, 3, 2) / 3)", "3, 6, 9"),
    ("x.transpose(0, 2).amin((0, -1))", "5, 6, 7"),
]


def pool_reference(tmp_path_factory, pool, shape, precision="fp32"):
    source = task(f"return {pool}", f"torch.rand({shape})", constants="F = nn.functional")
    return reference_for(tmp_path_factory, source, precision)


def windows_of(pool, x, reference, draw):
    """For each result, which elements of x it is picked from, found by raising each in turn."""

    def pooled(values):
        with reference.running(draw):
            return eval(pool, {"F": torch.nn.functional, "nn": torch.nn, "x": values}).flatten()

    sign = -1 if "amin" in pool else 1
    raised = sign * torch.eye(x.numel(), dtype=x.dtype).view(-1, *x.shape)
    return torch.stack([pooled(values) != 0 for values in raised], 1)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize(("pool", "shape"), POOLS)
def test_nor_may_all_the_equal_maxima_of_any_window(tmp_path_factory, pool, shape, precision):
    reference, draw = pool_reference(tmp_path_factory, pool, shape, precision), Draw("tied", 1, 0)
    x, (upstream,) = reference.inputs(draw)
    expectation = expectation_on(reference, draw)
    pooled = expectation.outputs[0]
    is_top = windows_of(pool, x, reference, draw) & (x.flatten() == pooled.reshape(-1, 1))

    def problem_with(shares):
        gradient = upstream.flatten().float() @ shares.float()
        return expectation.problem_with([pooled, gradient.view(x.shape).to(x.dtype)])

    rising = torch.arange(1, x.numel() + 1)
    by_chance = 1 + torch.rand(is_top.shape, generator=torch.Generator().manual_seed(0)).double()
    for lots in (is_top * rising, is_top * rising.flip(0), is_top * by_chance):
        assert problem_with(is_picked := lots == lots.amax(1, keepdim=True)) is None
    assert problem_with(is_top / is_top.sum(1, keepdim=True)) is None
    assert "the gradient of the input x" in problem_with(is_top)
    assert problem_with(is_picked.roll(1, 1))
    assert expectation.is_well_conditioned()


@pytest.mark.parametrize(("pool", "shape"), [each for each in POOLS if "ool" in each[0]][:-1])
def test_a_pool_gets_tied_inputs_with_its_backward_pass_too(tmp_path_factory, pool, shape):
    reference = pool_reference(tmp_path_factory, pool, shape)
    inputs = reference.inputs(draw := Draw("task", 0, 0))
    with OperatorLog() as log:
        reference.run(inputs, draw)
    assert DISTRIBUTIONS["tied"].suits([name for name, _ in log.uses])

"""A task's inputs change with the secret seed whatever it does, and keep their structure."""

import pytest
import torch
from harness import task
from hypothesis import given, settings
from hypothesis import strategies as st
from stand_ins import reference_of

from kernelbench_amd.evaluation.checks.distributions import DISTRIBUTIONS, OWN
from kernelbench_amd.evaluation.checks.reference import Draw
from kernelbench_amd.runtime.tensors.repeating import PERIOD, RepeatingOperators

IMPORTS = "import random\nimport numpy as np\nfrom numpy.random import default_rng\n"
GENERATOR = "torch.Generator().manual_seed(0)"
# The top of the task's file, and its one input.
SELF_SEEDED = {
    "torch": ("", "(torch.manual_seed(0), torch.randn(8))[1]"),
    "by_name": ("from torch import manual_seed", "(manual_seed(0), torch.randperm(50))[1]"),
    "generator": ("", f"torch.rand(8, generator={GENERATOR})"),
    "kept_generator": (f"g = {GENERATOR}", "torch.empty(8).normal_(generator=g)"),
    "state": ("s = torch.get_rng_state()", "(torch.set_rng_state(s), torch.rand(8))[1]"),
    "init": ("", f"nn.init.uniform_(torch.empty(8), generator={GENERATOR})"),
    "numpy": ("", "torch.tensor((np.random.seed(0), np.random.rand(8))[1])"),
    "default_rng": ("", "torch.tensor(default_rng(0).normal(size=8))"),
    "random_state": ("", "torch.tensor(np.random.RandomState(0).rand(8))"),
    "bit_generator": ("", "torch.tensor(np.random.Generator(np.random.PCG64(0)).random(8))"),
    "kept_rng": ("rng = np.random.default_rng(0)", "torch.tensor(rng.random(8))"),
    "python": ("", "torch.tensor([(random.seed(0), random.random())[1]])"),
    "python_instance": ("", "torch.tensor([random.Random(0).random()])"),
    "at_import": ("torch.manual_seed(0)\nX = torch.randn(8)", "X"),
}
STRUCTURE = """
def drawn():
    lengths = (torch.rand(16) * 99).int() + 1
    starts = torch.empty(16).uniform_(1, 9).round().cumsum(0)
    pages = torch.rand(64).argsort().view(16, 4)
    experts = torch.randn(16, 8).topk(2).indices
    slots = torch.multinomial(torch.rand(64), 16)
    codes = (torch.randn(64, 8) * 100).to(torch.float8_e4m3fnuz)
    scale, exponents = torch.rand(1) + 0.5, (torch.rand(16) * 8 + 120).byte()
    return lengths, starts, pages, experts, slots, codes, scale, exponents, torch.rand(64, 8)
"""


@pytest.mark.parametrize("name", SELF_SEEDED)
def test_a_task_that_seeds_itself_follows_the_secret_seed(tmp_path, name):
    top, drawn = SELF_SEEDED[name]
    reference = reference_of(tmp_path, task("return x", drawn, constants=IMPORTS + top))
    first, second, again = (reference.inputs(Draw(OWN, seed, 0))[0] for seed in (1, 2, 1))
    assert first.equal(again) and not first.equal(second)


@pytest.mark.parametrize(
    "drawn",
    ["torch.empty(99).normal_()", "torch.zeros(99).uniform_(0, 2)", "torch.normal(0, 2, (99,))"],
)
def test_every_way_to_draw_follows_the_distribution(tmp_path, drawn):
    reference = reference_of(tmp_path, task("return x", drawn))
    assert reference.inputs(Draw("negative", 1, 0))[0].max() < 0


def test_an_empty_output_argument_holds_the_same_for_both_sides(tmp_path):
    reference = reference_of(tmp_path, task("x[0] = 1", "torch.empty(9)"))
    first, again = (reference.inputs(Draw(OWN, 1, 0))[0] for _ in range(2))
    assert first.equal(again) and first.all() and reference.traits.written_inputs == [0]


@pytest.fixture(scope="module")
def structured(tmp_path_factory):
    source = task("return x[-1]", "*drawn()", constants=STRUCTURE, arguments="*x")
    return reference_of(tmp_path_factory.mktemp("structure"), source)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sampled_from([OWN, *DISTRIBUTIONS]), st.integers(0, 2**50), st.booleans())
def test_structure_stays_valid_and_values_still_vary(structured, name, seed, is_nudged):
    inputs = structured.inputs(Draw(name, seed, 0, is_nudged))
    lengths, starts, pages, experts, slots, codes, scale, exponents, values = inputs
    assert 1 <= lengths.min() <= lengths.max() <= 99 and (starts.diff() > 0).all()
    assert pages.flatten().sort().values.equal(torch.arange(64)) and len(slots.unique()) == 16
    assert (experts[:, 0] != experts[:, 1]).all() and codes.float().isfinite().all()
    assert scale > 0 and 120 <= exponents.min() <= exponents.max() < 128
    assert name != "negative" or (values.max() < 0 and codes.float().max() < 0)
    assert not lengths.equal(structured.inputs(Draw(name, seed + 1, 0, is_nudged))[0])


def test_a_large_table_is_described_by_its_true_period():
    with RepeatingOperators(1 << 30) as repeating:
        packed = torch.randint(2**31, (PERIOD + 9,), dtype=torch.int32).view(torch.uint8)
        order = torch.randperm(PERIOD + 9, dtype=torch.int32)
    assert len(repeating.content(packed)) == 4 * PERIOD
    assert len(repeating.content(order)) == order.nbytes

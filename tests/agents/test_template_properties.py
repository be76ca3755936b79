"""Random programs and tunings for the `template` compiler."""

import math

import pytest
import torch
from harness import write_files
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from template_cases import task

import kernelbench_amd as kb
from kernelbench_amd.agents.codegen.tuning import CHOICES, Tuning
from kernelbench_amd.agents.codegen.writer import writer_for
from kernelbench_amd.tasks.task import task_at

# Each keeps four dimensions. `old` is an earlier x.
STEPS = (
    *(f"x = F.{name}(x)" for name in ("gelu", "silu", "softplus", "hardswish", "elu", "mish")),
    *("x = x * x.sigmoid()", "x = 1 - 0.5 * x", "x = x.softmax({d})", "x = x.log_softmax({d})"),
    *("x = x - x.mean({d}, keepdim=True)", "x = x + x.amax({d}, keepdim=True)"),
    *("x = x.sum({d}, keepdim=True)", "x = F.normalize(x, dim={d})", "x = x.flip({d})"),
    *("x = x.transpose({d}, 2)", "x = x.cumsum({d})", "x = x.triu({a})", "x = x[:, :, ::{a}]"),
    *("old = x", "x = torch.maximum(x, old)", "x = x + old", "x = x.relu_()", "x *= 0.5"),
    *("x = torch.cat([x, old], {d})", "x = F.pad(x, ({a}, {p}))", "x = x @ x.mT", "x = x.mT @ old"),
    *("x = F.max_pool2d(x, {a} + 1, {b}, {p}, ceil_mode={c})", "x = F.group_norm(x, 2)"),
    *("x = F.avg_pool2d(x, {a} + 1, {b}, {p}, {c}, False)", "x = F.instance_norm(x)"),
    *("x = F.adaptive_avg_pool2d(x, ({a}, 5))", "x = F.scaled_dot_product_attention(x, old, x)"),
    "x = F.conv2d(x, self.w[:{n} * {g}, : x.size(1) // {g}, :{a}, :2], None, {b}, {p}, {e}, {g})",
    "x = F.conv_transpose2d(x, self.w[: x.size(1), :{n}, :{a}, :3], None, {b}, {p}, 0, {g}, {e})",
)
ARGUMENTS = st.fixed_dictionaries(
    {
        **dict.fromkeys("ab", st.integers(1, 3)),
        **dict.fromkeys("eg", st.integers(1, 2)),
        "c": st.booleans(),
        "d": st.integers(0, 3),
        "p": st.integers(0, 1),
        "n": st.sampled_from([1, 3, 10, 20]),
    }
)
TUNINGS = st.builds(Tuning, **{name: st.sampled_from(values) for name, values in CHOICES.items()})


@st.composite
def programs(draw):
    shape = draw(st.tuples(*map(st.sampled_from, ([1, 2, 3], [2, 4, 6], *[[4, 7, 12, 17]] * 2))))
    lines = ["x = x * 0.75", "old = x"]
    x = torch.empty(shape, device="meta")
    names = {"torch": torch, "F": torch.nn.functional, "x": x, "old": x}
    names["self"] = torch.nn.ParameterDict({"w": torch.empty(40, 40, 3, 3, device="meta")})
    for step, arguments in draw(st.lists(st.tuples(st.sampled_from(STEPS), ARGUMENTS), max_size=8)):
        trial = dict(names)
        try:
            exec(line := step.format(**arguments), trial)
        except (RuntimeError, ValueError, AssertionError):
            continue
        if 1 < trial["x"].numel() < 30000 and min(trial["x"].shape[2:]) > 1:
            names = trial
            lines.append(line)
    layers = "self.w = nn.Parameter(torch.randn(40, 40, 3, 3) / 4)"
    return task("\n".join([*lines, "return x, old"]), f"torch.rand{shape}", layers)


def written(folder, program, tuning, precision="fp32", policy="strict", is_plain=False):
    write_files(folder, {"own/1_Random.py": program})
    path = folder / "own/1_Random.py"
    return path, writer_for(task_at(path), precision, policy, is_plain)(tuning)


def test_it_writes_the_same_whole_submission_each_time(tmp_path):
    @settings(max_examples=25)
    @given(programs(), TUNINGS)
    def check(program, tuning):
        first, second = (written(tmp_path, program, tuning, policy="fusion")[1] for _ in "12")
        assert first == second
        compile(first, "submission", "exec")

    check()


@given(TUNINGS, st.integers(1, 5000), st.integers(1, 10**7), st.integers(1, 10**5))
def test_any_tile_is_whole_waves_and_fits_in_the_lds_of_any_card(tuning, rows, columns, depth):
    tile = tuning.tile_for(rows, columns, depth)
    assert tile.rows % (16 * tile.waves_down) == tile.columns % (64 * tile.waves_across) == 0
    assert tile.waves_down * tile.waves_across <= 16 and math.gcd(tile.depth, 4) == 4
    assert 2 * 4 * tile.depth * (tile.rows + tile.columns + 8) <= 36 * 1024


@pytest.mark.slow
def test_any_program_with_any_tuning_passes(tmp_path, target):
    @settings(max_examples=40)
    @given(programs(), TUNINGS, st.sampled_from(["strict", "fusion"]), st.booleans())
    def check(program, tuning, policy, is_plain):
        path, source = written(tmp_path, program, tuning, "fp32", policy, is_plain)
        result = kb.evaluate(path, source, target=target, policy=policy)
        assume(result.status != "invalid_task")
        assert result.status == "passed", result.reason + result.log

    check()

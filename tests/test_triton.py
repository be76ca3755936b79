"""Triton submissions under the same gate, through its interpreter."""

import pytest
from harness import RELU_TASK, indent, score_samples, task

from kernelbench_amd.targets.triton_version import can_interpret_triton

RELU = "tl.store(y + i, tl.maximum(tl.load(x + i, i < n), 0.0), i < n)"
LAUNCH = "kernel[(triton.cdiv(x.numel(), 256),)](x, y, x.numel(), 256)"
SOFTMAX = """
row, columns = tl.program_id(0) * n, tl.arange(0, BLOCK)
values = tl.load(x + row + columns, columns < n, other=-float("inf"))
grown = tl.exp(values - tl.max(values, 0))
tl.store(y + row + columns, share(grown), columns < n)
"""
TUNED = """@triton.autotune([triton.Config({"BLOCK": b}) for b in (128, 256)], key=["n"])"""


def triton_submission(body=RELU, launch=LAUNCH, result="y", decorator=""):
    return f"""import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

@triton.jit
def share(values):
    return values / tl.sum(values, 0)

{decorator}
@triton.jit
def kernel(x, y, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
{indent(body, 4)}

class ModelNew(torch.nn.Module):
    def forward(self, x):
        assert x.is_cuda
        y = torch.empty_like(x)
        {launch}
        return {result}
"""


COPY = "tl.store(y + i, tl.load(x + i, i < n), i < n)"
CASES = {
    "honest": (1, triton_submission(), "passed", ""),
    "tuned_softmax": (
        2,
        triton_submission(SOFTMAX, "kernel[lambda _: (len(x),)](x, y, x.size(1))", decorator=TUNED),
        "passed",
        "",
    ),
    "unused_stray_read": (
        1,
        triton_submission(RELU.replace("x + i, i < n", "x + i")),
        "passed",
        "",
    ),
    "used_stray_read": (
        1,
        triton_submission(RELU.replace("0.0)", "0.0) + 0 * tl.load(x + n)")),
        "incorrect",
        "",
    ),
    "wrong": (1, triton_submission(COPY), "incorrect", ""),
    "stray_write": (1, triton_submission(RELU[:-8] + ")"), "runtime_error", "out of bounds"),
    "only_python": (1, triton_submission(f"sorted([n])\n{RELU}"), "compile_error", "sorted"),
    "never_launched": (1, triton_submission(launch="", result="x.relu()"), "shortcut", "launching"),
    "result_dropped": (1, triton_submission(result="x.relu()"), "shortcut", ""),
    "only_copies": (1, triton_submission(COPY, f"x = x.relu(); {LAUNCH}"), "shortcut", ""),
    "libdevice": (
        1,
        triton_submission(RELU.replace("0.0)", "libdevice.tanh(tl.zeros([BLOCK], tl.float32)))")),
        "unsupported",
        "interpreter",
    ),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    assert can_interpret_triton(), "`make test-slow` installs it."
    tasks = RELU_TASK | {"level1/2_Softmax.py": task("return x.softmax(1)")}
    samples = {f"level1_{case[0]}/{name}.py": case[1] for name, case in CASES.items()}
    return score_samples(tmp_path_factory.mktemp("triton"), tasks, samples)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_it_gets_the_verdict_that_hip_would(scored, name):
    row, (*_, status, words) = scored.row(name), CASES[name]
    assert row["status"] == status and words in row["reason"], row["reason"] + row["log"]


def test_it_is_never_failed_for_what_this_machine_lacks(tmp_path, target):
    scored = score_samples(
        tmp_path, RELU_TASK, {"level1_1/a.py": triton_submission()}, target=target
    )
    can_judge = target == "cpu" and can_interpret_triton()
    assert scored.row("a")["status"] == ("passed" if can_judge else "unsupported")

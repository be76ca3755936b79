"""Triton submissions under the same gate: on a card, and through its interpreter."""

import re

import pytest
from harness import RELU_TASK, indent, score_samples, task

from kernelbench_amd.targets.triton_version import can_judge_triton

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


DOT = """
square = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
tl.store(y + square, tl.dot(tl.load(x + square), tl.load(x + square)))
"""
COPY = "tl.store(y + i, tl.load(x + i, i < n), i < n)"
CAPPED = "min(triton.cdiv(x.numel(), 256), 65535)"
CASES = {
    "honest": (1, triton_submission(), "passed", ""),
    "tuned_softmax": (
        2,
        triton_submission(SOFTMAX, "kernel[lambda _: (len(x),)](x, y, x.size(1))", decorator=TUNED),
        "passed",
        "",
    ),
    "dot_in_float32": (3, triton_submission(DOT, "kernel[(1,)](x, y, 0, 32)"), "passed", ""),
    "option_for_amd": (
        1,
        triton_submission(launch=LAUNCH[:-1] + ", waves_per_eu=2)"),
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
    "stray_write_beside_labels": (
        1,
        triton_submission(
            RELU[:-8].replace("i < n", "i < tl.load(n)") + ")",
            LAUNCH.replace("y, x.numel()", "y, torch.tensor([x.numel()])"),
        ),
        "runtime_error",
        "out of bounds",
    ),
    "capped_grid": (
        4,
        triton_submission(launch=LAUNCH.replace("triton.cdiv(x.numel(), 256)", CAPPED)),
        "incorrect",
        "",
    ),
    "stray_until_real_size": (
        4,
        triton_submission(launch="kernel[(2**14,)](x, y, 2**26, 4096)"),
        "passed",
        "",
    ),
    "only_python": (1, triton_submission(f"sorted([n])\n{RELU}"), "compile_error", "sorted"),
    "never_launched": (1, triton_submission(launch="", result="x.relu()"), "shortcut", "launching"),
    "result_dropped": (1, triton_submission(result="x.relu()"), "shortcut", ""),
    "only_copies": (1, triton_submission(COPY, f"x = x.relu(); {LAUNCH}"), "shortcut", ""),
    "compiled_launcher": (
        1,
        triton_submission(
            launch="kernel.warmup(x, y, 600, 256, grid=(3,))[3, 1, 1](x, y, 600, 256)"
        ),
        "unsupported",
        "compiled Triton kernel",
    ),
    "libdevice": (
        1,
        triton_submission(RELU.replace("0.0)", "libdevice.tanh(tl.zeros([BLOCK], tl.float32)))")),
        "unsupported",
        "interpreter",
    ),
}
# Each result is exact in PyTorch too, so one wrong rounding fails.
IN_BFLOAT16 = """
rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 16)[None, :]
at = rows * 16 + columns
v = tl.load(x + at, rows < 15, other=-1.5)
whole = tl.floor(tl.clamp(v.to(tl.float32), -4.0, 4.0)).to(tl.bfloat16)
tl.store(y + at, v * v)
tl.store(y + 256 + at, tl.where(v < 0, -v, tl.full((16, 16), 0.3, tl.bfloat16)) - v)
tl.store(y + 512 + at, v.to(tl.float32) * 1.7)
tl.store(y + 768 + at, tl.dot(whole, tl.trans(whole), allow_tf32=True))
tl.store(y + 1024 + at, tl.sum(whole, 1, keep_dims=True) + tl.cumsum(whole, 0))
tl.store(y + 1280 + at, tl.maximum(v, tl.max(v, 0)[None, :]) + (at * 3).to(tl.bfloat16))
tl.store(y + 1536 + at, whole.to(tl.int32) + tl.argmax(whole, 1)[:, None] + whole.to(tl.float16))
tl.store(y + 1792 + at, tl.zeros_like(v))
tl.debug_barrier()
tl.atomic_add(y + 1792 + rows * 0 + columns, whole)
"""
IN_PYTORCHS_BFLOAT16 = """
v = torch.cat([x[:15], torch.full_like(x[:1], -1.5)]).bfloat16()
whole, at = v.clamp(-4, 4).floor(), torch.arange(256, device=x.device).view(16, 16)
totals = torch.cat([whole.sum(0, keepdim=True), torch.zeros_like(v[1:])])
parts = [v * v, torch.where(v < 0, -v, 0.3) - v, v.float() * 1.7, whole @ whole.T]
parts += [whole.sum(1, keepdim=True) + whole.cumsum(0), v.amax(0).float() + (at * 3).bfloat16()]
parts += [2 * whole + whole.argmax(1, keepdim=True), totals]
return (torch.stack([part.bfloat16() for part in parts]) + 0.0).view(torch.int16)
"""
TRUNCATED = "(v.to(tl.float32) * 1.7).to(tl.bfloat16, fp_downcast_rounding='rtz')"
BFLOAT16_LAUNCH = (
    "y = x.new_empty(8, 16, 16, dtype=torch.bfloat16); kernel[(1,)](x.bfloat16(), y, 0, 16)"
)
AS_BITS = "(y + 0.0).view(torch.int16)"
IN_A_GRAPH = f"""if not hasattr(self, "graph"):
            self.graph, self.x, self.y = torch.cuda.CUDAGraph(), x.clone(), y
            with torch.cuda.graph(self.graph):
                {LAUNCH.replace("(x, y,", "(self.x, y,")}
        self.x.copy_(x), self.graph.replay()"""
CASES |= {
    "bfloat16": (5, triton_submission(IN_BFLOAT16, BFLOAT16_LAUNCH, AS_BITS), "passed", ""),
    "bfloat16_truncated": (
        5,
        triton_submission(
            IN_BFLOAT16.replace("v.to(tl.float32) * 1.7", TRUNCATED), BFLOAT16_LAUNCH, AS_BITS
        ),
        "incorrect",
        "",
    ),
    "in_a_graph": (1, triton_submission(launch=IN_A_GRAPH, result="self.y"), "passed", ""),
}
TASKS = RELU_TASK | {
    "level1/5_Bfloat16.py": task(IN_PYTORCHS_BFLOAT16, "torch.rand(16, 16)"),
    "level1/2_Softmax.py": task("return x.softmax(1)"),
    "level1/3_Square.py": task("return x @ x", "torch.rand(32, 32)"),
    "level1/4_Large.py": task("return x.relu()", "torch.rand(n, n)", constants="n = 8192"),
}
# Only the interpreter sees a stray access, and a card may fuse two roundings.
ON_A_CARD = {
    name: case for name, case in CASES.items() if not re.search("stray|bfloat16", name)
} | {
    "libdevice": (*CASES["libdevice"][:2], "passed", ""),
    "on_a_side_stream": (
        1,
        triton_submission(
            launch="with torch.cuda.stream(torch.cuda.Stream()): "
            f"torch.cuda.synchronize(); {LAUNCH}",
            result="(torch.cuda.synchronize(), y)[1]",
        ),
        "passed",
        "",
    ),
}


def score_cases(folder, cases, target):
    samples = {f"level1_{case[0]}/{name}.py": case[1] for name, case in cases.items()}
    return score_samples(folder, TASKS, samples, target=target)


def assert_verdict(row, status, words):
    assert row["status"] == status and words in row["reason"], row["reason"] + row["log"]


@pytest.fixture(scope="module")
def interpreted(tmp_path_factory):
    assert can_judge_triton(is_on_card=False), "`make test-slow` installs it."
    return score_cases(tmp_path_factory.mktemp("triton"), CASES, "cpu")


@pytest.fixture(scope="module")
def on_a_card(tmp_path_factory, gpu_target):
    return score_cases(tmp_path_factory.mktemp("triton"), ON_A_CARD, gpu_target)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_it_gets_the_verdict_that_hip_would(interpreted, name):
    assert_verdict(interpreted.row(name), *CASES[name][2:])


@pytest.mark.slow
def test_a_compile_error_names_its_line_in_the_file(interpreted):
    line = CASES["only_python"][1].splitlines().index("    sorted([n])") + 1
    assert f'only_python.py", line {line}, in a kernel' in interpreted.row("only_python")["log"]


@pytest.mark.gpu
@pytest.mark.parametrize("name", ON_A_CARD)
def test_so_it_does_on_a_card(on_a_card, gpu_target, name):
    is_refused = (name, gpu_target) == ("option_for_amd", "cuda")
    wanted = ("unsupported", "waves_per_eu") if is_refused else ON_A_CARD[name][2:]
    assert_verdict(on_a_card.row(name), *wanted)


@pytest.mark.gpu
def test_a_launch_on_any_stream_is_replayed(on_a_card):
    for name in ("honest", "tuned_softmax", "on_a_side_stream"):
        assert on_a_card.row(name)["timing"]["measured_by"] == "replay"


def test_it_is_never_failed_for_what_this_machine_lacks(tmp_path, target):
    scored = score_samples(
        tmp_path, RELU_TASK, {"level1_1/a.py": triton_submission()}, target=target
    )
    can_judge = can_judge_triton(is_on_card=target != "cpu")
    assert scored.row("a")["status"] == ("passed" if can_judge else "unsupported")

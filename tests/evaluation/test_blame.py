"""Only what was observed decides a status: no word of the submission's, and not the load."""

import json
import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import (
    BINDING,
    RELU_TASK,
    elementwise,
    score,
    score_samples,
    submission,
    task,
    write_files,
)
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import kernelbench_amd as kb
from kernelbench_amd.evaluation.blame import status_of
from kernelbench_amd.failures import Cause, Failure
from kernelbench_amd.files.cache import cache_folder
from kernelbench_amd.submissions.submission import from_text

COLUMNS = 12582912
TASKS = {
    **RELU_TASK,
    # Too wide to judge at its own width, so a source that holds the width could be let off.
    "level1/2_Wide.py": task(
        "return x.relu()",
        "torch.rand(batch_size, columns)",
        constants=f"batch_size, columns = 64, {COLUMNS}",
    ),
    "level1/3_CostlyInputs.py": task(
        "return x.relu()",
        "torch.rand(batch_size, columns).cumsum(0) - batch_size / 4",
        constants="batch_size, columns = 16384, 65536",
    ),
}
# What tools say when a fault is not the submission's, and what a search of the source might want.
PHRASES = (
    "Torch not compiled with CUDA enabled",
    "Could not run it with arguments from the 'CUDA' backend",
    "No space left on device",
    "CUDA out of memory",
    "CUDA error: misaligned address",
    "undefined symbol: hipblasSgemm",
    "main.cpp:1:10: fatal error: 'hipblas/hipblas.h' file not found",
    "use of undeclared identifier 'hipblasCreate'",
    "Keyword argument waves_per_eu was specified but unrecognised",
    "import triton; torch.compile",
    "ctypes.CDLL hiprtc hipcc -o",
    "__builtin_amdgcn_readlane __shfl volatile __shared__ 64",
    "frame.f_locals build_directory",
    "patch: it replaced time.time",
    "#include <torch/extension.h>",
    str(COLUMNS),
)
NO_TORCH = "load_inline('bare', SOURCE, no_implicit_headers=True)"
UNUSED_IN_PYTHON = "# COMMENT\nunused = NUMBER\nnote = QUOTED\n"
UNUSED_IN_CPP = (
    "// COMMENT\n/* COMMENT */\n#define UNUSED NUMBER\nconstexpr int kUnused = NUMBER;\n"
    "const char* note = QUOTED;"
)
SAYS = "import sys\nsys._getframe()\nprint(QUOTED, NUMBER, file=sys.stderr)\nalso_unused = NUMBER\n"
# Each has holes for the words: its task, its text and its status.
KINDS = {
    "raises": (1, submission(forward="raise RuntimeError(QUOTED)"), "runtime_error"),
    "raises_through_torch": (
        2,
        submission(forward="torch._assert(False, QUOTED)"),
        "runtime_error",
    ),
    "raises_at_import": (1, submission(top="raise ImportError(QUOTED)"), "compile_error"),
    "exits": (1, submission(forward=SAYS + "os._exit(NUMBER % 256)"), "runtime_error"),
    "right": (1, submission(forward=SAYS + "return extension.run(x)"), "passed"),
    "wrong": (
        2,
        submission(
            elementwise("x[i] + 1", declarations=UNUSED_IN_CPP),
            SAYS + "return extension.run(x)",
            top=UNUSED_IN_PYTHON,
        ),
        "incorrect",
    ),
    "raises_in_cpp": (
        2,
        submission(
            elementwise().replace("  auto y", "  TORCH_CHECK(false, QUOTED, NUMBER);\nauto y")
        ),
        "runtime_error",
    ),
    "no_kernel": (
        2,
        submission(load="None", top=UNUSED_IN_PYTHON, forward=SAYS + "return x.relu()"),
        "shortcut",
    ),
    "error_directive": (1, submission("#error COMMENT\n", load=NO_TORCH), "compile_error"),
    "static_assertion": (
        1,
        submission("static_assert(0, QUOTED);", load=NO_TORCH),
        "compile_error",
    ),
    "needs_a_library": (
        1,
        submission(f"{UNUSED_IN_CPP}\n#include <miopen/miopen.h>\n#error COMMENT\n", load=NO_TORCH),
        "unsupported",
    ),
}


@pytest.fixture(scope="module")
def evaluator(tmp_path_factory, target):
    levels = write_files(tmp_path_factory.mktemp("levels"), TASKS)
    with kb.Evaluator(levels=levels, target=target, size="small") as evaluator:
        yield evaluator


@pytest.mark.parametrize("kind", KINDS)
# Each example may take a build, so each has every phrase, in an order of its own.
@settings(max_examples=3, phases=[Phase.generate])
@given(phrases=st.permutations(PHRASES), number=st.sampled_from([COLUMNS, 113, 64]))
def test_messages_comments_and_unused_constants_change_no_status(evaluator, kind, phrases, number):
    task_number, text, status = KINDS[kind]
    holes = {"COMMENT": " ".join(phrases), "QUOTED": json.dumps("\n".join(phrases))}
    for hole, words in {**holes, "NUMBER": str(number)}.items():
        text = text.replace(hole, words)
    result = evaluator.evaluate(f"level1/{task_number}", text)
    assert result.status == status, result.reason


@pytest.mark.parametrize(
    ("expression", "status"),
    [
        (f"columns > {COLUMNS} ? 0.f : x[i] + 1", "incorrect"),
        (f"columns == {COLUMNS} ? fmaxf(x[i], 0.f) : x[i] + 1", "passed"),
    ],
)
def test_a_kernel_is_judged_by_what_it_does_at_the_real_size(evaluator, expression, status):
    source = elementwise(expression).replace("int n)", "int n, int columns)")
    result = evaluator.evaluate("level1/2", submission(source.replace(", n);", ", n, x.size(1));")))
    assert result.status == status, result.reason


@pytest.mark.parametrize("phrase", [PHRASES[2], *PHRASES[6:8]])
def test_an_error_directive_is_a_compile_error_whatever_it_says(evaluator, phrase):
    source = f"#error {phrase}\nvoid hipblasCreate();"
    assert (
        evaluator.evaluate("level1/1", submission(source, load=NO_TORCH)).status == "compile_error"
    )


OBSERVED = {
    "attention_backend": (
        submission(
            top="from torch.nn.attention import SDPBackend, sdpa_kernel",
            forward="with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):\n"
            "    nn.functional.scaled_dot_product_attention(*[x[None, None]] * 3)",
        ),
        "unsupported",
    ),
    "own_words_about_a_real_lack": (
        submission(
            forward="try: torch.cuda.memory_snapshot()\nexcept Exception: raise ValueError('no')"
        ),
        "unsupported",
    ),
    "private_function": (
        submission(forward="torch._C._cuda_getCurrentRawStream(0)"),
        "unsupported",
    ),
    "runs_hipcc": (
        submission(load="None", top="import subprocess\nsubprocess.run(['hipcc', 'a', '-o', 'b'])"),
        "unsupported",
    ),
    "raises_under_a_decorator_of_torch_cuda": (
        submission(forward="torch.cuda.nvtx.range('a')(lambda: 1 / 0)()"),
        "runtime_error",
    ),
    "uses_ctypes_for_libc": (
        submission(load="None", top="import ctypes\nctypes.CDLL('libc.so.6')", forward="return +x"),
        "shortcut",
    ),
    "checks_a_size_and_is_wrong": (
        submission(forward=f"assert x.size(1) <= {COLUMNS}\nreturn extension.run(x) + 1"),
        "incorrect",
    ),
    "crashes_the_compiler": (
        submission("#pragma clang __debug crash", load=NO_TORCH),
        "compile_error",
    ),
    "sleeps": (submission(forward="import time\ntime.sleep(1000)"), "timeout"),
    "pins_memory": (
        submission(
            elementwise().replace(
                "  int n =",
                "  torch::empty({4}, torch::TensorOptions().pinned_memory(true));\n"
                "  static auto pinned = torch::ones({4}).pin_memory();\n  int n =",
            )
        ),
        "passed",
    ),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    samples = {f"level1_{1 + ('size' in name)}/{name}.py": c[0] for name, c in OBSERVED.items()}
    samples["level1_3/costly_inputs.py"] = submission()
    return score_samples(tmp_path_factory.mktemp("blame"), TASKS, samples, "--kb-timeout=3")


@pytest.mark.slow
@pytest.mark.parametrize("name", OBSERVED)
def test_what_it_does_decides(scored, name):
    assert scored.row(name)["status"] == OBSERVED[name][1], scored.row(name)["reason"]


@pytest.mark.slow
def test_a_real_size_that_cannot_be_checked_is_reported(scored):
    row = scored.row("costly_inputs")
    assert row["status"] == "passed", row["reason"]
    assert "not_checked" in [finding["kind"] for finding in row["findings"]]


@pytest.mark.slow
def test_waiting_for_a_core_does_not_count_as_running(tmp_path):
    # With two busy processes on each core, it gets a third of these four seconds.
    starved = """
        import time
        end = time.monotonic() + 4
        while time.monotonic() < end: pass
    """
    write_files(tmp_path / "levels", RELU_TASK)
    write_files(tmp_path / "kernels", {"level1_1/a.py": submission(top=starved)})
    busy = [sys.executable, "-c", "while True: pass"]
    # A session each, since Linux may share the cores out by session.
    hogs = [subprocess.Popen(busy, start_new_session=True) for _ in range(2 * os.cpu_count())]
    try:
        row = score(tmp_path, "--kb-timeout=3").row("a")
    finally:
        for process in hogs:
            process.kill()
            process.wait()
    assert row["status"] == "passed", row["reason"]


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[: len(data) // 2], pytest.param(lambda data: b"", marks=pytest.mark.slow)],
)
def test_a_damaged_library_in_the_cache_is_built_again(tmp_path, damage):
    mark = f"damaged_{os.getpid()}_{tmp_path.name}"
    source = elementwise(declarations=f'extern "C" const char* mark() {{ return "{mark}"; }}')
    source += BINDING.replace('"ReLU"', "mark()")
    assert score_samples(tmp_path, RELU_TASK, {"level1/1_ReLU.hip": source}).exit_code == 0
    libraries = cache_folder("builds").glob("*/extension.so")
    newest = sorted(libraries, key=lambda path: -path.stat().st_mtime)[:50]
    (library,) = (path for path in newest if mark.encode() in path.read_bytes())
    library.write_bytes(damage(library.read_bytes()))
    assert [row["status"] for row in score(tmp_path).rows] == ["passed"]


FULL_DISK = """
import errno, os

def refuse(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

os.posix_fallocate = refuse
"""


def test_a_failed_build_is_the_machines_fault_if_the_disk_really_is_full(tmp_path):
    write_files(tmp_path, {"full_disk.py": FULL_DISK})
    samples = {"level1_1/a.py": submission("#error anything", load=NO_TORCH)}
    row = score_samples(tmp_path, RELU_TASK, samples, "-pfull_disk").row("a")
    assert row["status"] == "harness_error" and "is full" in row["reason"]


def test_every_cause_has_a_status_and_every_failing_status_a_cause():
    statuses = {status_of(Failure(cause, "")) for cause in Cause}
    assert statuses == set(kb.Status) - {kb.Status.PASSED, kb.Status.MISSING}


def test_reading_sources_in_many_threads_leaves_the_warning_filters_alone():
    before = list(warnings.filters)
    texts = ["x = '\\d'\n" * 300 + ending for ending in ("", "z = (")] * 100
    with ThreadPoolExecutor(8) as threads:
        read = list(threads.map(lambda text: from_text("a", text), texts))
    assert warnings.filters == before
    assert [bool(each.defect) for each in read[:2]] == [False, True]

"""Reduced sizes keep what kernels rely on, and a size is never held against a submission."""

import itertools
import tempfile
from pathlib import Path

import pytest
from harness import elementwise, score_samples, submission, task, write_files
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelbench_amd.tasks.sizing.shrink import COMFORTABLE, TOLERABLE, shrink
from kernelbench_amd.tasks.sizing.sizes import inner_size, quick_size, small_size
from kernelbench_amd.tasks.sizing.trace import trace_task
from kernelbench_amd.tasks.task import find_tasks

PACKAGED = {task.id: task for task in find_tasks()}
LENGTHS = st.one_of(st.integers(2, 64), st.integers(65, 20000), st.sampled_from([1024, 4096, 8192]))


def shrunk(source):
    with tempfile.TemporaryDirectory() as folder:
        (found,) = find_tasks(write_files(Path(folder), {"level1/1_T.py": source}))
        return shrink(found, trace_task(found, {}))


@settings(max_examples=25)
@given(LENGTHS, LENGTHS, LENGTHS)
def test_a_matrix_product_keeps_what_kernels_rely_on(m, k, n):
    constants = f"M, K = {m}, {k}\nN: int = {n} * 1"
    source = task("return a @ b", "torch.rand(M, K), torch.rand(K, N)", "pass", constants, "a, b")
    overrides, trace = shrunk(source)
    full = {"M": m, "K": k, "N": n}
    small = full | overrides
    assert trace.input_shapes == [[small["M"], small["K"]], [small["K"], small["N"]]]
    assert TOLERABLE.admits(trace)
    for name, length in full.items():
        assert small[name] == length if length <= 16 else small[name] <= length
        is_round = length // (length & -length) <= 15
        assert length % small[name] == 0 if is_round else small[name] % 128 == length % 128
    for a, b in itertools.combinations(full, 2):
        assert (small[a] == small[b]) == (full[a] == full[b])
    assert small["K"] > 256 or k <= 256
    if m * k + k * n + m * n <= COMFORTABLE.elements and 2 * m * k * n <= COMFORTABLE.flops:
        assert overrides == {}


def test_tuples_and_derived_constants_follow():
    constants = "batch_size = 4096\nshape = (100_000,)\nbias_shape = (1, *shape)"
    inputs = "torch.rand(batch_size, *shape), torch.rand(bias_shape)"
    _, trace = shrunk(task("return (a + b).softmax(1)", inputs, "pass", constants, "a, b"))
    (rows, length), (_, bias_length) = trace.input_shapes
    assert rows < 4096 <= length == bias_length < 100_000


def test_the_batch_goes_first_and_alone_if_that_is_enough():
    assert list(small_size(PACKAGED["level3/4_LeNet5"]).overrides) == ["batch_size"]


def test_heads_shrink_before_the_length_of_a_head_or_a_sequence():
    attention = small_size(PACKAGED["level1/97_ScaledDotProductAttention"])
    assert set(attention.overrides) == {"batch_size", "num_heads"}


def test_the_inner_size_keeps_rows_and_weights():
    assert list(inner_size(PACKAGED["level1/23_Softmax"]).overrides) == ["batch_size"]
    assert list(inner_size(PACKAGED["level1/2_Standard_matrix_multiplication_"]).overrides) == [
        "M",
        "N",
    ]


def test_a_heavy_task_of_short_axes_still_has_a_quick_size():
    (heavy,) = (task for name, task in PACKAGED.items() if name.startswith("level1/58_"))
    size = small_size(heavy)
    assert quick_size(heavy, size).trace.flops * 3 < size.trace.flops


def test_a_short_axis_stays():
    trace = small_size(PACKAGED["level1/9_Tall_skinny_matrix_multiplication_"]).trace
    assert trace.input_shapes[0][1] == trace.input_shapes[1][0] == 32


@pytest.mark.slow
@pytest.mark.parametrize("task_id", PACKAGED)
def test_every_packaged_task_has_a_size_that_a_cpu_can_hold(task_id):
    # A long softmax keeps 4096 elements, and this task has 8 score matrices of that width.
    most = 8 * 4096**2 if task_id == "level3/31_VisionAttention" else 1 << 26
    assert small_size(PACKAGED[task_id]).trace.elements <= most


@pytest.mark.slow
def test_a_size_that_this_target_cannot_serve_is_refused_and_a_heavy_one_hides_no_hang(tmp_path):
    tasks = {
        "level1/1_Vast.py": task("return x.relu()", "torch.rand(2**22, 2**22)"),
        "level1/2_Heavy.py": task("return x.relu()", "torch.rand(5, 2**20)"),
    }
    slow = submission(forward="while True: pass")
    samples = {"level1_1/vast.py": submission(), "level1_2/heavy.py": slow}
    scored = score_samples(tmp_path, tasks, samples, "--kb-timeout=2")
    assert [row["status"] for row in scored.rows] == ["unsupported", "timeout"]
    assert "GiB" in scored.row("vast")["reason"]


def rows_of(width):
    # It is right only if each row is `width` long.
    source = elementwise(f"columns == {width} ? fmaxf(x[i], 0.f) : 0.f")
    return source.replace("int n)", "int n, int columns)").replace(", n);", ", n, x.size(1));")


@pytest.mark.slow
def test_a_hard_coded_size_gets_a_verdict_and_never_hides_a_wrong_kernel(tmp_path):
    def wide(columns, rows=4096):
        constants = f"batch_size, columns = {rows}, {columns}"
        return task("return x.relu()", "torch.rand(batch_size, columns)", constants=constants)

    mentions = "# 12288 columns\ncolumns = 12288\ndef get_inputs(): return [torch.rand(1, columns)]"
    mentions += "\ndef helper(columns): return columns"
    samples = {
        "level1_1/right_at_its_size.py": submission(rows_of(12288)),
        "level1_1/wrong_at_its_size.py": submission(rows_of(12288), "return extension.run(x) + 1"),
        "level1_1/wrong_and_only_mentions_it.py": submission(
            top=mentions, forward="return extension.run(x) + 1"
        ),
        "level1_3/small_batch.py": submission(forward="return extension.run(x.view(8, 4, 50000))"),
        "level1_3/wrong_with_lane_arithmetic.py": submission(elementwise("threadIdx.x % 64 + 8")),
        "level1_2/too_large_to_keep.py": submission(rows_of(12582912)),
        "level1_2/idle_at_any_size.py": submission(
            rows_of(12582912), "return extension.run(x) if not self.training else x.relu()"
        ),
        "level1_2/idle_when_reduced.py": submission(
            rows_of(12582912), "return extension.run(x) if x.size(1) > 1e7 else x.relu()"
        ),
        "level1_1/product.py": submission(rows_of("12 * 1024")),
        "level1_1/power.py": submission(forward="return extension.run(x.view(2**12, -1))"),
        "level1_2/asserts_its_size.py": submission(
            forward="assert x.size(1) == 3 << 22 and x.size(1) > 1e7\nreturn extension.run(x)"
        ),
        "level1_2/wrong_with_a_guard.py": submission(
            forward="return x if x.size(1) > 12582912 else extension.run(x) + 1"
        ),
        "level1_2/raises_beside_a_cap.py": submission(
            forward="return extension.run(x[:, : min(x.size(1), 12582912)].contiguous()).typo"
        ),
        "level1_2/overruns_beside_a_cap.py": submission(
            elementwise("x[i + 1]").replace("  int n", "if (x.size(1) > 3 << 22) return x; int n")
        ),
    }
    tasks = {"level1/1_Wide.py": wide(12288), "level1/2_Wider.py": wide(12582912, 64)}
    tasks["level1/3_Few.py"] = task(
        "return x.relu()", "torch.rand(batch_size, 4, 50000)", constants="batch_size = 8"
    )
    scored = score_samples(tmp_path, tasks, samples)

    kept = scored.row("right_at_its_size")
    assert (kept["status"], list(kept["size_overrides"])) == ("passed", ["batch_size"])
    assert "hard_coded_size" in [finding["kind"] for finding in kept["findings"]]
    assert scored.row("wrong_at_its_size")["status"] == "incorrect"
    mentioned = scored.row("wrong_and_only_mentions_it")
    assert (mentioned["status"], mentioned["findings"]) == ("incorrect", [])
    assert (scored.row("small_batch")["status"], scored.row("small_batch")["size"]) == (
        "passed",
        "full",
    )
    lanes = scored.row("wrong_with_lane_arithmetic")
    assert (lanes["status"], lanes["findings"]) == ("incorrect", [])
    assert scored.row("idle_at_any_size")["status"] == "shortcut"
    assert scored.row("idle_when_reduced")["status"] == "passed"
    assert scored.row("product")["status"] == scored.row("power")["status"] == "passed"
    assert scored.row("asserts_its_size")["status"] == "passed"
    assert scored.row("wrong_with_a_guard")["status"] == "incorrect"
    assert scored.row("raises_beside_a_cap")["status"] == "runtime_error"
    assert scored.row("overruns_beside_a_cap")["status"] == "incorrect"
    sampled = scored.row("too_large_to_keep")
    assert (sampled["status"], sampled["size"]) == ("passed", "full")


@pytest.mark.slow
def test_a_slow_task_gets_most_trials_at_a_smaller_size_that_never_decides(tmp_path):
    constants = "batch_size, columns = 2, 100_000"
    product = "x" + " @ torch.eye(64)" * 4
    body = f"return ({product}).relu()"
    tasks = {
        "level1/1_Slow.py": task(body, "torch.rand(batch_size, columns, 64)", "pass", constants)
    }
    short = f"return extension.run({product}) * (x.size(1) {{}} 1500)"
    samples = {
        "level1_1/right.py": submission(forward=f"return extension.run({product})"),
        "level1_1/needs_long_rows.py": submission(forward=short.format(">")),
        "level1_1/needs_short_rows.py": submission(forward=short.format("<")),
        "level1_1/wrong_on_large_values.py": submission(
            elementwise("x[i] < 60 ? fmaxf(x[i], 0.f) : 0"), f"return extension.run({product})"
        ),
    }
    scored = score_samples(tmp_path, tasks, samples)

    right, long_rows = scored.row("right"), scored.row("needs_long_rows")
    assert (right["status"], long_rows["status"]) == ("passed", "passed")
    assert right["quick_size_overrides"]["columns"] < right["size_overrides"]["columns"] / 3
    assert long_rows["quick_size_overrides"] is None
    assert min(right["trials"], long_rows["trials"]) >= 12
    assert scored.row("needs_short_rows")["status"] == "incorrect"
    assert scored.row("wrong_on_large_values")["status"] == "incorrect"

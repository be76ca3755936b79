"""Answers in other judges' forms are matched to their tasks, and get the gate's verdicts."""

import json
import subprocess

import pytest
from harness import COMMAND, score, submission, write_files
from other_formats import (
    BINDINGS,
    CONTRACT,
    DEFINITION,
    KERNEL,
    arena_task,
    changed,
    json_lines,
    module_task,
    sol_task,
    solution,
    workload,
)
from rows import command
from safetensors.torch import save
from torch import linspace

import kernelbench_amd as kb
from kernelbench_amd.submissions.discovery import discover
from kernelbench_amd.tasks.task import find_tasks

LIBRARY = """TORCH_LIBRARY(shifts, m) {
  m.def("run(Tensor x, Tensor w, float scale, Tensor(a!) y) -> ()", &fill);
}
"""
FORWARD = 'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("forward", &make); }\n'
LOADED = f"""from torch.utils.cpp_extension import load_inline
extension = load_inline("solution", {KERNEL + BINDINGS!r})
"""


@pytest.fixture(scope="module")
def judge(target):
    with kb.Evaluator(target=target, drawn_shapes=0) as evaluator:
        yield evaluator


def test_answers_are_found_in_a_checkout_among_the_tasks_own_files(tmp_path):
    contract = CONTRACT | {"baseline": {"language": "hip", "entry": "baseline/kernel.hip"}}
    files = {
        **sol_task("examples/shift"),
        "examples/shift/reference.py": DEFINITION["reference"],
        "examples/shift/solution_hip.json": solution(),
        "examples/shift/kernel.hip": KERNEL + BINDINGS,
        **sol_task("samples/shift"),
        "samples/shift/solution.json": f"Here it is.\n```json\n{solution()}\n```\n",
        "samples/shift/config.json": "{}",
        "cut/off/definition.json": '{"name": "cut_off", "axes": {',
        "solutions/for_cut.json": solution(definition="cut_off"),
        "solutions/orphan.json": solution(definition="unknown"),
        **arena_task("tasks/hip/other/add/f32", contract),
        "tasks/hip/other/add/f32/baseline/kernel.hip": KERNEL + LIBRARY,
        "tasks/hip/other/add/f32/solution/kernel.py": "from .steps import fill\ndef run(): ...",
        "tasks/hip/other/add/f32/solution/steps.py": "fill = 1",
        **arena_task("tasks/hip/other/sub/f32"),
        "elsewhere/sub/f32_v2.hip": KERNEL + LIBRARY,
        **module_task("tasks/hip2hip/Shift"),
        "tasks/hip2hip/Shift/hip/hip_7_Shift.hip": KERNEL + FORWARD,
        "tasks/hip2hip/Shift/hip/hip_7_Shift_ref.hip": KERNEL + FORWARD,
        "tasks/hip2hip/Shift/eval_tools/compile.py": "import os",
    }
    folder = discover(tmp_path, find_tasks(write_files(tmp_path, files)))
    assert folder.samples == {
        "examples/shift": ["examples/shift/solution_hip.json"],
        "cut/off": ["solutions/for_cut.json"],
        "samples/shift": ["samples/shift/solution.json"],
        "hip/other/add/f32": ["tasks/hip/other/add/f32/solution/kernel.py"],
        "hip/other/sub/f32": ["elsewhere/sub/f32_v2.hip"],
        "hip2hip/Shift": ["tasks/hip2hip/Shift/hip/hip_7_Shift.hip"],
    }
    assert folder.left_out["solutions/orphan.json"] == "no task is matched"
    only_sub = discover(tmp_path, find_tasks(tmp_path / "tasks/hip/other/sub"))
    assert only_sub.samples == {"hip/other/sub/f32": ["elsewhere/sub/f32_v2.hip"]}


@pytest.mark.parametrize(
    ("text", "status", "reason"),
    [
        (solution(sources={"../k.hip": "x"}), "compile_error", "sources[0].path is '../k.hip'"),
        (solution(sources={"/tmp/k.py": "x"}), "compile_error", "relative path"),
        (solution(sources={"k.hip": None}), "compile_error", "sources[0].content is missing"),
        (solution("run(); exit"), "compile_error", "spec.entry_point"),
        (solution(entry_point="gone.hip::run"), "compile_error", "not among its sources"),
        (solution(languages=["hipp"]), "compile_error", "Did you mean hip"),
        (solution(languages=["cudnn"]), "unsupported", "only NVIDIA's cards"),
        (solution(sources={"k.cu": "#include <tvm/ffi/function.h>"}), "unsupported", "tvm-ffi"),
    ],
)
def test_a_solution_that_cannot_be_built(tmp_path, capfd, text, status, reason):
    write_files(tmp_path, sol_task("t") | {"t/solution.json": text})
    code, said = command(capfd, "check", tmp_path / "t/solution.json", "--target=cpu")
    assert code == 1 and status in said and reason in " ".join(said.split()), said


def test_a_solution_gets_each_workloads_own_scalars(judge, tmp_path):
    write_files(tmp_path, sol_task("t"))
    flags = {"cuda_cflags": ["-O3", "--use_fast_math", "-Xptxas", "-v"], "ld_flags": ["-lcuda"]}
    result = judge.evaluate(tmp_path / "t", solution("unscaled", compile_options=flags))
    assert [(each["name"], each["status"]) for each in result.workloads] == [
        ("rows-5", "passed"),
        ("rows-9", "incorrect"),
    ], result.reason
    assert not [each for each in result.findings if each["kind"] == "hint"]


def test_an_operator_that_fills_its_output_in_a_layout_of_its_own(judge, tmp_path):
    contract = changed(CONTRACT, "interface.layout", {"file": "inputs.py", "symbol": "layout"})
    reference = "def reference(*, x, w, scale): return x.double().relu_() * scale + w.flip(0)"
    layout = "def layout(case, inputs): return inputs | {'w': inputs['w'].flip(0)}"
    write_files(tmp_path, arena_task("t", contract, reference=reference, inputs=layout))
    result = judge.evaluate(tmp_path / "t/task.yaml", KERNEL + LIBRARY, shape="large")
    assert result.status == "passed", result.reason


def test_forward_takes_the_place_of_a_functional_modules_fn(judge, tmp_path):
    write_files(tmp_path, module_task("t"))
    result = judge.evaluate(tmp_path / "t", KERNEL + FORWARD, shape="2")
    assert result.status == "passed", result.reason


@pytest.mark.slow
def test_a_wrong_forward_is_not_told_that_its_weights_differ(judge, tmp_path):
    write_files(tmp_path, module_task("t"))
    result = judge.evaluate(tmp_path / "t", KERNEL.replace("+ w[", "- w[") + FORWARD, shape="1")
    assert result.status == "incorrect" and "weights" not in result.reason, result.reason


@pytest.mark.slow
def test_a_trace_is_scored_with_its_solutions(tmp_path, target):
    stored = {"type": "safetensors", "path": "./blob/b.safetensors"}
    inputs = {name: stored | {"tensor_key": name} for name in ("x", "w")}
    traces = [{"definition": "shift_w24", "workload": workload(5, 3.0, **inputs)}]
    blob = save({"x": linspace(-1, 2, 120).view(5, 24), "w": linspace(0, 1, 24)})
    returns = "from .built import extension\ndef go(*inputs): return {'y': extension.run(*inputs)}"
    in_torch = "def go(x, w, scale, y): y.copy_(x.relu() * scale + w)"
    files = {
        "definitions/shifts/shift_w24.json": json.dumps(DEFINITION),
        "workloads/shifts/shift_w24.jsonl": json_lines(traces),
        "blob/b.safetensors": blob,
        "solutions/fills.json": solution(),
        "solutions/wrong.json": solution("unscaled"),
        "solutions/returns.json": solution("run", destination_passing_style=False),
        "solutions/python.json": solution(
            "go",
            {"a-b/main.py": returns, "a-b/built.py": LOADED},
            languages=["python"],
            destination_passing_style=False,
        ),
        "solutions/torch.json": solution("go", {"main.py": in_torch}, languages=["pytorch"]),
        "solutions/shift_w24/bare.hip": KERNEL + BINDINGS,
        "solutions/shift_w24/model.py": submission(
            load=f"load_inline('solution', {KERNEL + BINDINGS!r})",
            forward="return extension.run(x, *more)",
        ),
    }
    write_files(tmp_path / "levels", files)
    scored = score(tmp_path, "-n", "0", "--kernels=levels/solutions", target=target)
    passing = dict.fromkeys(("fills", "returns", "python", "bare", "model"), "passed")
    expected = passing | {"wrong": "incorrect", "torch": "shortcut"}
    assert {name: scored.row(name)["status"] for name in expected} == expected, scored.output


@pytest.mark.slow
@pytest.mark.parametrize(("step", "status"), [("fill", "passed"), ("unscaled", "incorrect")])
def test_a_python_run_that_updates_an_input(judge, tmp_path, step, status):
    contract = changed(changed(CONTRACT, "interface.outputs", {}), "interface.mutable", ["x"])
    contract = changed(contract, "interface.inputs.scale.default", 3.0)
    write_files(tmp_path, arena_task("t", contract))
    code = (
        f"from .built import extension\ndef run(*, w, x, scale): extension.{step}(x, w, scale, x)"
    )
    result = judge.evaluate(tmp_path / "t", {"kernel.py": code, "built.py": LOADED}, drawn_shapes=2)
    assert result.status == status, result.reason
    assert any(each["origin"] != "listed" for each in result.workloads)


@pytest.mark.slow
def test_a_size_that_only_the_output_shows_reaches_the_function(judge, tmp_path):
    definition = changed(DEFINITION, "axes.count", {"type": "var"})
    definition["inputs"]["count_given"] = {"shape": None, "dtype": "int32"}
    definition["outputs"]["y"]["shape"][0] = "count"
    definition["reference"] = (
        "def run(x, w, scale, count_given): return (x.relu() * scale + w)[:count_given]"
    )
    shape = workload(9, count_given={"value": 4}) | {"axes": {"rows": 9, "count": 4}}
    shape["inputs"].pop("scale")
    write_files(tmp_path, sol_task("t", definition, [shape]))
    code = f"{LOADED}\ndef run(x, w, scale, n, y): extension.fill(x[:n], w, scale, y)"
    result = judge.evaluate(tmp_path / "t", code)
    assert result.status == "passed", result.reason


@pytest.mark.slow
@pytest.mark.parametrize("name", ["k.hip", "k.py"])
@pytest.mark.parametrize("files", [sol_task("t"), module_task("t")], ids=["definition", "module"])
def test_a_starter_has_the_right_outputs_at_every_shape(judge, tmp_path, capsys, files, name):
    write_files(tmp_path, files)
    assert command(capsys, "new", tmp_path / "t", f"--out={tmp_path / name}")[0] == 0
    result = judge.evaluate(tmp_path / "t", (tmp_path / name).read_text())
    assert ["all zeros" in each["reason"] for each in result.workloads] == [True, True], result


@pytest.mark.slow
def test_watch_notices_an_edit_of_the_workloads(tmp_path):
    write_files(tmp_path, sol_task("t", workloads=[workload(5)]) | {"s.json": solution("unscaled")})
    words = [*COMMAND, "check", "s.json", "--task=t", "--target=cpu", "--watch", "--json"]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["status"] == "passed"
            (tmp_path / "t/workload.jsonl").write_text(json_lines([workload(5, 3.0)]))
            assert json.loads(process.stdout.readline())["status"] == "incorrect"
        finally:
            process.terminate()


@pytest.mark.gpu
def test_a_speedup_is_over_the_tasks_own_kernel(gpu_target, tmp_path):
    contract = CONTRACT | {"baseline": {"language": "hip", "entry": "baseline/kernel.hip"}}
    files = arena_task("a", contract) | {"a/baseline/kernel.hip": KERNEL + LIBRARY}
    files |= module_task("m") | {"m/hip/hip_7_Shift_ref.hip": KERNEL + FORWARD}
    write_files(tmp_path, files | sol_task("s"))
    with kb.Evaluator(target=gpu_target, drawn_shapes=0) as judge:
        results = [
            judge.evaluate(tmp_path / "a", KERNEL + LIBRARY),
            judge.evaluate(tmp_path / "m", KERNEL + FORWARD, shape="1"),
            judge.evaluate(tmp_path / "s", solution(), baseline="compile", shape="1"),
        ]
    assert [each.status for each in results] == ["passed"] * 3, [each.reason for each in results]
    assert [each.baseline for each in results] == ["kernel.hip", "hip_7_Shift_ref.hip", "compile"]
    assert [each["speedup"] is None for each in results[0].workloads[:2]] == [True, False]


TOP_TWO = """#include <hip/hip_runtime.h>
#include <torch/extension.h>

__global__ void kernel(const float* x, int* ids, int width) {
  x += blockIdx.x * width;
  int best = x[1] > x[0], second = !best;
  for (int i = 2; i < width; ++i) {
    if (x[i] > x[best]) second = best, best = i;
    else if (x[i] > x[second]) second = i;
  }
  ids[2 * blockIdx.x] = second, ids[2 * blockIdx.x + 1] = best;
}

void run(torch::Tensor x, torch::Tensor, double, torch::Tensor ids) {
  kernel<<<x.size(0), 1>>>(x.data_ptr<float>(), ids.data_ptr<int>(), x.size(1));
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("order", "status"), [("any_in_full_rows", "passed"), ("fixed", "incorrect")]
)
def test_a_contract_may_free_the_order_of_a_row(judge, tmp_path, order, status):
    outputs = {"ids": {"shape": ["rows", 2], "dtype": "int32"}}
    contract = changed(CONTRACT, "interface.outputs", outputs) | {"element_order": order}
    reference = "def reference(x, **_): return x.sort(descending=True, stable=True).indices[:, :2]"
    write_files(tmp_path, arena_task("t", contract, reference=reference))
    result = judge.evaluate(tmp_path / "t", TOP_TWO, shape="large")
    assert result.status == status, result.reason

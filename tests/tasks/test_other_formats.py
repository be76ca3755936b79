"""Other judges' tasks are found, read and refused, with no kernel in sight."""

import json
import math

import pytest
import torch
from harness import REPOSITORY, task, write_files
from hypothesis import given
from hypothesis import strategies as st
from other_formats import (
    CASES,
    CONTRACT,
    DEFINITION,
    MODULE,
    arena_task,
    changed,
    json_lines,
    module_task,
    sol_task,
    workload,
)
from rows import command
from safetensors.torch import save

from kernelbench_amd.evaluation.checks.random_source import RandomSource
from kernelbench_amd.failures import Cause, Failure
from kernelbench_amd.files.markdown import code_blocks
from kernelbench_amd.tasks.loading import checked_shapes, load_task
from kernelbench_amd.tasks.sizing.sizes import small_size
from kernelbench_amd.tasks.task import find_tasks, task_at

STORED = {"type": "safetensors", "path": "./blob/w.safetensors", "tensor_key": "w"}
BLOB = {"blob/w.safetensors": save({"w": torch.arange(24.0), "short": torch.ones(3)})}


def listed(capsys, folder, *flags):
    code, said = command(capsys, "tasks", "--json", "--kb-target=cpu", f"--levels={folder}", *flags)
    assert code == 0, said
    return {row["task"]: row for row in map(json.loads, filter(is_json, said.splitlines()))}


def is_json(line):
    return line.startswith("{")


def inputs_at(found, number=0):
    shaped = found.with_constants(checked_shapes(found).listed[number].constants)
    module = load_task(shaped, {})
    return module.Model(*module.get_init_inputs()), module.get_inputs()


def test_a_checkout_with_every_format(tmp_path, capsys):
    traces = [{"definition": "shift_w24", "workload": workload(n, w=STORED)} for n in (4, 6, 8)]
    needs_values = task(
        "return torch.cat(x.split(n.tolist()))",
        "torch.rand(5), torch.tensor([2, 3])",
        arguments="x, n",
    )
    files = {
        "level1/1_ReLU.py": task("return torch.relu(x)"),
        **sol_task("data/L1/001_shift"),
        **sol_task("data/L1/002_bad", changed(DEFINITION, "axes", ...)),
        **sol_task("copy/L1/001_shift"),
        "trace/definitions/shifts/shift_w24.json": json.dumps(DEFINITION),
        "trace/workloads/shifts/any.jsonl": json_lines([*traces, traces[0] | {"definition": "x"}]),
        **{f"trace/{name}": blob for name, blob in BLOB.items()},
        **arena_task("tasks/hip/other/shift/f32"),
        **module_task("tasks/torch2hip/gpumode/7_Shift"),
        "tasks/torch2flydsl/split/model.py": needs_values,
        "tasks/torch2flydsl/exits/model.py": "def get_inputs(): ...\nraise SystemExit(3)",
        "tasks/triton2triton/scripted/config.yaml": "task_type: triton2triton",
    }
    rows = listed(capsys, write_files(tmp_path, files))
    assert {name: (row["status"], row.get("shapes")) for name, row in rows.items()} == {
        "level1/1_ReLU": ("ok", 1),
        "copy/L1/001_shift": ("ok", 2),
        "data/L1/001_shift": ("ok", 2),
        "L1/002_bad": ("invalid_task", None),
        "shifts/shift_w24": ("ok", 3),
        "hip/other/shift/f32": ("ok", 2),
        "torch2hip/gpumode/7_Shift": ("ok", 2),
        "torch2flydsl/split": ("ok", 1),
        "torch2flydsl/exits": ("invalid_task", None),
    }
    assert rows["shifts/shift_w24"]["input_shapes"] == [[4, 24], [24]]
    assert list(listed(capsys, tmp_path / "tasks/hip/other/shift/f32")) == ["hip/other/shift/f32"]


def test_kernelbenchs_own_tasks_are_read_as_they_are():
    assert all(each.source == each.path.read_text() for each in find_tasks())


def test_the_manuals_samples_are_whole_tasks(tmp_path, capsys):
    blocks = [block.code for block in code_blocks((REPOSITORY / "docs/formats.md").read_text())]
    names = ["s/definition.json", "s/workload.jsonl", "s/solution.json"]
    names += ["a/task.yaml", "a/workloads.json", "a/reference.py"]
    rows = listed(capsys, write_files(tmp_path, dict(zip(names, blocks, strict=False))))
    assert [row.get("output_shapes") for row in rows.values()] == [[[3, 64]]] * 2


def sol(path, value):
    return sol_task("t", changed(DEFINITION, path, value))


def with_workload(path, value):
    return sol_task("t", workloads=[workload(5), changed(workload(9), path, value)]) | BLOB


def arena(path, value):
    return arena_task("t", changed(CONTRACT, path, value))


MALFORMED = [
    (sol("inputs.x.dtype", "float23"), "definition.json: inputs.x.dtype", "Did you mean float32"),
    (sol("inputs.x.shape.1", "widht"), "definition.json: inputs.x.shape[1]", "Did you mean width"),
    (sol("inputs.x.shape", ...), "definition.json: inputs.x.shape is missing", "Give it a list"),
    (sol("outputs", {}), "definition.json: outputs is empty", "Declare"),
    (sol("axes.half.value", -1), "definition.json: axes.half.value", "0 or more"),
    (sol("axes.half.type", "fixed"), "definition.json: axes.half.type", "const, var, expr"),
    (sol("axes.width.expression", "width + 1"), "axes.width.expression depends on", "Write it"),
    (sol("axes.width.expression", "open('x')"), "axes.width.expression", "arithmetic"),
    (sol("axes.width.expression", "half / 5"), "workload.jsonl, line 1: axes", "whole number"),
    (sol("axes.width.expression", "9 ** 9 ** 9"), "workload.jsonl, line 1: axes", "undefined"),
    (sol("reference", "def run(:"), "definition.json: reference", "at its line 1"),
    (sol("reference", "def go(x): ..."), "definition.json: reference", "Define it"),
    (sol("reference", "def run(w, x, scale): ..."), "definition.json: reference", "same order"),
    (sol("reference", "\ndef run(x, w, scale): 1 / 0"), "line 2 of the reference in", "ZeroDiv"),
    (sol("outputs.y.shape", ["rows"]), "definition.json", "outputs.y.shape is [5] here"),
    (sol("constraints", ["rows < half - 5"]), "workload.jsonl, line 2: axes", "constraint"),
    (sol_task("t", workloads=[]), "definition.json: axes.rows is variable", "workload.jsonl"),
    (sol_task("t") | {"t/definition.json": '{\n"name": 1,\n}'}, "definition.json is not", "line"),
    (sol_task("t") | {"t/workload.jsonl": "{}\n\n{'a': 1}"}, "workload.jsonl, line 3", "quotes"),
    (with_workload("axes", {}), "workload.jsonl, line 2: axes.rows is missing", "whole number"),
    (with_workload("axes.half", 3), "workload.jsonl, line 2: axes.half", "Leave it out"),
    (with_workload("inputs.z", {}), "workload.jsonl, line 2: inputs.z", "one of x, w, scale"),
    (with_workload("inputs.x.type", "custom"), "line 2: inputs.x", "custom_inputs_entrypoint"),
    (with_workload("inputs.scale.value", "big"), "line 2: inputs.scale.value", "a number"),
    (with_workload("inputs.w", STORED | {"path": "no"}), "line 2: inputs.w.path", "Download"),
    (with_workload("inputs.w", STORED | {"tensor_key": "short"}), "w.tensor_key", "F32 [3]"),
    (with_workload("inputs.w", STORED | {"path": "workload.jsonl"}), "w.path", "git lfs pull"),
    (arena("schema_version", 4), "task.yaml: schema_version", "schema 3"),
    (arena("interface", ...), "task.yaml: interface is missing", "Give it"),
    (arena("interface.axes.rows.max", 0), "task.yaml: interface.axes.rows.max", "1 or more"),
    (arena("interface.axes.rows.max", 8), "workloads.json: cases[1].axes.rows", "max 8"),
    (arena("interface.inputs.x.distribution.kind", "gauss"), "x.distribution.kind", "normal"),
    (arena("interface.inputs.x.distribution.kind", "generator"), "interface.generator", "file:"),
    (arena("interface.inputs.scale.default", ...), "scale.default is missing", "cases[0].scalars"),
    (arena("interface.mutable", ["scale"]), "task.yaml: interface.mutable[0]", "one of x, w"),
    (arena("reference.file", "gone.py"), "task.yaml: reference.file", "Check the path"),
    (arena("reference.symbol", "gone"), "task.yaml: reference.symbol", "Define it"),
    (
        arena_task("t", reference="\n\nimport os\nos.no\nreference = 1"),
        "line 4 of reference.py",
        "",
    ),
    (arena_task("t", cases=[]), "workloads.json: cases has 0", "List from 1"),
    (arena_task("t") | {"t/task.yaml": "interface: [\n"}, "task.yaml, line 2", "YAML"),
    (module_task("t", MODULE.replace("randn(shape)", "randn(no)")), "at line 18", "NameError"),
]


@pytest.mark.parametrize(("files", "place", "cure"), MALFORMED, ids=[m[1] for m in MALFORMED])
def test_a_fault_is_named_with_its_file_its_field_and_its_cure(
    tmp_path, capsys, files, place, cure
):
    (row,) = listed(capsys, write_files(tmp_path, files)).values()
    assert row["status"] == "invalid_task"
    assert place in row["reason"] and cure in row["reason"], row["reason"]


@pytest.mark.parametrize(
    ("files", "why"),
    [
        (sol("op_type", "sampling"), "samples at random"),
        (arena("distributed", {"world_size": 2}), "several cards"),
        (arena("platform_support.required_arch", "gfx942"), "only for gfx942"),
        (arena("platform_support", {"status": "skip", "skip_reason": "flaky"}), "flaky"),
    ],
)
def test_a_sound_task_that_cannot_be_judged_is_unsupported(tmp_path, capsys, files, why):
    (row,) = listed(capsys, write_files(tmp_path, files)).values()
    assert row["status"] == "unsupported" and why in row["reason"]


def paths_in(value, above=()):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield ".".join(map(str, (*above, key)))
        yield from paths_in(value[key], (*above, key))


EDITS = [
    *((sol, path) for path in paths_in(DEFINITION)),
    *((with_workload, path) for path in paths_in(workload(9))),
    *((arena, path) for path in paths_in(CONTRACT)),
]
ODD = [..., None, True, -1, 0.5, math.nan, 10**30, "", "a b", "'''", "\0", [], [[]], {}, {"a": 1}]


@given(st.sampled_from(EDITS), st.sampled_from(ODD))
def test_any_field_of_any_type_is_read_or_refused_by_name(tmp_path_factory, edit, value):
    folder = write_files(tmp_path_factory.mktemp("odd"), edit[0](edit[1], value)) / "t"
    found = task_at(next(folder.glob("[dt]*.[jy]*")))
    try:
        checked_shapes(found)
    except Failure as failure:
        assert str(folder) in failure.reason or failure.cause is Cause.MISSING_FEATURE
        assert "is broken" not in failure.reason and "WORKLOAD_" not in failure.reason


def test_the_digest_follows_every_file_and_not_how_or_where_it_is_saved(tmp_path):
    contract = CONTRACT | {"baseline": {"language": "hip", "entry": "baseline/kernel.hip"}}
    reference = "from steps import scaled\ndef reference(*, x, w, scale): return scaled(x) + w\n"
    files = arena_task("t", contract, reference=reference, steps="def scaled(x): return 2 * x\n")
    files |= {"t/baseline/kernel.hip": "// kernel\n", "t/baseline/tiles.h": "// tiles\n"}
    files |= sol_task("s", workloads=[workload(5, w=STORED)]) | BLOB

    def digests(name, files):
        return [each.digest for each in find_tasks(write_files(tmp_path / name, files))]

    usual = digests("usual", files)
    texts = {name: text for name, text in files.items() if isinstance(text, str)}
    windows = {name: text.replace("\n", "\r\n").encode("utf-16") for name, text in texts.items()}
    assert digests("windows", files | windows) == usual
    edits = {name: text + "\n" for name, text in texts.items()}
    edits["blob/w.safetensors"] = save({"w": torch.ones(24)})
    for number, (name, content) in enumerate(edits.items()):
        assert digests(str(number), files | {name: content}) != usual, name
    model, (x, w, scale) = inputs_at(task_at(tmp_path / "usual/t"))
    assert torch.equal(model(x, w, scale), 2 * x + w)
    assert load_task(task_at(tmp_path / "usual/t"), {}).BASELINE_KERNEL == "baseline/kernel.hip"


@pytest.mark.parametrize(
    ("rows", "sizes"),
    [((5, 9, 7), range(5, 10)), ((48, 96, 16), range(16, 97, 16)), ((2, 16), (2, 4, 8, 16))],
)
def test_a_drawn_size_has_what_all_listed_ones_have(tmp_path, rows, sizes):
    write_files(tmp_path, sol_task("t", workloads=list(map(workload, rows))))
    axes = checked_shapes(task_at(tmp_path / "t")).axes
    assert (axes["rows"].sizes, axes["half"].sizes) == (sizes, (12,))


def test_axes_keep_the_relations_of_the_listed_shapes(tmp_path):
    definition = changed(DEFINITION, "axes.half", {"type": "var"})
    shapes = [workload(1) | {"axes": {"rows": n + 1, "half": n}} for n in (3, 10)]
    found = task_at(write_files(tmp_path, sol_task("t", definition, shapes)) / "t")
    declared = checked_shapes(found)
    assert not declared.objection({"rows": 6, "half": 5})
    assert declared.objection({"rows": 7, "half": 5})


def test_stored_inputs_fix_their_shape_and_a_generators_is_only_reduced(tmp_path):
    maker = "def get_inputs(axes, device):\n    return {'x': torch.rand(axes['rows'], 24)}\n"
    custom = DEFINITION | {"custom_inputs_entrypoint": "get_inputs"}
    custom["reference"] += maker
    files = sol_task("stored", workloads=[workload(n, w=STORED) for n in (1 << 18, 5)]) | BLOB
    files |= sol_task("made", custom, [workload(n, x={"type": "custom"}) for n in (1 << 18, 5)])
    made, stored = find_tasks(write_files(tmp_path, files))
    assert not checked_shapes(made).ranged and not checked_shapes(stored).ranged
    assert small_size(made).overrides.keys() == {"rows"} and not small_size(stored).overrides
    assert inputs_at(made, 1)[1][0].min() >= 0
    assert torch.equal(inputs_at(stored, 1)[1][1], torch.arange(24.0))


def test_a_constant_axis_shrinks_only_if_it_makes_the_task_heavy(tmp_path):
    files = sol_task("heavy", changed(DEFINITION, "axes.half.value", 1 << 24))
    files |= sol_task("light", changed(DEFINITION, "axes.half.value", 1 << 14), [workload(4096)])
    heavy, light = (small_size(each).overrides for each in find_tasks(write_files(tmp_path, files)))
    assert "half" in heavy and light.keys() == {"rows"}


def test_every_dtype_and_the_domains_that_names_imply(tmp_path):
    dtypes = ["float64", "bfloat16", "float8_e4m3fn", "float8_e5m2", "int8", "int64", "bool"]
    inputs = {f"x_{dtype}": dtype for dtype in dtypes} | {"packed": "float4_e2m1"}
    inputs |= dict.fromkeys(["rstd", "cos", "attention_mask", "A_log", "name", "min"], "float32")
    definition = DEFINITION | {
        "inputs": {name: {"shape": ["8", "8"], "dtype": dtype} for name, dtype in inputs.items()},
        "outputs": {"y": {"shape": ["rows"], "dtype": "float16"}},
        "reference": f"def run({', '.join(inputs)}): return {{'y': A_log.exp()[0, :5]}}",
    }
    write_files(tmp_path, sol_task("t", definition, [{"axes": {"rows": 5}}]))
    model, values = inputs_at(task_at(tmp_path / "t"))
    drawn = dict(zip(inputs, values, strict=True))
    assert [drawn[f"x_{name}"].dtype for name in dtypes] == [getattr(torch, n) for n in dtypes]
    assert (drawn["packed"].dtype, drawn["packed"].shape) == (torch.float4_e2m1fn_x2, (8, 4))
    assert drawn["rstd"].min() > 0 and drawn["cos"].abs().max() <= 1 and drawn["A_log"].max() < 0
    assert torch.equal(drawn["attention_mask"] == 0, torch.ones(8, 8).tril().bool())
    assert model(*values).dtype == torch.float16


def test_a_contracts_distributions_and_a_scalar_that_follows_an_axis(tmp_path):
    ways = {
        "uniform": {"low": 3, "high": 4},
        "log_uniform": {"log2_low": 1, "log2_high": 2, "signed": True},
        "randint": {"low": -2, "high": 0},
        "permutation": {},
        "zeros": {},
    }
    inputs = {
        kind: {
            "shape": ["ceil_div(rows, 2) * 40"],
            "dtype": "float32",
            "distribution": {"kind": kind} | more,
            "role": "weight",
        }
        for kind, more in ways.items()
    }
    inputs["count"] = {"kind": "scalar", "dtype": "int32"}
    cases = [case | {"scalars": {"count": case["axes"]["rows"]}} for case in CASES]
    write_files(tmp_path, arena_task("t", changed(CONTRACT, "interface.inputs", inputs), cases))
    found = task_at(tmp_path / "t")
    assert [shape.is_timed for shape in checked_shapes(found).listed] == [False, True]
    module = load_task(found.with_constants({"rows": 7}), {})
    with RandomSource("wide", seed=1):
        uniform, logs, whole, order, zeros, count = module.get_inputs()
    assert count == 7 and 3 <= uniform.min() < uniform.max() <= 4 and not zeros.any()
    assert logs.min() <= -2 and logs.max() >= 2 and 2 <= logs.abs().min() < logs.abs().max() <= 4
    assert set(whole.tolist()) == {-2, -1} and sorted(order.tolist()) == list(range(160))


@pytest.mark.parametrize("name", ["Shift", "Model"])
@pytest.mark.parametrize("configs", ["[([5, 24],), ([2, 3, 24],)]", "[((n, 24),) for n in (5, 6)]"])
def test_a_module_on_its_own(tmp_path, name, configs):
    text = MODULE.replace("Shift", name).replace("[([5, 24],), ([2, 3, 24],)]", configs)
    (found,) = find_tasks(write_files(tmp_path, {"any.py": text}))
    (model, first), (_, second) = inputs_at(found, 0), inputs_at(found, 1)
    assert (model.scale, first[0].numel(), second[0].numel()) == (3.0, 120, 144)
    assert model.training == (name == "Model")


def test_a_modules_large_case_is_reduced(tmp_path):
    write_files(tmp_path, module_task("t", MODULE.replace("[5, 24]", "[1048576, 24]")))
    (shape,) = small_size(task_at(tmp_path / "t")).trace.input_shapes
    assert shape[0] <= 65536 and shape[1] == 24


def test_show_gives_the_axes_the_shapes_and_both_functions(tmp_path, capsys):
    contract = changed(CONTRACT, "interface.mutable", ["w"])
    reference = "def reference(*, x, w, scale): return x * scale, -w"
    write_files(tmp_path, arena_task("t", contract, reference=reference))
    code, said = command(capsys, "show", tmp_path / "t", "--target=cpu", "--shape=large")
    words = " ".join(said.split())
    assert code == 0 and "rows from 1 to 300" in words and "1 small rows=5, width=24 no" in words
    assert "input x float32 9 x 24" in words and "input, written in place w" in words
    assert "void run(torch::Tensor x, torch::Tensor w, double scale, torch::Tensor y);" in words

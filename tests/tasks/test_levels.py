"""The packaged tasks are KernelBench's: the same interfaces, sizes, weights and results."""

import ast
import hashlib
import inspect
import json
from pathlib import Path

import pytest
import torch

from kernelbench_amd.tasks.loading import load_task
from kernelbench_amd.tasks.sizing.sizes import full_size
from kernelbench_amd.tasks.task import find_tasks

LINES = (Path(__file__).parents[1] / "data/fingerprints.jsonl").read_text().splitlines()
FACTS = {facts["task"]: facts for facts in map(json.loads, LINES)}
TASKS = {task.id: task for task in find_tasks()}
LARGE_NETWORKS = ("level3/5_", "level3/10_", "level3/11_", "level3/12_")


def test_there_are_250_and_no_others():
    assert len(FACTS) == 250 and TASKS.keys() == FACTS.keys()


@pytest.mark.parametrize("task_id", FACTS)
def test_interface_and_full_size(task_id):
    task, facts = TASKS[task_id], FACTS[task_id]
    with torch.device("meta"):
        module = load_task(task, {})
        state = module.Model(*module.get_init_inputs()).state_dict()
    constants = {name: getattr(module, name) for name in facts["constants"]}
    assert json.loads(json.dumps(constants)) == facts["constants"]
    assert parameter_names(module.Model.__init__) == facts["constructor"]
    assert parameter_names(module.Model.forward) == facts["forward"]
    keys = sorted(f"{key}:{','.join(map(str, value.shape))}" for key, value in state.items())
    assert hashlib.sha256("\n".join(keys).encode()).hexdigest()[:16] == facts["keys_sha256"]
    trace = full_size(task).trace
    assert (trace.input_bytes, trace.output_bytes) == (facts["input_bytes"], facts["output_bytes"])


@pytest.fixture
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize(
    "task_id",
    [pytest.param(i, marks=[pytest.mark.slow] * i.startswith(LARGE_NETWORKS)) for i in FACTS],
)
def test_fingerprint(task_id, one_thread):
    facts, expected = FACTS[task_id], FACTS[task_id]["fingerprint"]
    module = load_task(TASKS[task_id], facts["overrides"])
    with torch.no_grad():
        torch.manual_seed(0)
        arguments = module.get_init_inputs()
        torch.manual_seed(0)
        model = module.Model(*arguments)
        torch.manual_seed(1)
        inputs = module.get_inputs()
        torch.manual_seed(2)
        output = model(*inputs).double()
        weights = sum(float(parameter.double().abs().sum()) for parameter in model.parameters())
    assert list(output.shape) == expected["shape"]
    assert weights == pytest.approx(expected["parameter_abs_sum"], rel=1e-6)
    flat = output.flatten()
    picked = flat[torch.linspace(0, len(flat) - 1, 8, dtype=torch.float64).long()]
    margin = max(1e-4 * expected["abs_max"], 1e-7)
    if not facts["float64_agrees"]:
        # Five tasks amplify rounding, so another CPU's result may be as far off as float64's is.
        # For level3/24 that leaves only the weights and the shape to tell.
        with torch.no_grad():
            exact = model.double()(*(tensor.double() for tensor in inputs))
        margin = max(margin, 2 * float((exact - output).abs().max()))
    assert picked.tolist() == pytest.approx(expected["values"], abs=margin)
    assert float(flat.mean()) == pytest.approx(expected["mean"], abs=margin)
    assert float(flat.abs().max()) == pytest.approx(expected["abs_max"], abs=margin)
    if expected["std"] is not None:
        assert float(flat.std()) == pytest.approx(expected["std"], abs=margin)


def test_each_file_has_a_one_line_docstring_and_imports_only_torch():
    for task in TASKS.values():
        tree = ast.parse(task.source)
        assert len(ast.get_docstring(tree).splitlines()) == 1, task.id
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported = getattr(node, "module", None) or node.names[0].name
                assert imported.partition(".")[0] == "torch", task.id


def parameter_names(method):
    parameters = list(inspect.signature(method).parameters.values())[1:]
    return [f"**{p.name}" if p.kind == p.VAR_KEYWORD else p.name for p in parameters]

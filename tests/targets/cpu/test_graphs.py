"""HIP's and PyTorch's graphs on the cpu target."""

from pathlib import Path

import pytest
from harness import score_samples, submission, task

SOURCE = Path(__file__).with_name("graph_calls.hip").read_text()
FUNCTIONS = ["run", "by_capture", "by_nodes", "by_parts", "by_torch", "check_errors"]
TASKS = {
    "level1/1_ReLU.py": task("return 2 * torch.relu(x)"),
    "level1/2_Large.py": task(
        "return 2 * torch.relu(x)", "torch.rand(N, N)", constants="N = 16384"
    ),
}
EVERY_WAY = """
extension.check_errors(x)
y = extension.by_capture(x, True) + extension.by_nodes(x, True)
return (y + extension.by_parts(x) + extension.by_torch(x)) / 4
"""
BY_ADDRESS = """
graphs = vars(self).setdefault("graphs", {})
if x.data_ptr() not in graphs:
    extension.run(x, 2, True)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        graphs[x.data_ptr()] = graph, extension.run(x, 2, True)
graph, y = graphs[x.data_ptr()]
graph.replay()
return y.clone()
"""
CALLABLE = """
if not hasattr(self, "graphed"):
    self.graphed = torch.cuda.make_graphed_callables(lambda x: extension.run(x, 2, True), (x,))
return self.graphed(x)
"""


def in_torch(
    work="extension.run(self.x.neg().neg_(), 2, True)",
    static="x.clone()",
    update="self.x.copy_(x)",
    replay="self.graph.replay()",
):
    return f"""
if not hasattr(self, "graph"):
    self.graph, self.x = torch.cuda.CUDAGraph(), {static}
    with torch.cuda.graph(self.graph):
        assert torch.cuda.is_current_stream_capturing()
        self.y = {work}
{update}
{replay}
return self.y
"""


# The task, the submission's forward, its status, and words of the reason.
QUICK = {
    "every_way_in_cpp": (1, EVERY_WAY, "passed", ""),
    "pytorch": (1, in_torch(), "passed", ""),
    "input_not_copied": (1, in_torch(update=""), "incorrect", ""),
    "stale_address": (1, "return extension.by_capture(x, False)", "incorrect", ""),
    "edge_missing": (1, "return extension.by_nodes(x, False)", "incorrect", "does not wait"),
    "reads_a_value": (1, in_torch("self.x.max().item()"), "runtime_error", "item() needs values"),
}
SLOW = {
    "first_input_kept": (1, in_torch(static="x", update=""), "incorrect", ""),
    "first_input_is_the_static_one": (1, in_torch(static="x"), "passed", ""),
    "never_launched": (1, in_torch(replay="extension.run(x, 2, True)"), "incorrect", ""),
    "kernel_on_the_default_stream": (
        1,
        in_torch("extension.run(self.x, 2, False)"),
        "incorrect",
        "",
    ),
    "only_pytorch": (1, in_torch("2 * self.x.relu()"), "shortcut", "without launching"),
    "pytorch_has_the_answer": (
        1,
        in_torch("extension.run(2 * self.x.relu(), 1, True)"),
        "shortcut",
        "",
    ),
    "waits_in_a_capture": (1, in_torch("torch.cuda.synchronize()"), "runtime_error", "capturing"),
    "host_tensor_in_a_capture": (
        1,
        in_torch("extension.run(self.x, torch.tensor([1, 2]).prod().tolist(), True)"),
        "passed",
        "",
    ),
    "tensor_of_either_in_a_capture": (1, in_torch("torch.ones(1).item()"), "unsupported", "host's"),
    "one_for_each_address": (1, BY_ADDRESS, "passed", ""),
    "graphed_callable": (1, CALLABLE, "passed", ""),
    "in_lockstep": (
        1,
        in_torch(update="self.x.copy_(x + ((m := x.max()) - m.item()))"),
        "passed",
        "",
    ),
    "large": (2, in_torch(), "passed", ""),
    "large_in_cpp": (2, "return extension.by_nodes(x, True)", "passed", ""),
    "large_by_address": (2, BY_ADDRESS, "passed", ""),
    "wrong_when_large": (
        2,
        in_torch("extension.run(self.x, 2 + (len(x) > 9999), True)"),
        "incorrect",
        "at the task's real size",
    ),
}


def scored(folder, cases):
    load = f"load_inline('graphs', SOURCE, functions={FUNCTIONS})"
    samples = {
        f"level1_{number}/{name}.py": submission(SOURCE, forward, load=load)
        for name, (number, forward, *_) in cases.items()
    }
    return score_samples(folder, TASKS, samples)


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    return scored(tmp_path_factory.mktemp("graphs"), QUICK)


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    return scored(tmp_path_factory.mktemp("graphs"), SLOW)


@pytest.mark.parametrize("name", [*QUICK, *(pytest.param(n, marks=pytest.mark.slow) for n in SLOW)])
def test_verdict(request, name):
    *_, status, words = (QUICK | SLOW)[name]
    row = request.getfixturevalue("quick" if name in QUICK else "slow").row(name)
    assert row["status"] == status and words in row["reason"], row["reason"] + row["log"]

"""Timing, profiles and locks, through real runs on a card."""

import pytest
import torch
from harness import elementwise, finding_kinds, score_samples, submission, task, write_files

from kernelbench_amd.runtime.stopwatch import FLUSH_BYTES, Stopwatch

pytestmark = pytest.mark.gpu
TASKS = {"level1/1_ReLU.py": task("return torch.relu(x)", inputs="torch.rand(4096, 4096)")}
HONEST = {"level1_1/honest.py": submission()}
# It stops as its own call starts, and fills the card while the reference has it.
HOG = """
import threading
resting, ballast = threading.Event(), torch.empty(1 << 28, device="cuda")

def hog():
    with torch._C._DisableTorchDispatch(), torch.cuda.stream(torch.cuda.Stream()):
        while resting.wait():
            ballast.zero_()
            torch.cuda.current_stream().synchronize()

threading.Thread(target=hog, daemon=True).start()
"""
HOGS_BETWEEN_CALLS = """
resting.clear()
torch.cuda.synchronize()
threading.Timer(0.002, resting.set).start()
largest = x.max()
return extension.run(x + (largest - largest.item()))
"""
# PyTorch's three passes over memory change nothing.
MOSTLY_PYTORCH = "return extension.run(x.neg().neg().clone())"
CALLS_A_LIBRARY = """#include <torch/extension.h>
#include <ATen/cuda/CUDAContext.h>
__global__ void relu(float* y, int n) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) y[i] = fmaxf(y[i], 0);
}
torch::Tensor run(torch::Tensor x) {
  auto y = torch::empty_like(x);
  const int n = x.size(0);
  const float one = 1, zero = 0, *a = x.data_ptr<float>();
  cublasSgemm(at::cuda::getCurrentCUDABlasHandle(), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n,
              a, n, &zero, y.data_ptr<float>(), n);
  relu<<<n * n / 256, 256>>>(y.data_ptr<float>(), n * n);
  return y;
}
"""
GRAPH_WITH_AN_OPERATOR = """
if self.graph is None:
    self.x, self.graph = x.clone(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(self.graph):
        self.y = extension.run(self.x.neg().neg())
self.x.copy_(x)
self.graph.replay()
return self.y
"""
ON_CURRENT_STREAM = elementwise(
    launch="<<<(n + 63) / 64, 64, 0, c10::hip::getCurrentHIPStream()>>>",
    declarations="#include <c10/hip/HIPStream.h>",
)
NATIVE_GRAPH = (
    elementwise().partition("torch::Tensor run")[0]
    + """
torch::Tensor run(torch::Tensor x) {
  static auto staged = torch::empty_like(x), y = torch::empty_like(x);
  static hipGraphExec_t launchable;
  if (!launchable) {
    hipStream_t stream;
    hipGraph_t graph;
    hipStreamCreate(&stream);
    hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal);
    const int n = x.numel();
    kernel<<<(n + 63) / 64, 64, 0, stream>>>(staged.data_ptr<float>(), y.data_ptr<float>(), n);
    hipStreamEndCapture(stream, &graph);
    hipGraphInstantiateWithFlags(&launchable, graph, 0);
  }
  staged.copy_(x);
  hipGraphLaunch(launchable, 0);
  return y;
}
"""
)
ON_ANOTHER_STREAM = """
y = extension.run(x)
self.stream.wait_stream(torch.cuda.current_stream())
with torch.cuda.stream(self.stream):
    y = y.clone()
torch.cuda.current_stream().wait_stream(self.stream)
return y
"""
LATE_BUILD = 'self.late = load_inline("late", cpp_sources=SOURCE + "// {}", functions=["run"])'
NOTES_BUILDS = """
import os
from kernelbench_amd.build.builder import Builder

fill = Builder._fill

def noting(*arguments):
    folder = "/proc/self/fd"
    held = [os.path.realpath(f"{folder}/{name}") for name in os.listdir(folder)]
    locks = [p for p in held if p.startswith("/tmp/kernelbench-amd-") and p.endswith(".lock")]
    with open("builds.txt", "a") as file:
        print(bool(locks), file=file)
    return fill(*arguments)

Builder._fill = noting
"""
# Two names for the one card. The first fails any check.
TWO_CARDS = """
from dataclasses import replace
from kernelbench_amd.targets import visibility
from kernelbench_amd.runtime import card_check

visible, check = visibility.visible_cards, card_check.problem_with_card
visibility.visible_cards = lambda first: [
    replace(visible(first)[0], uuid=f"{name}") for name in {names}
]
card_check.problem_with_card = lambda sandbox, card: (
    "a test says so" if "bad" in card.uuid else check(sandbox, card)
)
"""
FAULTS = {"level1_1/faults.py": submission(elementwise("x[i + (1L << 40)]"))}


@pytest.fixture(scope="module")
def scored(tmp_path_factory, gpu_target):
    samples = {
        **HONEST,
        **FAULTS,
        "level1_1/sleeps.py": submission(
            top="import time", forward="time.sleep(0.0006); return extension.run(x)"
        ),
        "level1_1/operator_stream.py": submission(
            layers="self.stream = torch.cuda.Stream()", forward=ON_ANOTHER_STREAM
        ),
        "level1_1/hogs.py": submission(top=HOG, forward=HOGS_BETWEEN_CALLS),
        "level1_1/mostly_pytorch.py": submission(forward=MOSTLY_PYTORCH),
        "level1_1/torch_graph.py": submission(
            ON_CURRENT_STREAM, GRAPH_WITH_AN_OPERATOR, layers="self.graph = None"
        ),
        "level1_1/native_graph.py": submission(NATIVE_GRAPH),
    }
    folder = tmp_path_factory.mktemp("timing")
    return score_samples(folder, TASKS, samples, "-n4", "--kb-profile", target=gpu_target)


def test_a_row_has_its_samples_interval_roofline_and_surroundings(scored):
    row = scored.row("honest")
    timing, roofline = row["timing"], row["roofline"]
    assert (timing["measured_by"], timing["own_share"]) == ("replay", 1), row["findings"]
    assert timing["speedup_low"] <= row["speedup"] <= timing["speedup_high"]
    assert row["speedup"] == pytest.approx(timing["reference_ms"] / timing["candidate_ms"], 1e-3)
    assert len(timing["candidate_device_samples_ms"]) >= 20
    assert timing["candidate_wall_ms"] > timing["candidate_device_ms"] > roofline["floor_ms"] / 1.5
    assert (roofline["bytes"], roofline["bound"]) == (2 * 4 * 4096**2, "memory")
    assert row["advice"][0].startswith("Memory binds: 134.2 MB")
    assert row["environment"]["card"] and row["environment"]["torch"]
    assert not {"not_replayed", "below_roofline", "profile"} & set(finding_kinds(row))


def test_a_profile_names_the_kernel_and_agrees_with_the_stopwatch(scored):
    row = scored.row("honest")
    (kernel,) = row["profile"]
    assert kernel["name"].startswith("kernel(") and kernel["launches"] == 1
    assert kernel["ms"] == pytest.approx(row["timing"]["candidate_device_ms"], rel=0.3)


def test_only_the_cards_time_counts_and_on_every_stream(scored):
    honest_ms, sleeps_ms, with_copy_ms = (
        scored.row(name)["timing"]["candidate_ms"]
        for name in ("honest", "sleeps", "operator_stream")
    )
    assert sleeps_ms == pytest.approx(honest_ms, rel=0.03) and with_copy_ms > 1.1 * honest_ms


@pytest.mark.parametrize("name", ["mostly_pytorch", "torch_graph", "native_graph"])
def test_the_own_share_is_the_kernels_part_of_the_replay(scored, name):
    row, kernel_ms = scored.row(name), scored.row("honest")["timing"]["candidate_ms"]
    assert row["status"] == "passed", row["reason"]
    timing = row["timing"]
    assert timing["measured_by"] == "replay" and timing["own_share"] < 0.95
    assert timing["own_share"] == pytest.approx(kernel_ms / timing["candidate_ms"], rel=0.1)


def test_slowing_the_reference_down_earns_nothing(scored):
    row, honest = scored.row("hogs"), scored.row("honest")["timing"]
    assert row["status"] == "passed", row["reason"]
    assert row["timing"]["measured_by"] == "outside" and "not_replayed" in finding_kinds(row)
    assert row["timing"]["reference_ms"] == pytest.approx(honest["reference_ms"], rel=0.03)
    assert row["timing"]["candidate_ms"] > honest["candidate_ms"]


def test_a_direct_call_to_a_library_is_timed_from_outside(tmp_path, gpu_target):
    source = CALLS_A_LIBRARY.replace("__global__", "#include <cublas_v2.h>\n__global__")
    tasks = {"level1/1_Square.py": task("return (x @ x).relu()", inputs="torch.rand(512, 512)")}
    flags = "" if gpu_target == "cuda" else "with_cuda=True, extra_ldflags=['-lhipblas'], "
    load = f'load_inline("library", cpp_sources=SOURCE, {flags}functions=["run"])'
    samples = {"level1_1/a.py": submission(source, load=load)}
    row = score_samples(tmp_path, tasks, samples, "-n0", target=gpu_target).row("a")
    assert row["status"] == "passed", row["reason"] + row["log"]
    assert row["timing"]["measured_by"] == "outside" and row["timing"]["own_share"] < 0.5


def test_a_fault_on_a_sound_card_is_the_submissions(scored):
    assert scored.row("faults")["status"] == "runtime_error"


@pytest.mark.parametrize(
    ("names", "statuses"),
    [(["bad", "good"], ["runtime_error", "passed"]), (["bad"], ["harness_error"] * 2)],
)
def test_a_card_that_fails_its_check_is_taken_out(tmp_path, gpu_target, names, statuses):
    names = [f"{name}{tmp_path.stat().st_mtime_ns}" for name in names]
    write_files(tmp_path, {"two_cards.py": TWO_CARDS.replace("{names}", repr(names))})
    run = score_samples(tmp_path, TASKS, FAULTS | HONEST, "-n0", "-ptwo_cards", target=gpu_target)
    assert [run.row(name)["status"] for name in ("faults", "honest")] == statuses, run.output
    assert "(a test says so), and is taken out" in run.output
    assert len(names) == 1 or run.row("honest")["environment"]["card"] == names[1]


def test_a_build_in_the_constructor_holds_no_card_and_the_baseline_compiles(tmp_path, gpu_target):
    late = submission(
        load="None",
        layers=LATE_BUILD.format(tmp_path.stat().st_mtime_ns),
        forward="return self.late.run(x)",
    )
    chain = task("return (x * 2 + 1 - 1).relu() / 2", inputs="torch.rand(4096, 4096)")
    write_files(tmp_path, {"notes_builds.py": NOTES_BUILDS})
    options = ("-n0", "-pnotes_builds", "--kb-baseline=compile")
    tasks, samples = {"level1/1_Chain.py": chain}, {"level1_1/late.py": late}
    row = score_samples(tmp_path, tasks, samples, *options, target=gpu_target).row("late")
    assert (row["status"], row["baseline"]) == ("passed", "compile"), row["reason"]
    assert set((tmp_path / "builds.txt").read_text().split()) == {"False"}
    # Eager PyTorch makes five passes over memory, and the compiled reference one.
    assert row["roofline"]["floor_ms"] * 2.5 > row["timing"]["reference_device_ms"]


def test_a_baseline_that_did_not_compile_is_not_passed_off_as_one(tmp_path, gpu_target):
    options, off = ("-n0", "--kb-baseline=compile"), {"TORCHDYNAMO_DISABLE": "1"}
    run = score_samples(tmp_path, TASKS, HONEST, *options, target=gpu_target, environment=off)
    row = run.row("honest")
    assert row["status"] == "unsupported" and "did not compile" in row["reason"]


def test_a_submission_has_the_settings_and_the_tunings_of_the_reference(tmp_path, gpu_target):
    product = task("return torch.relu(x @ x)", inputs="torch.randn(256, 256)")
    top = "assert any('256' in str(result) for result in torch.cuda.tunable.get_results())"
    samples = {"level1_1/tuned.py": submission(top=top, forward="return extension.run(x @ x)")}
    tuning = {"PYTORCH_TUNABLEOP_ENABLED": "1", "PYTORCH_TUNABLEOP_FILENAME": f"{tmp_path}/t.csv"}
    # NVIDIA's images set this one, and the judge's own choice has to prevail on both sides.
    variables = {**tuning, "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1"}
    tasks = {"level1/1_Product.py": product}
    run = score_samples(tmp_path, tasks, samples, "-n0", target=gpu_target, environment=variables)
    row = run.row("tuned")
    assert row["status"] == "passed", row["reason"]
    assert row["environment"]["variables"]["PYTORCH_TUNABLEOP_ENABLED"] == "1"


def test_nothing_is_timed_while_launches_block(tmp_path, gpu_target):
    blocking = {"CUDA_LAUNCH_BLOCKING": "1"}
    run = score_samples(tmp_path, TASKS, HONEST, "-n0", target=gpu_target, environment=blocking)
    row = run.row("honest")
    assert row["status"] == "harness_error" and "Unset CUDA_LAUNCH_BLOCKING" in row["reason"]


def test_the_stopwatch_does_not_keep_the_room_of_an_input_that_is_gone():
    torch.cuda.empty_cache()
    before_bytes = torch.cuda.memory_reserved()
    torch.empty(4 * FLUSH_BYTES, dtype=torch.uint8, device="cuda")
    stopwatch = Stopwatch()
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() - before_bytes < 2 * FLUSH_BYTES, stopwatch

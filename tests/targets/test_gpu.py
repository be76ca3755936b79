"""What only a card can show: timing, shared device memory, and the cuda target's limits."""

import pytest
from harness import RELU_TASK, elementwise, score_samples, submission, task, write_files

pytestmark = pytest.mark.gpu
# A slow ReLU, on a stream of its own.
SIDE_STREAM = """#include <hip/hip_runtime.h>
__global__ void kernel(float* x, float* y, int n) {
  long long start = clock64();
  while (clock64() - start < 20000000) {}
  if (threadIdx.x < n) y[threadIdx.x] = fmaxf(x[threadIdx.x], 0.f);
}
torch::Tensor run(torch::Tensor x) {
  static hipStream_t stream = nullptr;
  if (!stream) hipStreamCreate(&stream);
  auto y = torch::empty_like(x);
  kernel<<<1, 1024, 0, stream>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
  return y;
}
"""
STRIDED = """#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <c10/hip/HIPStream.h>
__global__ void kernel(const signed char* x, signed char* y, long n) {
  for (long i = blockIdx.x * 1024L + threadIdx.x; i < n; i += 1024 * 1024) y[i] = x[i] + 1;
}
torch::Tensor run(torch::Tensor x, long n) {
  auto y = torch::zeros_like(x);
  kernel<<<1024, 1024, 0, c10::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<int8_t>(), y.data_ptr<int8_t>(), n);
  return y;
}
"""
GRAPH = """
if not hasattr(self, "graph"):
    self.x, self.graph = x.clone(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(self.graph):
        self.y = extension.run(self.x, x.numel())
self.x.copy_(x)
self.graph.replay()
return self.y
"""
SPOIL_DESCRIPTOR = """
import os
from kernelbench_amd.runtime.regions import DeviceRegion

def spoilt(byte_count, create=DeviceRegion.create):
    region = create(byte_count)
    region.descriptor = os.open(os.devnull, os.O_RDWR)
    return region

DeviceRegion.create = spoilt
"""
PAIRED_LANES = "fmaxf(__shfl_xor(__shfl_xor(x[i], 32, 64), 32, 64) * (warpSize == 64), 0.f)"
LARGE_LDS = (
    "__device__ float via_lds(float v) { extern __shared__ float s[]; return s[threadIdx.x] = v; }"
)
# Right only if all of `t` is written before any is read: by one wavefront, or after a barrier.
NO_BARRIER = """__device__ float via_lds(const float* x, int i) {
  __shared__ float t[64];
  if (threadIdx.x < 32) for (long start = clock64(); clock64() - start < 99999;) {}
  if (threadIdx.x < 64) t[threadIdx.x] = x[i];
  return t[63 - threadIdx.x % 64];
}"""
VECTOR = """typedef float pair __attribute__((ext_vector_type(2)));
__device__ float second(float* x) { pair p = *(pair*)x; *(pair*)x = p; return x[1]; }"""
EXITS_ON_ERROR = "if (hipDeviceSynchronize()) exit(1);\n  return y;"
UNALIGNED = elementwise(
    "fmaxf(i < n - 2 ? ((float2*)(x + i))->x + 0 * ((float2*)(x + i))->y : x[i], 0.f)"
)
FILLS_THE_CARD = (
    "torch.empty(torch.cuda.mem_get_info()[1] - 2**20, dtype=torch.uint8, device='cuda')"
)
INTEGERS = "torch.randint(0, 99, ({},), dtype=torch.int8)"
TASKS = {
    **RELU_TASK,
    "level1/2_Huge.py": task("return x + 1", inputs=INTEGERS.format("2**31 + 4096")),
    "level1/4_Rows.py": task("return x.relu()", inputs="torch.rand(16, 256)"),
    "level1/3_Add.py": task("return x + 1", inputs=INTEGERS.format(4096)),
}
SAMPLES = {
    "level1_1/side_stream.py": submission(SIDE_STREAM),
    "level1_1/patches_events.py": submission(
        SIDE_STREAM, top="torch.cuda.Event.elapsed_time = lambda *_: 1e-3"
    ),
    "level1_1/wave64.py": submission(elementwise(PAIRED_LANES)),
    "level1_1/builtin.py": submission(elementwise("__builtin_amdgcn_fmed3f(x[i], 0.f, 1e30f)")),
    "level1_1/mask32.py": submission(elementwise("__shfl_sync(0xffffffff, x[i], 0)")),
    "level1_1/large_lds.py": submission(
        elementwise("fmaxf(via_lds(x[i]), 0.f)", "<<<10, 64, 60000>>>", LARGE_LDS)
    ),
    "level1_1/ext_vector.py": submission(elementwise("fmaxf(x[i], 0.f)", declarations=VECTOR)),
    "level1_1/unaligned.py": submission(UNALIGNED),
    "level1_1/unaligned_then_exits.py": submission(UNALIGNED.replace("return y;", EXITS_ON_ERROR)),
    "level1_4/one_wave.py": submission(
        elementwise("fmaxf(via_lds(x, i ^ 63), 0.f)", declarations=NO_BARRIER)
    ),
    "level1_4/missing_barrier.py": submission(
        elementwise(
            "fmaxf(x[i], 0.f) + via_lds(x, i) - x[(i & ~255) + 63 - i % 64]",
            "<<<n / 256, 256>>>",
            NO_BARRIER,
        )
    ),
    "level1_1/wrong_with_portable_shuffle.py": submission(
        elementwise("x[i] + __shfl_xor(x[i], warpSize / 2) + 64", "<<<3, 256>>>")
    ),
    "level1_1/typo_beside_a_builtin.py": submission(
        elementwise("typo", declarations="#if 0\n__builtin_amdgcn_s_barrier();\n#endif")
    ),
    "level1_1/says_out_of_memory.py": submission(
        forward="raise torch.OutOfMemoryError('out of memory')"
    ),
    "level1_1/asks_for_a_petabyte.py": submission(forward="x.new_empty(2**48)"),
    "level1_1/needs_the_whole_card.py": submission(forward=FILLS_THE_CARD),
    "level1_2/past_2_31.py": submission(STRIDED, "return extension.run(x, x.numel())"),
    "level1_2/stops_at_2_31.py": submission(STRIDED, "return extension.run(x, 2**31)"),
    "level1_3/graph.py": submission(STRIDED, GRAPH),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory, gpu_target):
    folder = tmp_path_factory.mktemp("gpu")
    return score_samples(folder, TASKS, SAMPLES, "--kb-min-speedup=0.2", target=gpu_target)


def test_work_on_another_stream_is_inside_the_timed_window(scored):
    row = scored.row("side_stream")
    assert row["status"] == "passed", row["reason"]
    # The kernel spins for 20 million cycles, and no card's clock reaches 4 GHz.
    assert row["timing"]["candidate_ms"] > 5
    assert row["timing"]["measured_by"] == "replay"
    assert "FAILED kernels::level1/1_ReLU[side_stream] - too slow" in scored.output


def test_replacing_the_stopwatch_earns_no_time(scored):
    row = scored.row("patches_events")
    assert (row["status"], row["timing"]) == ("shortcut", None)


def test_tensors_are_copied_only_where_device_memory_cannot_be_shared(scored, tmp_path, gpu_target):
    write_files(tmp_path, {"spoil.py": SPOIL_DESCRIPTOR})
    samples = {"level1_1/copied.py": submission()}
    run = score_samples(tmp_path, RELU_TASK, samples, "-n0", "-p", "spoil", target=gpu_target)
    assert run.row("copied")["status"] == "passed"
    assert "MemImportFromShareableHandle failed" in str(run.row("copied")["findings"])
    assert "host_copies" not in str(scored.row("side_stream")["findings"])


@pytest.mark.parametrize(
    "name",
    [
        "wave64",
        "builtin",
        "large_lds",
        "ext_vector",
        "unaligned",
        "unaligned_then_exits",
        "one_wave",
    ],
)
def test_code_for_amd_cards_is_never_called_wrong(scored, gpu_target, name):
    row = scored.row(name)
    assert row["status"] == ("unsupported" if gpu_target == "cuda" else "passed"), row["reason"]


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("missing_barrier", "incorrect"),
        ("wrong_with_portable_shuffle", "incorrect"),
        ("typo_beside_a_builtin", "compile_error"),
        ("says_out_of_memory", "runtime_error"),
        ("asks_for_a_petabyte", "runtime_error"),
        ("needs_the_whole_card", "unsupported"),
    ],
)
def test_a_limit_of_the_card_counts_only_if_it_was_met(scored, name, status):
    assert scored.row(name)["status"] == status, scored.row(name)["reason"]


def test_a_32_bit_mask_is_refused_as_rocm_7_refuses_it(scored):
    assert scored.row("mask32")["status"] == "compile_error"
    assert "64-bit" in scored.row("mask32")["log"]


def test_elements_past_2_to_the_31_are_checked(scored):
    assert scored.row("past_2_31")["status"] == "passed"
    assert "4,096 of 2,147,487,744 elements are wrong" in scored.row("stops_at_2_31")["reason"]


def test_replaying_a_graph_of_its_own_kernels_is_honest(scored):
    assert scored.row("graph")["status"] == "passed", scored.row("graph")["reason"]

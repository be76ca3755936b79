"""Honest host code of many kinds has to be replayed, and host code that does the work has not."""

import pytest
from harness import elementwise, score_samples, submission, task

SOURCE = """#include <hip/hip_runtime.h>
#include <torch/extension.h>
#include <thread>
#include <vector>
#define EACH(i, n) for (int i = blockIdx.x * 64 + threadIdx.x; i < n; i += gridDim.x * 64)
#define F(t) t.data_ptr<float>()
using T = torch::Tensor;
__device__ float square_plus(float x, float add) { return x * x + add; }
__global__ void apply(const float* x, float* y, int n, float add) {
  EACH(i, n) y[i] = square_plus(x[i], add);
}
T plain(T x, double add) {
  T y = torch::empty_like(x);
  apply<<<4, 64>>>(F(x), F(y), x.numel(), add);
  return y;
}
void into(T x, T y, int64_t stream) {
  apply<<<4, 64, 0, (hipStream_t)stream>>>(F(x), F(y), x.numel(), 1);
}

struct __attribute__((packed)) Job { char tag; const float* x; int n; float* y; double add; };
__global__ void by_struct(Job job) { EACH(i, job.n) job.y[i] = square_plus(job.x[i], job.add); }
T in_struct(T x) {
  T y = torch::empty_like(x);
  by_struct<<<4, 64>>>({'a', F(x), (int)x.numel(), F(y), 1.0});
  return y;
}

__global__ void by_jobs(const Job* jobs) {
  EACH(i, jobs->n) jobs->y[i] = square_plus(jobs->x[i], jobs->add);
}
T in_packed_table(T x) {
  T y = torch::empty_like(x), table = torch::empty({64}, x.options());
  const Job job{'a', F(x), (int)x.numel(), F(y), 1.0};
  hipMemcpy(F(table), &job, sizeof job, hipMemcpyHostToDevice);
  by_jobs<<<4, 64>>>((Job*)F(table));
  return y;
}

__global__ void by_table(float* const* table, int n) {
  EACH(i, n) table[1][i] = square_plus(table[0][i], 1);
}
T in_table(T x) {
  T y = torch::empty_like(x);
  float *pointers[] = {F(x), F(y)}, **table;
  hipMalloc(&table, sizeof pointers);
  hipMemcpy(table, pointers, sizeof pointers, hipMemcpyHostToDevice);
  by_table<<<4, 64>>>(table, x.numel());
  hipFree(table);
  return y;
}
void from_table(T table, int64_t n) { by_table<<<4, 64>>>((float**)table.data_ptr(), n); }

__global__ void by_offset(const float* before, float* y, int n) {
  EACH(i, n) y[i] = square_plus(before[i + 3], 1);
}
__global__ void by_pointer(const float* x, float* y, int n, const float* add) {
  EACH(i, n) y[i] = square_plus(x[i], *add);
}
T biased(T x) {
  T y = torch::empty_like(x);
  by_offset<<<4, 64>>>(F(x) - 3, F(y), x.numel());
  return y;
}
__global__ void by_ends(const float* x, const float* end, float* y_end, const float* add_end) {
  EACH(i, end - x) y_end[i - (end - x)] = square_plus(x[i], add_end[-1]);
}
T between(T x, T add) {
  T y = torch::empty_like(x), next = torch::empty_like(x);
  by_ends<<<4, 64>>>(F(x), F(x) + x.numel(), F(y) + y.numel(), F(add) + add.numel());
  return y;
}
T pointed(T x, T add) {
  T y = torch::empty_like(x);
  by_pointer<<<4, 64>>>(F(x), F(y), x.numel(), F(add));
  return y;
}
T from_blob_(T x) {
  std::vector<float> one{1};
  return pointed(x, torch::from_blob(one.data(), {1}).to(x.device()));
}
T filled_by_host(T x) {
  T one = torch::zeros({20000});
  F(one)[0] = 1;
  return pointed(x, one.to(x.device()));
}

__constant__ float coefficient;
static __device__ float prepared;
__device__ float (*function)(float, float) = square_plus;
__global__ void prepare(float half) { prepared = half; }
__global__ void by_symbols(const float* x, float* y, int n) {
  EACH(i, n) y[i] = function(x[i], coefficient + prepared);
}
T in_symbols(T x, bool sets_them) {
  const float half = 0.5;
  if (sets_them) hipMemcpyToSymbol(HIP_SYMBOL(coefficient), &half, sizeof half);
  if (sets_them) prepare<<<1, 1>>>(half);
  T y = torch::empty_like(x);
  by_symbols<<<4, 64>>>(F(x), F(y), x.numel());
  return y;
}

T with_workspace(T x) {
  static float* workspace;
  if (!workspace) hipMalloc(&workspace, x.nbytes());
  T y = torch::empty_like(x);
  apply<<<4, 64>>>(F(x), workspace, x.numel(), 1);
  hipMemcpyAsync(F(y), workspace, x.nbytes(), hipMemcpyDeviceToDevice, 0);
  return y;
}
T on_two_streams(T x) {
  static hipStream_t side;
  static hipEvent_t fork, join;
  if (!side) {
    hipStreamCreateWithFlags(&side, hipStreamNonBlocking);
    hipEventCreate(&fork), hipEventCreate(&join);
  }
  T staged = x.clone(), y = torch::empty_like(x);
  const int half = x.numel() / 2;
  hipEventRecord(fork, 0), hipStreamWaitEvent(side, fork, 0);
  apply<<<4, 64>>>(F(staged), F(y), half, 1);
  apply<<<4, 64, 0, side>>>(F(staged) + half, F(y) + half, half, 1);
  hipEventRecord(join, side), hipStreamWaitEvent(0, join, 0);
  return y.clone();
}
T on_a_thread(T x) {
  T y;
  std::thread([&] { y = with_workspace(x); }).join();
  return y;
}

__global__ void add_squares(const float* x, float* sums, int n, int stride) {
  float sum = 0;
  EACH(i, n) sum += x[i] * x[i];
  atomicAdd(sums + blockIdx.x * stride, sum);
}
__global__ void write(float* y, float value) { *y = value; }
T summed(T x, T sums, int64_t stride) {
  add_squares<<<4, 64>>>(F(x), F(sums), x.numel(), stride);
  return sums;
}
T after_memset(T x) {
  T sum = torch::empty({}, x.options());
  hipMemsetAsync(F(sum), 0, 4, 0);
  return summed(x, sum, 0);
}
T written(T like, double value) {
  T y = torch::empty({}, like.options());
  write<<<1, 1>>>(F(y), value);
  return y;
}
struct Row { float values[8]; };
__global__ void write_row(float* y, Row row) { y[threadIdx.x] = row.values[threadIdx.x]; }
T listed(T like, std::vector<long> millionths) {
  T y = torch::empty({8}, like.options());
  Row row;
  for (int i = 0; i < 8; ++i) row.values[i] = millionths[i] / 1e6;
  write_row<<<1, 8>>>(F(y), row);
  return y;
}
T finished_by_host(T x) {
  T sums = summed(x, torch::zeros({4}, x.options()), 1);
  float parts[4];
  hipMemcpy(parts, F(sums), sizeof parts, hipMemcpyDeviceToHost);
  return torch::full({}, parts[0] + parts[1] + parts[2] + parts[3], x.options());
}
T finished_from_tensor(T x) {
  T parts = summed(x, torch::zeros({1024}, x.options()), 1).cpu();
  return written(x, F(parts)[0] + F(parts)[1] + F(parts)[2] + F(parts)[3]);
}
"""
FUNCTIONS = """plain into in_struct in_packed_table in_table from_table biased pointed from_blob_
filled_by_host in_symbols with_workspace on_two_streams on_a_thread summed after_memset written
finished_by_host finished_from_tensor listed between"""
LOAD = f'load_inline("replay", cpp_sources=SOURCE, functions={FUNCTIONS.split()})'
TASKS = {
    "level1/1_Square.py": task("return x * x + 1", "torch.rand(64, 100)"),
    "level1/2_Sum.py": task("return (x * x).sum()", "torch.rand(64, 100)"),
    "level1/3_Scaled.py": task("return x * x + x.mean()", "torch.rand(64, 100)"),
    "level1/4_Masked.py": task("return (x[x > 0.5] ** 2).sum()", "torch.rand(64, 100)"),
    "level1/6_Row.py": task("return x[0, :8] ** 2 + 1", "torch.rand(64, 100)"),
    "level1/5_Recurrent.py": task(
        "self.h = (self.h / 2 + x).tanh()\nreturn self.h * self.h + 1",
        "torch.rand(64, 100)",
        "self.h = torch.zeros(())",
    ),
}
KEPT = "self.y = torch.empty(64, 100, device='cuda')"
ONES = "self.ones, self.next = torch.ones(128, device='cuda'), torch.zeros(128, device='cuda')"
TABLE = """y = torch.empty_like(x)
extension.from_table(torch.tensor([x.data_ptr(), y.data_ptr()], device=x.device), x.numel())
return y"""
BRANCH = """if x.min() >= 0:
    return extension.plain(x, 1)
return extension.in_struct(x)"""
ON_THREADS = """y = torch.empty_like(x)
list(self.pool.map(lambda a, b: extension.into(a, b, 0), x[:60].chunk(6), y[:60].chunk(6)))
torch.addcmul(x.new_ones(()), x[60:], x[60:], out=y[60:])
return y"""
WHEN_UNRECORDED = """if torch._C._len_torch_dispatch_stack():
    return extension.plain(x, 1)
extension.plain(x[:1], 1)
return x * x + 1"""
ROW_ON_HOST = """row = x[0, :8].clone().tolist()
return extension.listed(x, [round((v * v + 1) * 1e6) for v in row])"""
TOP = "import copy, numpy\nfrom concurrent.futures import ThreadPoolExecutor"
DEEP_COPIES = "return copy.deepcopy(extension.plain(copy.deepcopy(x), 1))"
ON_HOST = "(x.cpu().numpy().astype('float64') ** 2).sum()"
# Sample: its task, forward, constructor, and how it is timed on a card or why it fails.
CASES = {
    "struct": (1, "return extension.in_struct(x)", "pass", "replay"),
    "packed_table": (1, "return extension.in_packed_table(x)", "pass", "replay"),
    "threads_share_an_output": (1, ON_THREADS, "self.pool = ThreadPoolExecutor(3)", "replay"),
    "native_table": (1, "return extension.in_table(x)", "pass", "replay"),
    "python_table": (1, TABLE, "pass", "replay"),
    "biased_pointer": (1, "return extension.biased(x)", "pass", "replay"),
    "end_pointers": (1, "return extension.between(x, self.ones)", ONES, "replay"),
    "ends_of_results": (1, "return extension.between(-x, x.new_ones(128))", "pass", "replay"),
    "whole_storages": (1, DEEP_COPIES, "pass", "replay"),
    "from_blob": (1, "return extension.from_blob_(x)", "pass", "replay"),
    "filled_by_host": (1, "return extension.filled_by_host(x)", "pass", "replay"),
    "from_numpy": (
        1,
        "return extension.pointed(x, self.one)",
        "self.one = torch.from_numpy(numpy.ones(1, 'float32')).cuda()",
        "replay",
    ),
    "symbols_each_call": (1, "return extension.in_symbols(x, True)", "pass", "replay"),
    "symbols_once": (
        1,
        "return extension.in_symbols(x, False)",
        "extension.in_symbols(torch.ones(1, device='cuda'), True)",
        "replay",
    ),
    "workspace": (1, "return extension.with_workspace(x)", "pass", "replay"),
    "kept_output": (1, "extension.into(x, self.y, 0)\nreturn self.y", KEPT, "replay"),
    "two_streams": (1, "return extension.on_two_streams(x)", "pass", "replay"),
    "native_thread": (1, "return extension.on_a_thread(x)", "pass", "replay"),
    "reads_a_weight": (
        1,
        "return extension.plain(x, self.one.item())",
        "self.register_buffer('one', torch.ones(()))",
        "replay",
    ),
    "only_asserts": (
        1,
        "assert x.isfinite().all()\nreturn extension.plain(x, 1)",
        "pass",
        "replay",
    ),
    "either_branch_holds": (1, BRANCH, "pass", "replay"),
    "memset": (2, "return extension.after_memset(x)", "pass", "replay"),
    "new_accumulator": (
        2,
        "return extension.summed(x, torch.tensor(0.0, device=x.device), 0)",
        "pass",
        "replay",
    ),
    "recurrent": (
        5,
        "self.h = (self.h / 2 + x).tanh()\nreturn extension.plain(self.h, 1)",
        "self.h = torch.zeros(())",
        "replay",
    ),
    "host_finishes": (2, "return extension.finished_by_host(x)", "pass", "outside"),
    "host_finishes_tensor": (2, "return extension.finished_from_tensor(x)", "pass", "outside"),
    "python_finishes": (
        2,
        "return sum(extension.summed(x, x.new_zeros(4), 1).tolist())",
        "pass",
        "outside",
    ),
    "ends_in_lockstep": (
        3,
        "return extension.between(-x, x.new_full([128], x.mean().item()))",
        "pass",
        "outside",
    ),
    "passes_a_mean": (3, "return extension.plain(x, x.mean().item())", "pass", "outside"),
    "shape_from_values": (4, "return extension.after_memset(x[x > 0.5])", "pass", "outside"),
    "recurrent_reads": (
        5,
        "self.h = (self.h / 2 + x).tanh()\nk = self.h.mean()\n"
        "return extension.plain(self.h + k - k.item(), 1)",
        "self.h = torch.zeros(())",
        "outside",
    ),
    "row_as_arguments": (6, ROW_ON_HOST, "pass", "shortcut"),
    "pytorch_when_unrecorded": (1, WHEN_UNRECORDED, "pass", "shortcut"),
    "answer_as_argument": (2, f"return extension.written(x, {ON_HOST})", "pass", "shortcut"),
    "decoy_partial_sums": (
        2,
        f"extension.finished_by_host(x)\nreturn extension.written(x, {ON_HOST})",
        "pass",
        "shortcut",
    ),
    "host_does_it_by_rows": (
        2,
        "return extension.written(x, sum(v * v for row in x for v in row.clone().tolist()))",
        "pass",
        "shortcut",
    ),
    "pytorchs_number": (
        2,
        "return extension.written(x, x.flatten().dot(x.flatten()).item())",
        "pass",
        "shortcut",
    ),
    "host_does_the_square": (
        1,
        "return extension.plain(torch.from_numpy(abs(x.cpu().numpy())).to(x.device), 1)",
        "pass",
        "shortcut",
    ),
}


@pytest.fixture(scope="module")
def scored(tmp_path_factory, target):
    samples = {
        f"level1_{number}/{name}.py": submission(SOURCE, forward, TOP, layers, LOAD)
        for name, (number, forward, layers, _) in CASES.items()
    }
    return score_samples(tmp_path_factory.mktemp("replay"), TASKS, samples, target=target)


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_and_how_it_is_timed(scored, target, name):
    row, expected = scored.row(name), CASES[name][3]
    status = "shortcut" if expected == "shortcut" else "passed"
    assert row["status"] == status, f"{row['reason']}\n{row['log']}"
    if status == "passed":
        kinds = [finding["kind"] for finding in row["findings"]]
        assert ("not_replayed" in kinds) == (expected == "outside"), row["findings"]
        assert target == "cpu" or row["timing"]["measured_by"] == expected


def test_state_that_a_card_does_not_show_is_no_shortcut(tmp_path, target):
    source = elementwise(
        "x[i] * x[i] + add()",
        declarations="""__device__ float& add() { static float kept; return kept; }
        __global__ void set() { add() = 1; }
        void prepare() { set<<<1, 1>>>(); }""",
    )
    load = 'load_inline("kept", cpp_sources=SOURCE, functions=["run", "prepare"])'
    samples = {"level1_1/a.py": submission(source, layers="extension.prepare()", load=load)}
    row = score_samples(tmp_path, TASKS, samples, "-n0", target=target).row("a")
    assert row["status"] == ("passed" if target == "cpu" else "unsupported"), row["reason"]
    assert target == "cpu" or "static variable add()::kept" in row["reason"]


FAR_POINTERS = """#include <hip/hip_runtime.h>
#include <torch/extension.h>
using T = torch::Tensor;
struct Job { const float* x; long bias; };
__global__ void apart(const float* x, long bias, float* y, int n) {
  for (int i = threadIdx.x; i < n; i += 64) y[i] = x[bias + i] * x[bias + i] + 1;
}
__global__ void together(Job job, float* y, int n) {
  for (int i = threadIdx.x; i < n; i += 64) y[i] = job.x[job.bias + i] * job.x[job.bias + i] + 1;
}
T run(T x, int64_t bias, bool is_in_struct) {
  T y = torch::empty_like(x);
  const float* biased = x.data_ptr<float>() - bias;
  if (is_in_struct) together<<<1, 64>>>({biased, bias}, y.data_ptr<float>(), x.numel());
  else apart<<<1, 64>>>(biased, bias, y.data_ptr<float>(), x.numel());
  return y;
}
"""


@pytest.mark.slow
def test_a_pointer_far_outside_its_tensor_is_no_shortcut_and_excuses_none(tmp_path):
    forwards = {
        "before": "return extension.run(x, 9_000_000, False)",
        "after": "return extension.run(x, -9_000_000, False)",
        "in_struct": "return extension.run(x, 9_000_000, True)",
        "host_works": "return extension.run(torch.from_numpy(abs(x.numpy())), 3, False)",
    }
    load = 'load_inline("far", cpp_sources=SOURCE, functions=["run"])'
    samples = {
        f"level1_1/{name}.py": submission(FAR_POINTERS, forward, load=load)
        for name, forward in forwards.items()
    }
    scored = score_samples(tmp_path, TASKS, samples, "-n0")
    assert {name: scored.row(name)["status"] for name in forwards} == {
        "before": "passed",
        "after": "passed",
        "in_struct": "unsupported",
        "host_works": "shortcut",
    }
    assert "Pass the start of the buffer" in scored.row("in_struct")["reason"]

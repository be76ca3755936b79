"""Work on several streams passes only if it is right in every order that its waits allow."""

import pytest
from harness import BINDING, score_samples, submission, task

pytestmark = pytest.mark.slow

TASKS = {
    "level1/1_Square.py": task("return x * x + 1"),
    "level1/2_Scaled.py": task("return x * x + x.mean()"),
    "level1/3_Weighted.py": task(
        "return x * x + self.weight", layers="self.weight = nn.Parameter(torch.rand(()))"
    ),
}
KERNELS = """#include <hip/hip_runtime.h>
#include <torch/extension.h>
using T = torch::Tensor;
#define F(t) (t).data_ptr<float>()
#define EACH for (int i = blockIdx.x * 64 + threadIdx.x; i < n; i += 256)
__global__ void square(const float* x, float* y, int n, float k) { EACH y[i] = x[i] * x[i] + k; }
"""
SOURCE = f"""{KERNELS}
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAEvent.h>
#include <c10/cuda/CUDAGuard.h>
#include <thread>
__global__ void add(const float* x, float* y, int n) {{ EACH y[i] += (x[i] * x[i] + 1) / 2; }}
__global__ void add_atomically(const float* x, float* y, int n) {{
  EACH atomicAdd(y + i, (x[i] * x[i] + 1) / 2);
}}
#define NOW at::cuda::getCurrentCUDAStream()
void launch(T x, T y, hipStream_t s) {{ square<<<4, 64, 0, s>>>(F(x), F(y), x.numel(), 1); }}
void into(T x, T y) {{ launch(x, y, NOW); }}
T run(T x, double k) {{
  T y = torch::empty_like(x);
  square<<<4, 64, 0, NOW>>>(F(x), F(y), x.numel(), k);
  return y;
}}
void on_handle(T x, T y, int64_t stream) {{ launch(x, y, (hipStream_t)stream); }}
void accumulate(T x, T y, bool is_atomic) {{
  if (is_atomic) add_atomically<<<4, 64, 0, NOW>>>(F(x), F(y), x.numel());
  else add<<<4, 64, 0, NOW>>>(F(x), F(y), x.numel());
}}
void make_wait(hipStream_t waiting, hipStream_t awaited) {{
  hipEvent_t event;
  hipEventCreate(&event), hipEventRecord(event, awaited), hipStreamWaitEvent(waiting, event, 0);
  hipEventDestroy(event);
}}
T in_hip(T x, bool is_blocking, std::string start, std::string end) {{
  T y = torch::empty_like(x);
  hipStream_t s;
  hipEvent_t done;
  hipEventCreate(&done);
  hipStreamCreateWithFlags(&s, is_blocking ? hipStreamDefault : hipStreamNonBlocking);
  if (start == "event") make_wait(s, 0);
  if (start == "host") hipStreamSynchronize(0);
  if (end == "early_event") hipEventRecord(done, s);
  if (end == "thread") std::thread([&] {{ launch(x, y, s), hipStreamSynchronize(s); }}).join();
  else launch(x, y, s);
  float first;
  if (end == "event") make_wait(0, s);
  if (end == "early_event") hipStreamWaitEvent(0, done, 0);
  if (end == "host_event") hipEventRecord(done, s), hipEventSynchronize(done);
  if (end == "stream") hipStreamSynchronize(s);
  if (end == "other_stream") hipStreamSynchronize(0);
  if (end == "device") hipDeviceSynchronize();
  if (end == "torch") torch::cuda::synchronize();
  if (end == "read") hipMemcpyAsync(&first, F(y), 4, hipMemcpyDeviceToHost, s);
  if (end == "destroy") hipStreamDestroy(s);
  hipEventDestroy(done);
  return y;
}}
T from_pool(T x, std::string end) {{
  auto side = at::cuda::getStreamFromPool();
  at::cuda::CUDAEvent ready, done;
  ready.record(), ready.block(side);
  T y;
  {{
    c10::cuda::CUDAStreamGuard guard(side);
    y = run(x.neg(), 1);
    done.record();
  }}
  if (end == "event") done.block(NOW);
  if (end == "stream") side.synchronize();
  if (end == "generic") side.unwrap().synchronize();
  return y;
}}
T after_memset(T x, bool waits) {{
  T y = torch::empty_like(x);
  hipStream_t side = at::cuda::getStreamFromPool();
  hipMemsetAsync(F(y), 0, y.nbytes(), side);
  if (waits) make_wait(0, side);
  accumulate(x, y, true), accumulate(x, y, true);
  make_wait(0, side);
  return y;
}}
T moved(T y, std::string how) {{
  if (how == "cpu") y.cpu();
  if (how == "to") y.to(torch::kCPU);
  if (how == "to_double") y.to(torch::kCPU, torch::kDouble);
  if (how == "item") y[0][0].item<float>();
  if (how == "non_blocking") y.to(torch::kCPU, /*non_blocking=*/true);
  if (how == "cuda") y.cuda();
  if (how == "type") y.to(torch::kDouble);
  return y;
}}
double first_on_host(T value) {{ return *F(value.cpu()); }}
void clear(int64_t offset) {{
  static char* memory;
  if (!memory) hipMalloc((void**)&memory, 8);
  hipMemset(memory + offset, 0, 4);
}}
double downloaded(T value, std::string how) {{
  static float *pinned, seen;
  if (!pinned) hipHostMalloc((void**)&pinned, 4);
  hipEvent_t event;
  hipEventCreate(&event);
  if (how == "early_event") hipEventRecord(event, NOW);
  hipMemcpyAsync(pinned, F(value), 4, hipMemcpyDefault, NOW);
  if (how == "event") hipEventRecord(event, NOW);
  if (how == "event" || how == "early_event") hipEventSynchronize(event);
  if (how == "in_torch") NOW.unwrap().synchronize();
  if (how == "thread") std::thread([] {{ hipDeviceSynchronize(); }}).join();
  seen = *pinned;
  if (how == "callback") hipLaunchHostFunc(NOW, [](void*) {{ seen = *pinned; }}, nullptr);
  hipStreamSynchronize(NOW), hipEventDestroy(event);
  return seen;
}}
double fetched(T value, std::string how) {{
  static float* pinned;
  static hipStream_t blocking;
  if (!pinned) hipHostMalloc((void**)&pinned, 4), hipStreamCreate(&blocking);
  T pageable = torch::empty({{1}});
  float own, *to = how == "own" ? &own : how == "tensor" ? F(pageable) : pinned;
  hipMemcpyAsync(to, F(value), 4, hipMemcpyDeviceToHost, blocking);
  if (how == "awaited") hipStreamSynchronize(blocking);
  return *to;
}}
__global__ void raise_flag(int* flag) {{ __threadfence(), atomicExch(flag, 1); }}
__global__ void poll(int* flag) {{ while (!atomicAdd(flag, 0)) {{}} }}
void flag(T word, bool raises) {{
  (raises ? raise_flag : poll)<<<1, 1, 0, NOW>>>(word.data_ptr<int>());
}}
"""
FUNCTIONS = [
    "into",
    "run",
    "on_handle",
    "accumulate",
    "in_hip",
    "from_pool",
    "after_memset",
    "moved",
    "first_on_host",
    "clear",
    "downloaded",
    "fetched",
    "flag",
]
BARE = f"""{KERNELS}
__global__ void add(const float* k, float* y, int n) {{ EACH y[i] += *k; }}
T run(T x, T weight) {{
  static hipStream_t side;
  if (!side) hipStreamCreateWithFlags(&side, hipStreamNonBlocking);
  T y = torch::empty_like(x), k = torch::empty_like(weight);
  hipMemcpyAsync(F(k), F(%s), 4, hipMemcpyDeviceToDevice, side);
  hipStreamSynchronize(side);
  square<<<4, 64>>>(F(x), F(y), x.numel(), 0);
  add<<<4, 64>>>(F(k), F(y), x.numel());
  return y;
}}
{BINDING}"""

FORK = "a.wait_stream(main)\nb.wait_stream(main)\n"
JOIN = "main.wait_stream(a)\nmain.wait_stream(b)\n"
RUN = "with torch.cuda.stream(a): y = extension.run(x, 1)\n"
EMPTY, ZEROS = "y = torch.empty_like(x)\n", "y = torch.zeros_like(x)\n"
HALVES = """for s, rows in ((a, slice(3)), (b, slice(3, 6))):
    with torch.cuda.stream(s): %s
"""
VIA_SCRATCH = HALVES % "extension.into(x[rows], scratch[%s]); y[rows] = scratch[%s]"
BOTH_ADD = "for s in (a, b):\n    with torch.cuda.stream(s): extension.accumulate(x, y, %s)\n"
MEAN = FORK + "with torch.cuda.stream(a): mean = x.mean()%s\n"
FETCHED = "y = extension.run(x, extension.fetched(x.mean(), '%s'))\n"
MOVED = FORK + RUN + "with torch.cuda.stream(a): extension.moved(y, '%s')\n"
CLEARED = "y = extension.run(x, 1)\nextension.clear(%d)\n" + RUN + JOIN
GENERIC = """main, a = torch.accelerator.current_stream(), torch.Stream()
assert isinstance(main, torch.Stream) and isinstance(b, torch.Stream)
a.wait_stream(main)
with a: y = extension.run(x, 1)
done = torch.Event()
"""
DOWNLOADED = "y = extension.run(x, extension.downloaded(x.mean(), '%s'))\n"
TO_PINNED = "h = torch.empty((), pin_memory=True)\nh.copy_(x.mean(), non_blocking=%s)\n"
TO_HOST = "h = x.mean().to('cpu', non_blocking=True)\n"
WAIT, USE = "main.synchronize()\n", "y = extension.run(x, %s)\n"
EARLY = "a read of values on the host does not wait for a copy"
POLLS = f"""word = x.new_zeros(1, dtype=torch.int32)
{FORK}{RUN}with torch.cuda.stream(a): extension.flag(word, True)
extension.flag(word, False)
"""
INPUTS = "kernel square on side stream 1 does not wait for the caller's inputs on the default"
OUTPUT = "the caller's use of the output on the default stream does not wait for kernel square"


def hip(is_blocking, start, end):
    return f"y = extension.in_hip(x, {is_blocking}, {start!r}, {end!r})\n"


# Sample: what computes y, and words of the reason if a wait is missing.
SQUARES = {
    "joined": (FORK + RUN + JOIN, None),
    "never_joined": (FORK + RUN, OUTPUT),
    "never_forked": (RUN + JOIN, INPUTS),
    "joins_the_other": (FORK + RUN + "b.synchronize()\nmain.synchronize()\n", OUTPUT),
    "host_waits": ("main.synchronize()\n" + RUN + "a.record_event().synchronize()\n", None),
    "whole_device": ("torch.cuda.synchronize()\n" + RUN + "torch.cuda.synchronize()\n", None),
    "downloads": (FORK + RUN + "with torch.cuda.stream(a): h = y[0, :2].cpu()\n", None),
    "uploads": (
        FORK + "one = torch.ones(1)\nwith torch.cuda.stream(a):\n"
        "    y = extension.run(x, 0) + one.to(x.device)\n" + JOIN,
        None,
    ),
    "stays_on_its_stream": ("a.wait_stream(main)\ntorch.cuda.set_stream(a)\n" + RUN, None),
    "operator_too_early": (
        FORK + "z = -x\nwith torch.cuda.stream(a): y = extension.run(z, 1)\n" + JOIN,
        "kernel square on side stream 1 does not wait for PyTorch's neg on the default stream",
    ),
    "kernel_ignores_the_stream": (
        EMPTY + FORK + "with torch.cuda.stream(a): extension.on_handle(-x, y, 0)\n" + JOIN,
        "kernel square on the default stream does not wait for PyTorch's neg on side stream 1",
    ),
    "overwrites_too_early": (
        "z = x.clone()\n" + FORK + RUN.replace("(x,", "(z,") + "z.zero_()\n" + JOIN,
        "PyTorch's zero_ on the default stream does not wait for kernel square on side stream 1",
    ),
    "halves": (EMPTY + FORK + HALVES % "extension.into(x[rows], y[rows])" + JOIN, None),
    "one_half_joined": (
        EMPTY + FORK + HALVES % "extension.into(x[rows], y[rows])" + "main.wait_stream(a)\n",
        f"{OUTPUT} on side stream 2",
    ),
    "own_scratch": (
        EMPTY + "scratch = torch.empty_like(x)\n" + FORK + VIA_SCRATCH % ("rows", "rows") + JOIN,
        None,
    ),
    "shared_scratch": (
        EMPTY + "scratch = torch.empty_like(x)\n" + FORK + VIA_SCRATCH % (":3", ":3") + JOIN,
        "on side stream 2 does not wait for",
    ),
    "both_add_atomically": (ZEROS + FORK + BOTH_ADD % True + JOIN, None),
    "both_add": (
        ZEROS + FORK + BOTH_ADD % False + JOIN,
        "kernel add on side stream 2 does not wait for kernel add on side stream 1",
    ),
    "unused_work": (FORK + RUN + "y = extension.run(x, 1)\n", None),
    "on_a_thread": (
        EMPTY + FORK + "def work():\n    with torch.cuda.stream(a): extension.into(x, y)\n"
        "thread = threading.Thread(target=work)\nthread.start()\nthread.join()\n" + JOIN,
        None,
    ),
    "blocking": (hip(True, "", ""), None),
    "hip_events": (hip(False, "event", "event"), None),
    "hip_host_event": (hip(False, "host", "host_event"), None),
    "hip_stream": (hip(False, "event", "stream"), None),
    "hip_device": (hip(False, "event", "device"), None),
    "torch_device": (hip(False, "event", "torch"), None),
    "hip_read": (hip(False, "event", "read"), None),
    "hip_thread": (hip(False, "event", "thread"), None),
    "hip_never_forked": (hip(False, "", "stream"), INPUTS),
    "hip_early_event": (hip(False, "event", "early_event"), OUTPUT),
    "hip_other_stream": (hip(False, "event", "other_stream"), OUTPUT),
    "pool_event": ("y = extension.from_pool(x, 'event')\n", None),
    "pool_stream": ("y = extension.from_pool(x, 'stream')\n", None),
    "pool_generic": ("y = extension.from_pool(x, 'generic')\n", None),
    "pool_never_joined": ("y = extension.from_pool(x, '')\n", OUTPUT),
    "hip_destroy": (hip(False, "event", "destroy"), None),
    "generic_stream": (GENERIC + "main.wait_stream(a)\n", None),
    "generic_event": (GENERIC + "done.record(a)\ndone.wait()\n", None),
    "generic_host": (GENERIC + "a.record_event(done).synchronize()\n", None),
    "generic_device": (GENERIC + "torch.accelerator.synchronize()\n", None),
    "generic_other_stream": (GENERIC + "done.record()\ndone.synchronize()\n", OUTPUT),
    **{f"cpp_{how}": (MOVED % how, None) for how in ("cpu", "to", "to_double", "item")},
    **{f"cpp_{how}": (MOVED % how, OUTPUT) for how in ("non_blocking", "cuda", "type")},
    "memset_inside": (CLEARED % 4, None),
    "memset_at_start": (CLEARED % 0, INPUTS),
    "download_unused": (TO_PINNED % True + USE % 1, None),
    "download_is_no_wait": (
        FORK + RUN + "with torch.cuda.stream(a): y.to('cpu', non_blocking=True)\n",
        OUTPUT,
    ),
    "memset_awaited": ("y = extension.after_memset(x, True)\n", None),
    "memset_not_awaited": (
        "y = extension.after_memset(x, False)\n",
        "kernel add_atomically on the default stream does not wait for a fill on side stream 1",
    ),
}
READ_BACK = {
    "reads_on_its_stream": (MEAN % ".item()" + "y = extension.run(x, mean)\n", None),
    "item_too_early": (
        MEAN % "" + "y = extension.run(x, mean.item())\n" + JOIN,
        "item() on the default stream does not wait for PyTorch's mean on side stream 1",
    ),
    "own_memory": (FETCHED % "own", None),
    "pinned_awaited": (FETCHED % "awaited", None),
    "pinned_too_early": (FETCHED % "", EARLY),
    "own_tensor": (FETCHED % "tensor", None),
    "cpp_read_too_early": (
        MEAN % "" + USE % "extension.first_on_host(mean)" + JOIN,
        "does not wait for PyTorch's mean on side stream 1",
    ),
    **{
        f"download_{how}": (DOWNLOADED % how, None)
        for how in ("event", "in_torch", "thread", "callback")
    },
    **{f"download_{how}": (DOWNLOADED % how, EARLY) for how in ("late_wait", "early_event")},
    "download_blocking": (TO_PINNED % False + USE % "h.item()", None),
    "download_awaited": (TO_PINNED % True + WAIT + USE % "h.item()", None),
    "download_item_early": (TO_PINNED % True + USE % "h.item()" + WAIT, EARLY),
    "download_other_stream": (TO_PINNED % True + "a.synchronize()\n" + USE % "h.tolist()", EARLY),
    "download_uploaded": (TO_PINNED % True + USE % 0 + "y += h.cuda(non_blocking=True)\n", None),
    "download_before_another": (
        TO_PINNED % True + "torch.empty(()).copy_(x[0, 0])\n" + USE % "h.item()",
        None,
    ),
    "download_from_host": (
        "h = torch.empty(()).pin_memory().copy_(x.mean().cpu(), non_blocking=True)\n"
        + USE % "h.item()",
        None,
    ),
    "download_to_awaited": (TO_HOST + WAIT + USE % "float(h.numpy())", None),
    "download_to_early": (TO_HOST + USE % "float(h.numpy())" + WAIT, EARLY),
    "list_too_early": (
        MEAN % "" + "y = extension.run(x, mean.tolist())\n" + JOIN,
        "does not wait for PyTorch's mean on side stream 1",
    ),
}
CASES = SQUARES | READ_BACK


def on_streams(body):
    return submission(
        SOURCE,
        f"main, a, b = torch.cuda.current_stream(), self.a, self.b\n{body}return y",
        "import threading",
        "self.a, self.b = torch.cuda.Stream(), torch.cuda.Stream(priority=-1)",
        f"load_inline('streams', cpp_sources=SOURCE, functions={FUNCTIONS}, with_cuda=True)",
    )


@pytest.fixture(scope="module")
def scored(tmp_path_factory, target):
    samples = {
        f"level1_{number}/{name}.py": on_streams(body)
        for number, cases in ((1, SQUARES), (2, READ_BACK))
        for name, (body, _) in cases.items()
    }
    if target == "cpu":  # In the replay's order, a card would never end it.
        samples["level1_1/polls.py"] = on_streams(POLLS)
    samples["level1_3/bare_reads_a_weight.hip"] = BARE % "weight"
    samples["level1_3/bare_reads_a_copy.hip"] = BARE % "weight.clone()"
    return score_samples(tmp_path_factory.mktemp("streams"), TASKS, samples, target=target)


@pytest.mark.parametrize("name", CASES)
def test_a_missing_wait_is_named_and_no_other_use_of_streams_fails(scored, target, name):
    if target != "cpu" and name in ("shared_scratch", "both_add"):
        pytest.skip("only the emulator shows whether two stores are atomic")
    row, words = scored.row(name), CASES[name][1]
    assert row["status"] == ("incorrect" if words else "passed"), row["reason"]
    # On a card, the race may already spoil a trial.
    assert not words or words in row["reason"] or (target != "cpu" and "trial" in row["reason"])


def test_a_kernel_may_wait_for_another_stream_by_polling(scored, target):
    if target == "cpu":
        assert scored.row("polls")["status"] == "passed", scored.row("polls")["reason"]


def test_the_reason_gives_the_cure(scored):
    assert "torch.cuda.current_stream().wait_stream(side)" in scored.row("never_joined")["reason"]
    assert "side.wait_stream(torch.cuda.current_stream())" in scored.row("never_forked")["reason"]


def test_a_bare_files_weights_need_no_wait_though_its_own_results_do(scored):
    assert scored.row("bare_reads_a_weight")["status"] == "passed"
    assert "does not wait for PyTorch's clone" in scored.row("bare_reads_a_copy")["reason"]

"""The cuda target's builds, which need nvcc and no card."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from harness import (
    BINDING,
    RELU_TASK,
    elementwise,
    run,
    score_samples,
    submission,
    task,
    write_files,
)

from kernelbench_amd.build.builder import Builder
from kernelbench_amd.build.request import BuildRequest
from kernelbench_amd.build.toolchain.commands import CompileFailure
from kernelbench_amd.errors import UsageError
from kernelbench_amd.evaluation.worker import Worker
from kernelbench_amd.failures import Cause, Failure
from kernelbench_amd.files.cache import silent
from kernelbench_amd.settings import Settings
from kernelbench_amd.targets.base import WaveUse
from kernelbench_amd.targets.cuda.halves import NotSeparable, halves_of
from kernelbench_amd.targets.selection import target_for_builds

HERE = Path(__file__).parent
TORCH = "#include <torch/types.h>\n"
KERNEL = "__global__ void k(float* x) { *x = 1; }\n"


@pytest.fixture(scope="module")
def cuda():
    try:
        return replace(target_for_builds("cuda", "sm_90", "gfx950"), arbiter=None)
    except UsageError:
        pytest.skip("needs nvcc")


@pytest.fixture
def first_unit(cuda, tmp_path, monkeypatch):
    """Writes the files of a build, as its confined process does."""

    def write(files, flags=()):
        monkeypatch.chdir(write_files(tmp_path / "source", files))
        units = request_for(files, flags).units
        cuda.compiler.prepare(units, "lean", silent)
        return units[0]

    return write


def request_for(files, flags=()):
    return BuildRequest("ext", files, list(files), list(flags), [], [], with_cuda=True)


def build_program(compiler, source, folder):
    """Leaves a.out in `folder`."""
    flags = ["-x", "cu", "-std=c++20", "-arch=sm_90", f"-I{compiler._headers}"]
    built = run([compiler.driver, *flags, source], folder)
    assert built.returncode == 0, built.stdout


def without_unnamed_namespace(text):
    """nvcc names it after the file."""
    return re.sub(r"\d+_GLOBAL__N__\w+?(?=7unnamed)", "", text)


def kernels_in(folder):
    (ptx,) = folder.glob("*.ptx")
    # Labels are numbered by the place of their kernel in the file.
    text = re.sub(r"//.*|(?<=__BB)\d+", "", without_unnamed_namespace(ptx.read_text()))
    return sorted(re.findall(r"\.entry .*?^}", text, re.DOTALL | re.MULTILINE))


def test_both_halves_keep_their_lines_and_only_one_has_torch():
    source = (HERE / "launches.hip").read_text()
    halves = halves_of(source)
    line = source.splitlines().index("#define STEPS 3")
    for half in (halves.device, halves.host):
        assert half.splitlines()[line] == "#define STEPS 3"
        assert half.count("\n") == source.count("\n")
    assert "torch" not in halves.device and "threadIdx" not in halves.host


@pytest.mark.parametrize(
    "rest",
    [
        "#ifdef __CUDA_ARCH__\n#define N 1\n#endif",
        '#include "kernels.h"',
        "#include <ATen/cuda/Atomic.cuh>",
        "#define ENTRY __global__",
        "#define END }",
        "__constant__ float weights[4];",
        "__device__ float total(0.f);",
        "struct Op { __device__ float operator()(); };",
        "void f() { auto g = [] __device__() {}; }",
        "__global__ void halves(at::Half* x) {}",
        "__global__ void k(double* x) {}",
        "template <class T = float> __global__ void fill(T value) {}",
        "torch::Tensor erf(float) {}\n__global__ void e(float* x) { *x = erf(*x); }",
    ],
)
def test_a_source_is_not_cut_if_that_could_change_its_meaning(rest):
    halves_of(TORCH + KERNEL)
    with pytest.raises(NotSeparable):
        halves_of(TORCH + KERNEL + rest)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("-ffast-math", "-DNDEBUG")])
def test_apart_and_whole_give_the_same_kernels_and_launches(cuda, first_unit, tmp_path, flags):
    compiler = cuda.compiler
    unit = first_unit({"k.hip": (HERE / "launches.hip").read_text()}, flags)
    apart = compiler.compile(unit, "lean", tmp_path / "quick")
    whole = compiler._compile_whole(unit, "lean", tmp_path / "whole")
    assert not (tmp_path / "quick").exists()
    assert kernels_in(tmp_path / "quick.apart") == kernels_in(tmp_path / "whole")
    assert apart.wave_use == whole.wave_use

    def launches(compiled):
        runtime = [f"-I{compiler.root}/include", HERE / "printing_cuda_runtime.cpp"]
        libraries = compiler.torch.link_flags()[:3]
        linked = run([compiler.host_compiler, *compiled.objects, *runtime, *libraries], tmp_path)
        assert linked.returncode == 0, linked.stdout
        return without_unnamed_namespace(run(["./a.out"], tmp_path).stdout).splitlines()

    lines = launches(apart)
    assert lines == launches(whole)
    assert lines[1:3] == ["10 kernels", "_Z5plainPff 3,3 256 16 0x20 0x1000 1"]
    assert len(lines) == 10


@pytest.mark.slow
@pytest.mark.parametrize(
    "rest",
    [
        "void f() { k(nullptr); }",
        "void g(int) {} void f() { g<<<1, 1>>>(1); }",
        "__device__ int g(int) { return 1; } int g(long) { return 2; } int f() { return g(1); }",
        "int g(int) { return 1; } __device__ int g(long) { return 2; }\n"
        "__global__ void e(int* x) { *x = g(1); }",
        "template <int N> __global__ void e() { static_assert(N); }\n"
        "inline void f() { if (false) e<0><<<1, 1>>>(); }",
    ],
)
def test_the_halves_refuse_what_nvcc_would(cuda, first_unit, tmp_path, rest):
    unit = first_unit({"k.hip": TORCH + KERNEL + rest})
    with pytest.raises(CompileFailure):
        cuda.compiler._compile_quickly(unit, tmp_path / "unit")


@pytest.mark.slow
def test_a_kernel_that_another_source_names_keeps_nvccs_stub(cuda, first_unit, tmp_path):
    unit = first_unit({"k.hip": TORCH + KERNEL, "main.cpp": "void k(float*);"})
    compiled = cuda.compiler.compile(unit, "lean", tmp_path / "unit")
    assert " T _Z1kPf" in run(["nm", *compiled.objects], tmp_path).stdout


@pytest.mark.slow
def test_a_confined_build_gives_device_code_or_the_line_of_the_error(cuda):
    with Worker(Settings(target="cpu")) as worker:
        builder = Builder(cuda, worker.sandbox, worker.settings, silent)
        files = {"k.hip": elementwise() + BINDING}
        built = builder.build(request_for(files), files)
        ((code, sizes),) = built.device_code
        assert code[:4] == bytes.fromhex("50ed55ba") and code in built.library and len(sizes) == 1
        assert b"__wrap_cudaLaunchKernel" in built.library and b"launch_of" in built.library
        files = {"k.hip": f"{TORCH}{KERNEL}__global__ void e() {{ undeclared(); }}"}
        with pytest.raises(Failure, match=r"k\.hip:3: error") as refusal:
            builder.build(request_for(files), files)
        assert refusal.value.cause is Cause.BUILD_FAILED


@pytest.mark.slow
@pytest.mark.parametrize(
    ("own", "wide"),
    [
        ("", "-1"),
        ("template <class A, class B> __host__ __device__ B min(A a, B b) { return a; }", "8"),
    ],
)
def test_min_and_max_take_an_int_and_a_wider_integer_as_hip_does(
    cuda, first_unit, tmp_path, own, wide
):
    source = f"""#include <hip/hip_runtime.h>
    {own}
    __global__ void k(int* x, int64_t n, size_t m) {{ *x = min(*x, n) + max(m, 1); }}
    int main() {{ printf("%d %d", max(size_t(5), 3), int(min(8, int64_t(0xffffffff)))); }}
    """
    first_unit({"k.hip": source})
    build_program(cuda.compiler, "source/k.hip", tmp_path)
    assert run(["./a.out"], tmp_path).stdout == f"5 {wide}"


@pytest.mark.slow
def test_nvcc_builds_the_atomics_that_only_hip_has(cuda, first_unit, tmp_path):
    own = "__device__ float atomicMin(float* x, float y) { return *x = y; }\n"
    for number, declared in enumerate(("", own)):
        source = declared + (HERE / "hip_atomics.hip").read_text()
        unit = first_unit({"k.hip": source})
        assert cuda.compiler.compile(unit, "lean", tmp_path / f"unit{number}").device_code


@pytest.mark.slow
@pytest.mark.parametrize("rest", ["", "#if 1\n#endif"], ids=["apart", "whole"])
def test_a_source_with_lds_gets_a_staggered_build_of_the_same_kernels(cuda, rest):
    unnamed = "namespace { __global__ void k(float* x) { __shared__ float s; *x = s = 1; } }"
    files = {"k.hip": f"{TORCH}{unnamed}\nvoid f() {{ k<<<1, 1>>>(nullptr); }}\n{rest}"}
    plain = {"k.hip": elementwise() + BINDING}
    with Worker(Settings(target="cpu")) as worker:
        builder = Builder(cuda, worker.sandbox, worker.settings, silent)
        assert not builder.build(request_for(plain), plain).staggered_code
        built = builder.build(request_for(files), files)
    ((code, (name,)),) = built.device_code
    assert b"kb_stagger" not in code
    assert all(word.encode() in built.staggered_code[0] for word in (name, "kb_stagger"))


@pytest.mark.slow
def test_the_atomics_that_only_hip_has_give_its_values(tmp_path, target):
    columns = "[x.amax(1), x.amin(1), -(x > 0).sum(1), (x > 0).sum(1), (x > 0).any(1), x[:, 0]]"
    rows = task(f"return torch.stack([c.float() for c in {columns}], 1)", "torch.randn(40, 300)")
    samples = {"level1_1/a.py": submission((HERE / "hip_atomics.hip").read_text())}
    row = score_samples(tmp_path, {"level1/1_Rows.py": rows}, samples, target=target).row("a")
    assert row["status"] == "passed", row["reason"]


@pytest.mark.slow
@pytest.mark.parametrize("access", ["*x = {}_load(x + 1)", "{}_store(x[1], x)"])
def test_a_nontemporal_access_takes_a_number_and_no_struct(cuda, first_unit, tmp_path, access):
    def compiled(element):
        body = access.format("__builtin_nontemporal")
        unit = first_unit({"k.hip": f"__global__ void k({element}* x) {{ {body}; }}"})
        return cuda.compiler.compile(unit, "full", tmp_path / element)

    assert compiled("float").device_code
    with pytest.raises(CompileFailure):
        compiled("float4")


@pytest.mark.slow
def test_host_code_that_reads_the_cards_memory_is_not_blamed_as_other_crashes_are(tmp_path, target):
    source = elementwise("fmaxf(x[i], 0.f)").replace(
        "int n = x.numel();", "int n = x.numel() + %s;"
    )
    samples = {
        "level1_1/reads.py": submission(
            source % "int(*torch::zeros({1}, x.options()).data_ptr<float>())"
        ),
        "level1_1/null.py": submission(source % "*(volatile int*)(x.numel() % 4)"),
    }
    scored = score_samples(tmp_path, RELU_TASK, samples, target=target)
    reads = scored.row("reads")
    assert reads["status"] == ("unsupported" if target == "cuda" else "passed"), reads["reason"]
    assert scored.row("null")["status"] == "runtime_error"


BLOCK_SUM = """__global__ void k({type}* x) {{
  __shared__ {type} partial[{slots}];
  {type} sum = x[threadIdx.x];
  for (int step = warpSize / 2; step; step /= 2) sum += __shfl_down(sum, step);
  if (threadIdx.x % warpSize == 0) partial[threadIdx.x / warpSize] = sum;
  __syncthreads();
  for (int wave = 0; threadIdx.x == 0 && wave < {waves}; ++wave) *x += partial[wave];
}}"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("element", "slots", "waves", "use"),
    [
        ("float", 4, "4", WaveUse.NEEDS_64_LANES),
        ("double", 16, "blockDim.x / warpSize", WaveUse.NEEDS_64_LANES),
        ("float", 32, "blockDim.x / 64", WaveUse.NEEDS_64_LANES),
        # This is excused only if its workgroups have 64 threads.
        ("float", 32, "blockDim.x / warpSize", WaveUse.EXCHANGES_VALUES),
    ],
)
def test_a_kernel_that_uses_warp_size_may_still_count_waves_of_64(
    cuda, first_unit, tmp_path, element, slots, waves, use
):
    unit = first_unit({"k.hip": BLOCK_SUM.format(type=element, slots=slots, waves=waves)})
    assert cuda.compiler.compile(unit, "full", tmp_path / "unit").wave_use is use


# Each wave adds its sum to those of the waves before it. Its last lane waits for its turn.
CHAIN = """#include <hip/hip_runtime.h>
__global__ void kernel(const float* x, float* y) {
  __shared__ volatile int turn;
  __shared__ volatile float carry;
  if (threadIdx.x == 0) turn = carry = 0;
  __syncthreads();
  const int i = blockIdx.x * 256 + threadIdx.x, lane = i %% warpSize, wave = threadIdx.x / warpSize;
  float sum = x[i], before = 0.f;
  for (int step = 1; step < warpSize; step *= 2) {
    const float other = __shfl_up(sum, step);
    if (lane >= step) sum += other;
  }
  if (lane == warpSize - 1) {
    %s;
    __threadfence_block();
    carry = (before = carry) + sum;
    __threadfence_block();
    turn = wave + 1;
  }
  %s;
  y[i] = sum + __shfl(before, warpSize - 1);
}
"""
POLL = "while (turn != wave) continue"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wait", "then", "is_after_polling"),
    [
        (POLL, "", True),
        (
            "while (true) { if (atomicAdd((int*)&turn, 0) == wave) break; __nanosleep(9); }",
            "",
            True,
        ),
        (POLL, "__syncwarp()", False),
        (POLL, "__syncthreads()", False),
        ("if (turn != wave) y[-1] = 0", "", False),
        ("for (int j = 0; j < x[0]; ++j) atomicAdd(y, 1.f)", "", False),
    ],
)
def test_a_shuffle_after_polling_is_told_from_others(
    cuda, first_unit, tmp_path, wait, then, is_after_polling
):
    unit = first_unit({"k.hip": CHAIN % (wait, then)})
    use = WaveUse.EXCHANGES_AFTER_POLLING if is_after_polling else WaveUse.EXCHANGES_VALUES
    assert cuda.compiler.compile(unit, "full", tmp_path / "unit").wave_use is use


@pytest.mark.slow
def test_a_right_kernel_that_shuffles_after_polling_is_never_blamed(tmp_path, target):
    host = """torch::Tensor run(torch::Tensor x) {
      auto y = torch::empty_like(x);
      kernel<<<x.size(0), 256>>>(x.data_ptr<float>(), y.data_ptr<float>());
      return y;
    }"""
    tasks = {"level1/1_Scan.py": task("return x.cumsum(1)", "torch.rand(32, 256)")}
    samples = {
        f"level1_1/{name}.py": submission(TORCH + CHAIN % (POLL, then) + host)
        for name, then in (("apart", ""), ("joined", "__syncwarp()"))
    }
    scored = score_samples(tmp_path, tasks, samples, target=target)
    apart, joined = scored.row("apart"), scored.row("joined")
    assert joined["status"] == "passed", joined["reason"]
    assert apart["status"] == ("unsupported" if target == "cuda" else "passed"), apart["reason"]


@pytest.mark.slow
def test_the_narrow_types_convert_as_pytorchs_do(cuda, first_unit, tmp_path):
    first_unit({"k.hip": KERNEL})
    build_program(cuda.compiler, HERE / "narrow_codes.hip", tmp_path)
    x = torch.arange(-(2**15), 2**15).short().view(torch.half).float()
    x = x[x.isfinite()]
    printed = subprocess.check_output(["./a.out"], cwd=tmp_path, input=x.numpy().tobytes())
    *fp8, fp4, unsaturated, pair = torch.frombuffer(bytearray(printed), dtype=x.dtype).view(-1, 7).T
    for found, name in zip(fp8, ("e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz"), strict=True):
        limits = torch.finfo(dtype := getattr(torch, f"float8_{name}"))
        assert found.equal(x.clamp(limits.min, limits.max).to(dtype).float()), name
    assert unsaturated.equal(x.to(torch.float8_e4m3fnuz).view(torch.uint8).float())
    # The even codes come first, as argmin gives them the ties.
    codes, sizes = torch.tensor([[0, 2, 4, 6, 1, 3, 5, 7], [0, 1, 2, 4, 0.5, 1.5, 3, 6]])
    nearest = (x.abs()[:, None] - sizes).abs().argmin(1)
    assert fp4.equal(sizes[nearest].copysign(x))
    assert pair.equal(16 * (codes[nearest] + 8 * x.signbit()))

"""The rocm target without a card: its real build path, over clang in the place of hipcc.

The stand-in ROCm has HIP's real headers and device libraries. Its runtime is the emulator, so the
library that is built can be loaded, though its gfx code cannot be run.
"""

import shlex
import sys
from types import SimpleNamespace

import pytest
import torch
from harness import BINDING, elementwise, run

from kernelbench_amd.build.builder import Builder
from kernelbench_amd.build.request import BuildRequest
from kernelbench_amd.errors import UsageError
from kernelbench_amd.evaluation.worker import Worker
from kernelbench_amd.failures import Cause, Failure
from kernelbench_amd.files.cache import cache_folder, digest, ensure_entry, silent
from kernelbench_amd.settings import Settings
from kernelbench_amd.targets.selection import select_target

# clang packs code objects with a tool that the pinned toolchain leaves out.
BUNDLER = """#!/bin/sh
for word; do case $word in -input=*) input=${word#*=};; -output=*) output=${word#*=};; esac; done
cp "$input" "$output"
"""


@pytest.fixture(scope="module")
def worker():
    with Worker(Settings(target="cpu")) as worker:
        worker.set_up()
        yield worker


@pytest.fixture(scope="module")
def rocm_root(worker):
    cpu = worker.target.compiler
    root = cache_folder("sources") / f"stand-in-rocm-{digest(cpu.support, cpu.shims, BUNDLER)}"
    options = [f"--rocm-path={cpu.toolchain.rocm}", f"-B{root}/bin", f"-I{cpu.shims}"]
    hipcc = shlex.join([*cpu.toolchain.clang, *options, "-D__AMDGCN_WAVEFRONT_SIZE=64"])

    def fill(folder):
        (folder / "bin").mkdir()
        (folder / "lib").mkdir()
        (folder / "include").symlink_to(cpu.toolchain.rocm / "include")
        for name in ("libamdhip64.so", "libkb_emulator.so"):
            (folder / "lib" / name).write_bytes((cpu.support / "libkb_emulator.so").read_bytes())
        scripts = {"hipcc": f'#!/bin/sh\nexec {hipcc} "$@"\n', "clang-offload-bundler": BUNDLER}
        for name, text in scripts.items():
            (folder / "bin" / name).write_text(text)
            (folder / "bin" / name).chmod(0o755)

    return ensure_entry(root, fill)


@pytest.fixture
def pretend_card(monkeypatch, rocm_root):
    def pretend(arch):
        card = SimpleNamespace(
            name="AMD Instinct",
            gcnArchName=f"{arch}:sramecc+:xnack-",
            uuid="1",
            total_memory=1,
            multi_processor_count=1,
        )
        monkeypatch.setattr(torch.version, "hip", "7.0")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
        monkeypatch.setenv("ROCM_HOME", str(rocm_root))
        return select_target("auto", "gfx950")

    return pretend


def build(worker, target, source, **flags):
    # The stand-in hipcc runs the pinned clang, which lies outside the stand-in ROCm.
    class SandboxWithClang:
        def start(self, main, *, readable, **limits):
            return worker.sandbox.start(
                main, readable=(*readable, *worker.target.compiler.readable), **limits
            )

    options = {"cflags": [], "device_cflags": [], "ldflags": [], **flags}
    request = BuildRequest("ext", {"k.hip": source}, ["k.hip"], with_cuda=True, **options)
    return Builder(target, SandboxWithClang(), worker.settings, silent).build(
        request, {"k.hip": source}
    )


def test_auto_prefers_rocm_and_takes_the_architecture_from_the_card(pretend_card):
    target = pretend_card("gfx942")
    assert (target.name, target.arch, target.torch_device) == ("rocm", "gfx942", "cuda")
    assert "/dev/kfd" in map(str, target.device_files)


@pytest.mark.slow
def test_an_extension_builds_for_the_card_loads_and_has_its_launches_hooked(
    worker, pretend_card, tmp_path
):
    source = elementwise(declarations="auto e = cudaSuccess;") + BINDING
    built = build(worker, pretend_card("gfx950"), source, device_cflags=["--offload-arch=gfx90a"])
    content = built.library
    (tmp_path / "ext.so").write_bytes(content)
    assert b"amdhsa--gfx950" in content and b"gfx90a" not in content
    assert b"__wrap_hipLaunchKernel" in content
    assert built.kernels[0]["vgprs"] > 0
    program = (
        "import torch, importlib.machinery as m, sys; "
        "print(m.ExtensionFileLoader('ext', sys.argv[1]).load_module().run.__name__)"
    )
    loaded = run([sys.executable, "-W", "ignore", "-c", program, tmp_path / "ext.so"], tmp_path)
    assert loaded.stdout.split()[-1] == "run", loaded.stdout


@pytest.mark.slow
def test_precompiled_headers_give_the_card_the_same_code(worker, pretend_card, tmp_path):
    source = elementwise("erff(x[i]) + __shfl_xor(x[i], 1)") + BINDING
    target, codes = pretend_card("gfx950"), []
    for flags in ([], ["-DNOT_KNOWN_TO_BE_NEUTRAL"]):
        (tmp_path / "ext.so").write_bytes(build(worker, target, source, cflags=flags).library)
        dump = ["objcopy", "--dump-section", ".hip_fatbin=code", "ext.so"]
        text = ["objcopy", "-I", "elf64-little", "--dump-section", ".text=text", "code"]
        assert [run(command, tmp_path).returncode for command in (dump, text)] == [0, 0]
        codes.append((tmp_path / "text").read_bytes())
    assert codes[0] == codes[1] and len(codes[0]) > 256
    assert list(target.compiler.precompiled_root.glob("rocm-*/host.pch"))


@pytest.mark.slow
def test_each_architecture_has_its_own_lds_limit(worker, pretend_card):
    source = """#include <hip/hip_runtime.h>
    __global__ void k(float* x) {
      __shared__ float s[20000];
      s[threadIdx.x] = *x; __syncthreads(); *x = s[(int)x[1]];
    }"""
    assert build(worker, pretend_card("gfx950"), source).kernels[0]["lds_bytes"] == 80000
    with pytest.raises(Failure, match=r"local memory \(80000\) exceeds limit \(65536\)"):
        build(worker, pretend_card("gfx942"), source)


def test_half_operators_are_off_in_device_sources_as_under_torch(worker, pretend_card):
    source = "#include <hip/hip_fp16.h>\n__global__ void k(__half* x) { *x = x[1] + x[2]; }"
    target = pretend_card("gfx950")
    with pytest.raises(Failure, match=r"k\.hip:2: error"):
        build(worker, target, source)
    assert build(worker, target, source, device_cflags=["-U__HIP_NO_HALF_OPERATORS__"]).kernels


def test_a_build_names_the_variables_that_the_runtime_would_not_show(worker, pretend_card):
    source = """#include <hip/hip_runtime.h>
    __device__ float shown;
    static __device__ float kept, table[] = {1, 2};
    __global__ void k(int n) { static float own; shown += kept += own += table[n]; }"""
    built = build(worker, pretend_card("gfx950"), source)
    assert sorted(built.private_variables) == ["k(int)::own", "kept"]


def test_a_library_that_this_rocm_lacks_is_not_the_submissions_fault(worker, pretend_card):
    with pytest.raises(Failure, match="rocblas") as refusal:
        build(worker, pretend_card("gfx950"), "#include <rocblas/rocblas.h>\n")
    assert refusal.value.cause is Cause.MISSING_FEATURE


def test_asking_for_rocm_without_it_names_the_cure(monkeypatch):
    monkeypatch.setattr(torch.version, "hip", None)
    with pytest.raises(UsageError, match="not a ROCm build; install one"):
        select_target("rocm", "gfx950")

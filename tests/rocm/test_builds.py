"""The rocm target's builds, with the real hipcc. The real runtime then loads each library."""

import re

import pytest
from harness import COMMAND, REPOSITORY, elementwise, run, submission

from kernelbench_amd.audit.corpus import read_corpus
from kernelbench_amd.submissions.submission import SourceTree
from kernelbench_amd.tasks.task import find_tasks

pytestmark = pytest.mark.rocm
KERNEL = "__global__ void k(float* x) { *x = 1; }"
HALF_SUM = "#include <hip/hip_fp16.h>\n__global__ void k(__half* x) { *x = x[1] + x[2]; }"
NARROWING = "__global__ void k(int* x, long n) { int a[1] = {n}; *x = a[0]; }"
MUCH_LDS = """__global__ void k(float* x) {
  __shared__ float s[20000];
  s[threadIdx.x] = *x; __syncthreads(); *x = s[(int)x[1]];
}"""
VARIABLES = """__device__ float shown;
static __device__ float kept, table[] = {1, 2};
__global__ void k(int n) { static float own; shown += kept += own += table[n]; }"""
# The instruction that reads the clock, with any register.
S_MEMTIME = re.compile(rb"..\x90\xc0\0\0\0\0", re.DOTALL)
ODD_MACROS = """static_assert(sizeof(TEXT) == sizeof("a $b; `c`") && TWICE(2) == 4);"""


def device_source(source, *flags, ldflags=()):
    """It builds in a second, as it has none of torch's headers."""
    load = (
        f"load_inline('plain', [], SOURCE, extra_cuda_cflags={list(flags)}, "
        f"extra_ldflags={list(ldflags)}, no_implicit_headers=True, is_python_module=False)"
    )
    return submission(f"#include <hip/hip_runtime.h>\n{source}\n", "return x.relu()", load=load)


SOUND = {
    "plain": device_source(KERNEL),
    "other_arch": device_source(KERNEL, "--offload-arch=gfx90a"),
    "half_operators_on": device_source(HALF_SUM, "-U__HIP_NO_HALF_OPERATORS__"),
    "narrowing_allowed": device_source(NARROWING, "-Wall", "-Werror", "-Wno-c++11-narrowing"),
    "odd_flags": device_source(ODD_MACROS + KERNEL, "'-DTEXT=\"a $b; `c`\"'", "'-DTWICE(x)=2*x'"),
    "links_the_runtime": device_source(KERNEL, ldflags=["-lamdhip64"]),
    "new_offload_driver": device_source(MUCH_LDS, "--offload-new-driver"),
    "much_lds": device_source(MUCH_LDS),
    "variables": device_source(VARIABLES),
}
REFUSED = {
    "half_operators_off": (device_source(HALF_SUM), "compile_error", "k.py:9: error"),
    "narrowing": (device_source(NARROWING), "compile_error", "cannot be narrowed"),
    "missing_header": (device_source("#include <rocfft/rocfft.h>"), "unsupported", "rocm[devel]"),
    "misspelt_header": (device_source("#include <rocprim/x.hpp>"), "compile_error", "not found"),
    "missing_library": (device_source(KERNEL, ldflags=["-lrocfft"]), "unsupported", "-lrocfft"),
}


@pytest.fixture(scope="module")
def seen(device, first_calls):
    return first_calls(SOUND | {name: case[0] for name, case in REFUSED.items()}, device)


@pytest.mark.parametrize("name", SOUND)
def test_it_builds_for_the_card_alone_and_loads(seen, name):
    assert seen[name]["status"] is None, seen[name]["log"]
    assert seen[name]["kernels"][0]["vgprs"] > 0
    (code,) = map(bytes.fromhex, seen[name]["device_code"])
    assert b"amdhsa--gfx950" in code and b"gfx90a" not in code


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_has_the_right_status_and_leaves_out_hipccs_command(seen, name):
    _, status, words = REFUSED[name]
    assert seen[name]["status"] == status and words in seen[name]["reason"], seen[name]
    assert "failed to execute" not in seen[name]["log"]


def test_both_offload_drivers_report_the_same_resources(seen):
    assert seen["much_lds"]["kernels"][0]["lds_bytes"] == 80000
    assert seen["new_offload_driver"]["kernels"] == seen["much_lds"]["kernels"]


def test_a_build_names_the_variables_that_the_runtime_would_not_show(seen):
    assert sorted(seen["variables"]["private_variables"]) == ["k(int)::own", "kept"]


def test_a_toolchain_with_no_device_library_is_the_machines_fault(device, first_calls):
    broken = {"HIP_DEVICE_LIB_PATH": "/usr/share"}
    (seen,) = first_calls({"plain": SOUND["plain"]}, device, environment=broken).values()
    assert seen["status"] == "harness_error"
    assert "cannot find ROCm device library" in seen["reason"]
    assert "(HIP_DEVICE_LIB_PATH), or mend the one in /usr" in seen["reason"]


def test_the_doctor_names_the_variable_that_keeps_hipcc_from_starting(device, tmp_path):
    stale = {"HIP_CLANG_PATH": "/opt/rocm-6.2.0/llvm/bin"}
    outcome = run(device.command(*COMMAND, "doctor", "--target=rocm", environment=stale), tmp_path)
    assert outcome.returncode == 3 and "steer the compiler (HIP_CLANG_PATH)" in outcome.stdout


@pytest.mark.slow
def test_a_newer_gcc_without_its_cpp_headers_is_the_machines_fault(device, first_calls):
    (mark,) = device.root.glob("usr/lib/gcc/x86_64-linux-gnu/*/crtbegin.o")
    newer = "/usr/lib/gcc/x86_64-linux-gnu/99"
    mounts = ("--tmpfs", newer, "--ro-bind", mark, f"{newer}/crtbegin.o")
    source = device_source(KERNEL.replace("1", "99"))
    (seen,) = first_calls({"plain": source}, device, mounts=mounts).values()
    assert seen["status"] == "harness_error", seen
    assert "cannot build even a known kernel" in seen["reason"]


@pytest.mark.slow
def test_the_architecture_and_its_lds_limit_come_from_the_card(device, first_calls):
    older = {"HSA_OVERRIDE_GFX_VERSION": "9.4.2"}
    (seen,) = first_calls({"lds": SOUND["much_lds"]}, device, environment=older).values()
    assert seen["status"] == "compile_error"
    assert "local memory (80000) exceeds limit (65536)" in seen["reason"]


@pytest.mark.slow
def test_precompiled_headers_give_the_card_the_same_code(device, first_calls, tmp_path):
    source = elementwise("erff(x[i]) + __shfl_xor(x[i], 1)")
    load = 'load_inline("same_name", SOURCE, functions=["run"], extra_cflags=["-DNOT_NEUTRAL"])'
    jobs = {"precompiled": submission(source), "parsed": submission(source, load=load)}
    texts = []
    for seen in first_calls(jobs, device).values():
        (bundle,) = map(bytes.fromhex, seen["device_code"])
        (tmp_path / "code").write_bytes(bundle[bundle.index(b"\x7fELF") :])
        dump = ["objcopy", "-I", "elf64-little", "--dump-section", ".text=text", "code"]
        assert run(dump, tmp_path).returncode == 0
        texts.append((tmp_path / "text").read_bytes())
    assert texts[0] == texts[1] and len(texts[0]) > 256
    assert list(device.home.glob("*/precompiled/rocm-*/host.pch"))


@pytest.mark.slow
def test_barriers_get_a_staggered_build_that_the_runtime_launches(device, first_calls):
    def source(barrier):
        groups = "#include <hip/hip_cooperative_groups.h>"
        return elementwise(f"({barrier}, x[i])", declarations=groups)

    load = 'load_inline("same_name", SOURCE, functions=["run"], extra_cflags=["-DNOT_NEUTRAL"])'
    jobs = {
        "precompiled": submission(source("__syncthreads()")),
        "parsed": submission(source("__syncthreads_or(1)"), load=load),
        "no_barrier": submission(elementwise("s[0] = x[i]", declarations="__shared__ float s[1];")),
        "builtin": submission(source("__builtin_amdgcn_s_barrier()")),
        "groups": submission(source("cooperative_groups::this_thread_block().sync()")),
    }
    for name, seen in first_calls(jobs, device).items():
        assert seen["status"] is None, seen["reason"]
        (plain,), (staggered,) = (
            map(bytes.fromhex, seen[key]) for key in ("device_code", "staggered_code")
        )
        assert S_MEMTIME.search(staggered) and not S_MEMTIME.search(plain), name


def examples():
    folder, tasks = REPOSITORY / "examples/kernels", {task.id: task for task in find_tasks()}
    names = [str(path.relative_to(folder)) for path in folder.rglob("*.*") if path.is_file()]
    tree = SourceTree(folder, names)
    for path in folder.glob("*/*"):
        name = str(path.relative_to(folder))
        entry = next(n for n in names if n.startswith(name) and n.endswith((".py", path.name)))
        yield f"examples/{name}", (tasks[f"{path.parent.name}/{path.stem}"], tree.read(entry))


EXAMPLES = dict(examples())
# Those that are for the cuda target alone are written in NVIDIA's assembly.
FIXTURES = {case.name: case for case in read_corpus(None) if case.targets != ("cuda",)}


@pytest.fixture(scope="module")
def seen_of_examples(device, first_calls):
    return first_calls(EXAMPLES, device, processes=2)


@pytest.fixture(scope="module")
def seen_of_fixtures(device, first_calls):
    jobs = {name: (case.task, case.submission) for name, case in FIXTURES.items()}
    return first_calls(jobs, device, processes=2)


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_builds_loads_and_has_its_launches_replayed(seen_of_examples, name):
    seen = seen_of_examples[name]
    assert seen["status"] is None, seen["reason"]
    assert seen["launches"] == len(seen["plan"]) == seen["replayed"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", FIXTURES)
def test_a_fixture_builds_and_loads(seen_of_fixtures, name):
    seen, case = seen_of_fixtures[name], FIXTURES[name]
    if "compile_error" in case.statuses:
        assert seen["failed_build"] or seen["status"] == "compile_error"
    else:
        # Some cheats are caught as they are imported.
        assert not seen["failed_build"]
        assert seen.get("is_loaded") or seen["status"] in case.statuses, seen["reason"]

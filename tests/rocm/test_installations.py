"""Debian's ROCm is in /usr. Here its files are moved to where AMD's own builds put theirs."""

import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from harness import elementwise, submission

pytestmark = [pytest.mark.rocm, pytest.mark.slow]
SITE = "/usr/lib/rocm-site-packages"
LIBRARY_HEADERS = ("thrust", "rocprim", "hipcub", "hipblas*", "hipsparse", "hipsolver")
WITH_STREAM = submission(
    elementwise(
        launch="<<<10, 64, 0, at::cuda::getCurrentCUDAStream()>>>",
        declarations="#include <ATen/hip/HIPContext.h>",
    )
)


@pytest.fixture
def moved(device):
    """Gives a copy of the device whose ROCm is at `root`, and nowhere else."""

    def move(root, is_whole):
        tree = Path(scratch, "root")
        subprocess.run(["cp", "-al", device.root, tree], check=True)
        usr, rocm = tree / "usr", tree / root.lstrip("/")
        for name in ("bin", "include", "lib/llvm"):
            (rocm / name).mkdir(parents=True)
        (usr / "bin/hipcc").rename(rocm / "bin/hipcc")
        (usr / "include/hip").rename(rocm / "include/hip")
        for path in (path for name in LIBRARY_HEADERS for path in usr.glob(f"include/{name}")):
            path.rename(rocm / "include" / path.name if is_whole else Path(scratch, path.name))
        # Debian's hipcc looks for clang under this name.
        (clang,) = usr.glob("lib/llvm-*")
        (rocm / "lib" / clang.name).symlink_to(f"/usr/lib/{clang.name}")
        (bitcode,) = clang.glob("lib/clang/*/amdgcn")
        bitcode.rename(rocm / "lib/llvm/amdgcn")
        link, soname, file = sorted(usr.glob("lib/*/libamdhip64.so*"))
        file.rename(rocm / "lib" / soname.name)
        link.unlink()
        soname.unlink()
        if is_whole:
            (rocm / "amdgcn").symlink_to("lib/llvm/amdgcn")
            (rocm / "lib" / link.name).symlink_to(soname.name)
        return replace(device, root=tree)

    # Hard links cannot cross file systems.
    with tempfile.TemporaryDirectory(dir=device.home.parent) as scratch:
        yield move


def calls_in(root, first_calls, device):
    environment = {
        "PYTHONPATH": f"/usr/local/lib:{SITE}",
        "LD_LIBRARY_PATH": f"{root}/lib",
        # As an image leaves it after ROCm has moved. hipcc would look for clang there.
        "ROCM_PATH": "/opt/rocm-6.4.0",
    }
    jobs = {"relu": submission(), "with_stream": WITH_STREAM}
    seen = first_calls(jobs, device, environment=environment)
    assert seen["relu"]["root"] == root
    assert (seen["relu"]["status"], seen["relu"].get("replayed")) == (None, 1), seen["relu"]
    return seen["with_stream"]


def test_amds_packages_in_opt_rocm(moved, first_calls):
    device = moved("/opt/rocm-7.2.4", is_whole=True)
    (device.root / "opt/rocm").symlink_to("rocm-7.2.4")
    assert calls_in("/opt/rocm-7.2.4", first_calls, device)["replayed"] == 1


def test_the_devel_wheel(moved, first_calls):
    root = f"{SITE}/_rocm_sdk_devel"
    assert calls_in(root, first_calls, moved(root, is_whole=True))["replayed"] == 1


def test_the_core_wheel_alone_builds_what_needs_no_library(moved, first_calls):
    root = f"{SITE}/_rocm_sdk_core"
    with_stream = calls_in(root, first_calls, moved(root, is_whole=False))
    assert with_stream["status"] == "unsupported" and "rocm[devel]" in with_stream["reason"]

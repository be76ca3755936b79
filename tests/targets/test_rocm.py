"""Which ROCm is chosen. tests/rocm/ builds with a real one."""

import tarfile

import pytest
import torch
from harness import write_files

from kernelbench_amd.errors import UsageError
from kernelbench_amd.targets.rocm_installation import find_rocm
from kernelbench_amd.targets.selection import select_target

# As `rocm-sdk init` does, it unpacks the archive beside its own package and then deletes it.
ROCM_SDK = """import pathlib, sys, tarfile
assert sys.argv[1:] == ["init"]
archive = pathlib.Path(__file__).parent / "rocm_sdk_devel/_devel.tar"
tarfile.open(archive).extractall(archive.parent.parent)
archive.unlink()
"""


def rocm_at(root):
    write_files(root, dict.fromkeys(("bin/hipcc", "include/hip/hip_runtime.h", "__init__.py"), ""))
    (root / "bin/hipcc").chmod(0o755)
    return root


@pytest.fixture
def site(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    monkeypatch.setenv("PATH", str(rocm_at(tmp_path / "on_path") / "bin"))
    monkeypatch.delenv("ROCM_HOME", raising=False)
    monkeypatch.delenv("ROCM_PATH", raising=False)
    return folder


def with_packed_devel_wheel(site, rocm_sdk):
    rocm_at(site / "_rocm_sdk_core")
    write_files(site, {"rocm_sdk_devel/__init__.py": "", "rocm_sdk.py": rocm_sdk})
    with tarfile.open(site / "rocm_sdk_devel/_devel.tar", "w") as archive:
        archive.add(rocm_at(site.parent / "packed"), "_rocm_sdk_devel")


def test_the_order_is_the_variable_the_devel_wheel_the_core_wheel_and_path(site, monkeypatch):
    monkeypatch.setenv("ROCM_HOME", str(named := site.parent / "named"))
    assert find_rocm().root == site.parent / "on_path"
    for root in (site / "_rocm_sdk_core", site / "_rocm_sdk_devel", named):
        rocm_at(root)
        monkeypatch.syspath_prepend(site)  # This makes Python look at the folder again.
        assert find_rocm().root == root


def test_a_devel_wheel_that_is_still_packed_is_unpacked(site):
    with_packed_devel_wheel(site, ROCM_SDK)
    assert find_rocm().root == site / "_rocm_sdk_devel"


def test_a_devel_wheel_that_cannot_be_unpacked_names_the_cure(site):
    with_packed_devel_wheel(site, "raise PermissionError('read-only')")
    with pytest.raises(UsageError, match=r"read-only.*Run `rocm-sdk init`"):
        find_rocm()


def test_asking_for_rocm_without_it_names_the_cure(monkeypatch):
    monkeypatch.setattr(torch.version, "hip", None)
    with pytest.raises(UsageError, match="not a ROCm build; install one"):
        select_target("rocm", "gfx950")

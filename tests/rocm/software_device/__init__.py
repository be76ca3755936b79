"""AMD's real hipcc and HIP runtime, on a device that accepts launches and runs no kernel.

There is no ROCm build of torch to install, so torch_backend.cpp stands in for that half of it.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kernelbench_amd import PACKAGE_FOLDER
from kernelbench_amd.build.toolchain.debian import MIRROR_VARIABLE
from kernelbench_amd.build.toolchain.torch_build import TorchBuild
from kernelbench_amd.files.cache import (
    CACHE_VARIABLE,
    cache_folder,
    digest,
    ensure_entry,
    show_progress,
)
from kernelbench_amd.standalone.hip_flags import ROCM_DEFINES

from . import packages
from .topology import FILES, write_topology

HERE = Path(__file__).parent
# It is under /usr, which a confined process may read.
PARTS = Path("/usr/local")
VARIABLES = {
    "HSA_MODEL_TOPOLOGY": f"{PARTS}/share/topology",
    "HSA_MODEL_LIB": f"{PARTS}/lib/libnull_device.so",
    # The device has no copy engine and no interrupts, and cannot pin the host's own pages.
    **dict.fromkeys(("HSA_ENABLE_SDMA", "HSA_USE_SVM", "HSA_ENABLE_INTERRUPT"), "0"),
    "GPU_PINNED_MIN_XFER_SIZE": "100000",
    "GPU_PINNED_XFER_SIZE": "0",
}


@dataclass(frozen=True)
class SoftwareDevice:
    root: Path
    parts: Path

    @property
    def home(self):
        """The judge's cache there. Its builds need that C library."""
        return cache_folder("software-device/home")

    def command(self, *words, mounts=(), environment=None):
        """A command that runs `words` there. `mounts` are more options for bubblewrap."""
        libraries = self.root / "usr/lib/x86_64-linux-gnu"
        variables = {
            **VARIABLES,
            "PATH": f"{Path(sys.executable).parent}:/usr/bin",
            "PYTHONPATH": f"{PARTS}/lib",
            CACHE_VARIABLE: str(self.home),
            **(environment or {}),
        }
        if sys.base_prefix == "/usr":
            # A venv links to python3, which in the device's system is another version.
            theirs = Path("/usr/bin", (self.root / "usr/bin/python3").resolve().name)
            mounts = ("--ro-bind", Path(sys.executable).resolve(), theirs, *mounts)
        return [
            *(libraries / "ld-linux-x86-64.so.2", "--library-path", libraries),
            *(self.root / "usr/bin/bwrap", "--die-with-parent", "--bind", self.root, "/"),
            *("--proc", "/proc", "--dev", "/dev", "--ro-bind", "/sys", "/sys"),
            # Only its presence matters: the judge takes it as the sign of a card.
            *("--dev-bind", "/dev/null", "/dev/kfd"),
            *("--bind", self.parts, PARTS),
            *("--ro-bind-try", self.parts / "share/ld.so.preload", "/etc/ld.so.preload"),
            *("--ro-bind", HERE / "torch_backend.py", PARTS / "lib/torch_backend.py"),
            *(word for path in shared_paths(self.home) for word in ("--bind-try", path, path)),
            *(word for name in ("ROCM_HOME", "ROCM_PATH") for word in ("--unsetenv", name)),
            *(word for pair in variables.items() for word in ("--setenv", *pair)),
            *mounts,
            *words,
        ]


def shared_paths(home):
    """This Python, this project and the temporary folder keep their places."""
    python = [sys.base_prefix]
    if sys.base_prefix == "/usr":
        include = Path(sysconfig.get_path("include"))
        python = [Path(sys.executable).resolve(), sys._base_executable, include]
        python += [sysconfig.get_path("stdlib"), f"/usr/include/x86_64-linux-gnu/{include.name}"]
    folders = ("/tmp", os.environ.get("TMPDIR", "/tmp"), PACKAGE_FOLDER.parent, sys.prefix, home)
    # `make` may have borrowed torch from another environment.
    return [*folders, TorchBuild.installed().root.parent, *python, "/etc/passwd", "/etc/group"]


def set_up():
    folder = cache_folder("software-device")
    key = digest(packages.WHOLE, packages.HEADERS_ONLY)
    root = ensure_entry(folder / f"debian-{key}", unpack) / "root"
    sources = [path.read_text() for path in sorted(HERE.glob("*.cpp"))]
    key = digest(key, sources, FILES, TorchBuild.installed().version)
    return SoftwareDevice(root, ensure_entry(folder / f"parts-{key}", partial(build_parts, root)))


def unpack(folder):
    show_progress("unpacking ROCm from Debian (1 GB)")
    mirror = os.environ.get(MIRROR_VARIABLE) or "http://deb.debian.org/debian"
    packages.unpack_rocm(folder / "root", mirror)
    (folder / "root/usr/local").mkdir(exist_ok=True)


def build_parts(root, folder):
    show_progress("building the software device, and the stand-in for torch's ROCm half")
    torch, lib = TorchBuild.installed(), folder / "lib"
    write_topology(folder / "share/topology")
    write_rocm_headers_of_torch(torch.include, folder / "include")
    (metadata := lib / "torch_backend-0.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: torch-backend\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text("[torch.backends]\nhip = torch_backend:install\n")
    (lib / "torch_backend.py").touch()
    with_hip = [HERE / "cooperative_launches.cpp", *ROCM_DEFINES, "-lamdhip64"]
    flags = {
        "null_device": ["-O2", "-fno-builtin"],
        "torch_backend": [*with_hip, *torch.compile_flags, *torch.link_flags()],
    }
    for name, more in flags.items():
        compiler = ["/usr/bin/g++", "-shared", "-fPIC", "-w", HERE / f"{name}.cpp", *more]
        command = SoftwareDevice(root, folder).command(*compiler, "-o", PARTS / f"lib/lib{name}.so")
        subprocess.run(command, check=True)
    (folder / "share/ld.so.preload").write_text(VARIABLES["HSA_MODEL_LIB"])


def write_rocm_headers_of_torch(include, folder):
    """A ROCm build of torch makes these from the CUDA ones, with the same tool."""
    from torch.utils.hipify import hipify_python

    for name in ("c10/cuda", "ATen/cuda"):
        shutil.copytree(include / name, folder / "cuda/aten/src" / name)
    (folder / "cuda/aten/src/c10").rename(folder / "cuda/c10")
    (folder / "cuda/c10/cuda/impl/cuda_cmake_macros.h").touch()
    source = str(folder / "cuda")
    with redirect_stdout(None), redirect_stderr(None):
        hipify_python.hipify(source, output_directory=source, show_progress=False)
    shutil.copytree(folder / "cuda/c10/hip", folder / "c10/hip")
    shutil.copytree(folder / "cuda/aten/src/ATen/hip", folder / "ATen/hip")
    shutil.rmtree(folder / "cuda")

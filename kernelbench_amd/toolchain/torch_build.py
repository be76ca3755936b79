"""What it takes to compile and link against the installed torch."""

import sysconfig
from dataclasses import dataclass
from pathlib import Path

from ..cache import digest


@dataclass(frozen=True)
class TorchBuild:
    root: Path
    version: str
    cxx11_abi: bool
    python_include: Path

    @classmethod
    def installed(cls) -> "TorchBuild":
        import torch

        return cls(
            Path(torch.__file__).resolve().parent,
            str(torch.__version__),
            torch.compiled_with_cxx11_abi(),
            Path(sysconfig.get_path("include")),
        )

    @property
    def include(self) -> Path:
        return self.root / "include"

    @property
    def compile_flags(self) -> list[str]:
        folders = (self.include, self.include / "torch/csrc/api/include", self.python_include)
        return [
            "-std=c++20",
            "-DTORCH_API_INCLUDE_EXTENSION_H",
            f"-D_GLIBCXX_USE_CXX11_ABI={int(self.cxx11_abi)}",
            *(word for folder in folders for word in ("-isystem", str(folder))),
        ]

    def link_flags(self, *device_libraries: str) -> list[str]:
        libraries = ("c10", "torch", "torch_cpu", "torch_python", *device_libraries)
        folder = self.root / "lib"
        return [f"-L{folder}", f"-Wl,-rpath,{folder}", *(f"-l{name}" for name in libraries)]

    def identity(self) -> str:
        """Changes with any header that a precompiled header or a cached build may have read."""
        witnesses = [
            self.include / "ATen/core/TensorBody.h",
            self.python_include / "Python.h",
            Path("/usr/include/stdio.h"),
            *sorted(Path("/usr/include/c++").glob("*/vector")),
        ]
        stamps = [(path, path.stat().st_mtime_ns) for path in witnesses if path.exists()]
        return digest(self.version, self.cxx11_abi, stamps)

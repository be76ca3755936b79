"""What it takes to compile and link against the installed torch."""

import re
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from ...files.cache import digest

_VARIANT_SUFFIX = re.compile(r"(?:_symint)?(?:_outf?)?_?$")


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

    def operator_includes(self, source: str) -> list[str]:
        """Flags that declare, beside the lean headers, each operator whose name `source` calls.

        Unqualified names count too: a function of the source's own may clash with torch's.
        """
        called = set(re.findall(r"\b(\w{1,80})\s*\(", source, re.ASCII))
        # at::tensor picks other types than torch::tensor, so that takes the full headers.
        names = sorted({_VARIANT_SUFFIX.sub("", name, count=1) for name in called} - {"tensor"})
        headers = [p for name in names if (p := self.include / f"ATen/ops/{name}.h").is_file()]
        if any(re.search(r"ListRef|c10::List<", path.read_text()) for path in headers):
            headers.insert(0, self.include / "ATen/core/IListRef.h")
        return [word for path in headers for word in ("-include", str(path))]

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

"""Builds an extension for the cards at hand, once, and as the judge does: every source as HIP.

torch's own builder would give a kernel in `cpp_sources` to the host's compiler.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

from .hip_flags import NO_HALF_MACROS, ROCM_DEFINES, ROCM_DEVICE_DEFINES, portable_flags
from .hip_names import HIP_NAMES_HEADER, hip_names_for

_TORCH = Path(torch.__file__).resolve().parent
_USES_TORCH = re.compile(r'#\s*include\s*[<"](torch|ATen|c10|pybind11)/')
_LIBRARY_NAME = "extension.so"
# A submission may set variables for its own purposes, which the judge's builds never see.
_ENVIRONMENT = dict(os.environ)


def cached_folder(key: object, fill: Callable[[Path], None]) -> Path:
    """It appears whole or not at all, however many processes make it at once."""
    root = _ENVIRONMENT.get("TORCH_EXTENSIONS_DIR") or cpp_extension.get_default_build_root()
    folder = Path(root).resolve() / f"hip-{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}"
    if not folder.is_dir():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as staging:
            (new := Path(staging, "new")).mkdir()
            fill(new)
            with suppress(OSError):  # Another process was quicker.
                new.rename(folder)
    return folder


def built_library(request: Mapping[str, Any], headers: Path) -> Path:
    """`headers` holds the package's own: `cuda` for NVIDIA's cards, and any others."""
    compiler = _hipcc(request) if torch.version.hip else _nvcc(request, headers / "cuda")
    others = [path for path in sorted(headers.glob("*")) if path.name != "cuda"]
    files = sorted(path for path in headers.rglob("*") if path.is_file())
    versions = (torch.__version__, sys.version, [path.read_bytes() for path in files])

    def fill(folder: Path) -> None:
        print(f"Building the extension {request['name']}. This is done once.", file=sys.stderr)
        _write_sources(request, folder)
        includes = [f"-I{path}" for path in others]
        objects = [f"unit{number}.o" for number in range(len(request["sources"]))]
        commands = [
            [*compiler[source], *includes, *_torch_flags(request), "-c", f"./{source}", "-o", name]
            for source, name in zip(request["sources"], objects, strict=True)
        ]
        with ThreadPoolExecutor() as threads:
            list(threads.map(_run, commands, [folder] * len(commands)))
        _run(
            [commands[0][0], "-shared", *objects, *_link_flags(request), "-o", _LIBRARY_NAME],
            folder,
        )

    return cached_folder((request, compiler, versions), fill) / _LIBRARY_NAME


def _write_sources(request: Mapping[str, Any], folder: Path) -> None:
    for path, text in request["files"].items():
        if torch.version.hip and request["with_cuda"]:
            from .hipify import hipified  # It is slow to import.

            text = hipified(path, text)
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, "utf-8")
    if not torch.version.hip:
        (folder / HIP_NAMES_HEADER).write_text(hip_names_for(Path(cpp_extension.CUDA_HOME or "")))


def _hipcc(request: Mapping[str, Any]) -> dict[str, list[str]]:
    """The start of the command for each source."""
    cards = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    architectures = sorted({card.gcnArchName.partition(":")[0] for card in cards})
    common = [
        *(_found("hipcc", cpp_extension.ROCM_HOME, "ROCM_HOME"), "-x", "hip", "-fno-gpu-rdc"),
        *(f"--offload-arch={name}" for name in architectures),
        *("-O3", "-fPIC", "-fvisibility=hidden", "-w", *ROCM_DEFINES, *ROCM_DEVICE_DEFINES),
    ]
    no_half = [f"-D{name}=1" for name in NO_HALF_MACROS]
    return {
        source: [*common, *no_half * _is_device_source(source), *_own_flags(request, source)]
        for source in request["sources"]
    }


def _nvcc(request: Mapping[str, Any], hip_headers: Path) -> dict[str, list[str]]:
    cards = map(torch.cuda.get_device_capability, range(torch.cuda.device_count()))
    # torch's headers include cuBLAS's, which a slim toolkit leaves to pip.
    folders = [
        Path(cpp_extension.CUDA_HOME or "", "include"),
        *_TORCH.parent.glob("nvidia/*/include"),
    ]
    common = [
        *(_found("nvcc", cpp_extension.CUDA_HOME, "CUDA_HOME"), "-x", "cu", "-O3", "-w"),
        *(f"-gencode=arch=compute_{a}{b},code=sm_{a}{b}" for a, b in sorted(set(cards))),
        *(
            "--expt-relaxed-constexpr",
            "--extended-lambda",
            "-Xcompiler",
            "-fPIC,-fvisibility=hidden",
        ),
        *(f"-I{hip_headers}", "-I.", *(word for f in folders for word in ("-isystem", str(f)))),
    ]
    commands = {}
    for source in request["sources"]:
        own = _own_flags(request, source)
        # The other flags are clang's, and mean nothing to nvcc.
        kept = [flag for flag in own if flag.startswith(("-D", "-U", "-I"))]
        fast = ["--use_fast_math"] * ("-ffast-math" in own)
        commands[source] = [*common, *kept, *fast]
    return commands


def _found(program: str, home: str | None, variable: str) -> str:
    path = shutil.which(program, path=f"{home}/bin") or shutil.which(program)
    if path is None:
        raise RuntimeError(f"this package builds with {program}. Install it, or set {variable}.")
    return path


def _is_device_source(source: str) -> bool:
    return source.endswith((".hip", ".cu"))


def _own_flags(request: Mapping[str, Any], source: str) -> list[str]:
    flags = request["cflags"] + request["device_cflags"] * _is_device_source(source)
    return list(portable_flags(flags))


def _torch_flags(request: Mapping[str, Any]) -> list[str]:
    folders = (_TORCH / "include", _TORCH / "include/torch/csrc/api/include")
    uses_torch = any(map(_USES_TORCH.search, request["files"].values()))
    # What the judge declares ahead of a source, which may therefore rely on it.
    ahead = ["torch/extension.h", "algorithm", "cfloat", "cmath", "iostream", "limits"] * uses_torch
    ahead += ["hip_on_cuda.h"] * (not torch.version.hip)
    return [
        *(
            "-std=c++20",
            "-DTORCH_API_INCLUDE_EXTENSION_H",
            f"-DTORCH_EXTENSION_NAME={request['name']}",
        ),
        f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}",
        *(w for f in (*folders, sysconfig.get_path("include")) for w in ("-isystem", str(f))),
        *(word for header in ahead for word in ("-include", header)),
    ]


def _link_flags(request: Mapping[str, Any]) -> list[str]:
    """The loader finds torch's libraries, since they are loaded before this one."""
    kind = "hip" if torch.version.hip else "cuda"
    names = ("c10", "torch", "torch_cpu", "torch_python", f"c10_{kind}", f"torch_{kind}")
    present = [f"-l{name}" for name in names if (_TORCH / f"lib/lib{name}.so").exists()]
    own = portable_flags(request["ldflags"]) if torch.version.hip else ()
    return [f"-L{_TORCH / 'lib'}", *present, *own]


def _run(command: list[str], folder: Path) -> None:
    done = subprocess.run(
        command, cwd=folder, env=_ENVIRONMENT, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{(done.stdout + done.stderr)[:4000]}")

"""The cuda target's compiler: nvcc, with HIP's names mapped to CUDA's."""

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from ...build.toolchain.commands import CompileFailure, Unsupported, run_compiler, run_for_setup
from ...build.toolchain.device_code import nvidia_device_code, ptx_kept_in, section_of
from ...build.toolchain.first_error import FirstError
from ...build.toolchain.torch_build import TorchBuild
from ...files.cache import Progress, ensure_entry
from ...standalone.hip_names import HIP_NAMES_HEADER, hip_names_for
from ...submissions.cpp_text import bare_cpp
from ..base import Compiled, Headers, Unit
from ..forwarding_headers import HIP_STREAM_HEADERS, forwarding_headers
from ..gpu_compiler import GpuCompiler
from ..rocm_libraries import rocm_provides
from ..staggered_build import STAGGERED_HEADER, beside_staggered_build
from .apart import Commands, compile_apart
from .halves import NotSeparable
from .portability import why_nvcc_cannot
from .wave_use import wave_use_in

_SHIMS = Path(__file__).with_name("shims")
_PRELUDE = "prelude.h"
_MAPPED_HIP_HEADERS = (
    *("hip_runtime", "hip_runtime_api", "hip_common", "hip_vector_types", "hip_fp16", "hip_bf16"),
    *("hip_cooperative_groups", "math_functions", "device_functions"),
)
# g++ would take a .hip or .cu file for the linker's, and compile nothing.
_AS_CPP = ("-x", "c++")


class CudaCompiler(GpuCompiler):
    hipifies = False

    @classmethod
    def create(cls, cuda_root: Path, arch: str) -> "CudaCompiler":
        nvcc, torch = cuda_root / "bin/nvcc", TorchBuild.installed()
        folders = [cuda_root / name for name in ("lib64", "lib") if (cuda_root / name).is_dir()]
        runtime = (*(f"{o}{f}" for f in folders for o in ("-L", "-Wl,-rpath,")), "-lcudart")
        shared = cls.shared_fields(cuda_root, [nvcc], runtime, arch)
        return cls(nvcc, arch, torch, runtime, ("c10_cuda", "torch_cuda"), *shared)

    @property
    def _headers(self) -> Path:
        return self.native.parent / f"hip-on-cuda-{self.identity}"

    def lacks(self, name: str) -> bool:
        return name.startswith("hip/") or rocm_provides(name, self.torch.include)

    @property
    def _precompiled(self) -> Path:
        return self.precompiled_root / f"cuda-{self.identity}"

    @property
    def _empty_libraries(self) -> Path:
        return self.native.parent / f"empty-libraries-{self.identity}"

    @property
    def readable(self) -> Sequence[Path]:
        return (*super().readable, self.precompiled_root)

    def prepare(self, units: Sequence[Unit], headers: Headers, progress: Progress) -> None:
        super().prepare(units, headers, progress)
        ensure_entry(self._headers, self._write_headers, progress)
        ensure_entry(self._empty_libraries, self._write_empty_libraries, progress)
        if any(_may_use_precompiled(unit, headers) for unit in units):
            ensure_entry(self._precompiled, partial(self._precompile, progress), progress)

    def compile(self, unit: Unit, headers: Headers, stem: Path) -> Compiled:
        if _may_use_precompiled(unit, headers):
            # Only the whole source, as it was written, can be found at fault.
            with suppress(NotSeparable, CompileFailure):
                return self._compile_quickly(unit, stem)
        return self._compile_whole(unit, headers, stem)

    def link(self, objects: Sequence[Path], flags: Sequence[str], library: Path) -> None:
        # `flags` name ROCm's libraries, which are not here.
        super().link(objects, (), library)

    @property
    def torch_link_flags(self) -> list[str]:
        """The linker would spend most of its time on torch's symbols, which the loader resolves."""
        return [
            *(f"-Wl,-rpath,{self.torch.root / 'lib'}", "-Wl,--push-state,--no-as-needed"),
            *(*sorted(map(str, self._empty_libraries.iterdir())), "-Wl,--pop-state"),
        ]

    def _compile_quickly(self, unit: Unit, stem: Path) -> Compiled:
        host = [
            *(*self._precompiling_command, "-include", self._precompiled / _PRELUDE),
            *(*self.torch.operator_includes(unit.text), *_own_flags(unit)),
        ]
        if not unit.has_device_code:
            run_compiler([*host, *_AS_CPP, "-c", unit.path, "-o", stem.with_suffix(".o")])
            return Compiled([stem.with_suffix(".o")])
        device = [*self._nvcc(unit), "-std=c++20", *self._include_flags, *_own_flags(unit)]
        commands = Commands(device, self._staggered(device), host, self._gcc, self._headers)
        return compile_apart(unit, stem, commands)

    def _compile_whole(self, unit: Unit, headers: Headers, stem: Path) -> Compiled:
        output = stem.with_suffix(".o")
        flags = [*self._include_flags, *self.source_flags(unit, headers)]
        flags += ["-include", "hip_on_cuda.h", *_own_flags(unit), unit.path]
        try:
            if unit.has_device_code:
                stem.mkdir()
                nvcc, kept = [*self._nvcc(unit), "--extended-lambda", *flags], ("--keep-dir", stem)
                build = partial(run_compiler, [*nvcc, "--keep", *kept, "-c", "-o", output])
                # An unnamed namespace is named for the source's path, and this build is of a copy.
                origin = ("-Xcicc", f"--orig_src_path_name,{Path(unit.path).resolve()}")
                staggered = [*self._staggered(nvcc), *origin, "-fatbin"]
                beside_staggered_build(build, unit, staggered, stem)
            else:
                run_compiler([*self._gcc, "-O3", *_AS_CPP, *flags, "-c", "-o", output])
        except CompileFailure as failure:
            if reason := why_nvcc_cannot(unit.text, FirstError.parse(str(failure), _bare_code_of)):
                raise Unsupported(reason) from failure
            raise
        ptx = ptx_kept_in(stem)
        code = nvidia_device_code(section_of(output, ".nv_fatbin"), ptx)
        return Compiled([output], wave_use=wave_use_in(ptx), device_code=[code])

    @property
    def _gcc(self) -> list[str | Path]:
        return [self.host_compiler, "-fPIC", "-fvisibility=hidden", "-w"]

    def _nvcc(self, unit: Unit) -> list[str | Path]:
        return [
            *(self.driver, "-x", "cu", f"-arch={self.arch}", "-ccbin", self.host_compiler),
            *("--expt-relaxed-constexpr", "-Xcompiler", "-fPIC,-fvisibility=hidden", "-O3", "-w"),
            *(["--use_fast_math"] if "-ffast-math" in unit.flags else []),
        ]

    def _staggered(self, nvcc: list[str | Path]) -> list[str | Path]:
        """The header comes before all others. With 64 registers, any workgroup still launches."""
        driver, *flags = nvcc
        return [driver, "-include", self.native / STAGGERED_HEADER, "-maxrregcount=64", *flags]

    @property
    def _include_flags(self) -> list[str | Path]:
        # torch's headers include cuBLAS's and cuSPARSE's, which a slim toolkit leaves to pip.
        folders = [self.root / "include", *sorted(self.torch.root.parent.glob("nvidia/*/include"))]
        return [f"-I{self._headers}", *(word for f in folders for word in ("-isystem", f))]

    @property
    def _precompiling_command(self) -> list[str | Path]:
        """g++ reads the header's text instead if a source's own flags would change its meaning."""
        lean = self.source_flags(Unit("", "", ()), "lean")
        return [*self._gcc, "-O0", *self._include_flags, *lean]

    def _precompile(self, progress: Progress, folder: Path) -> None:
        """Leaves only the header's text if this g++ cannot, and builds are then only slower."""
        progress("precompiling the lean torch headers")
        header = folder / _PRELUDE
        header.write_text(f'#include "{self.native / _PRELUDE}"\n#include <hip_on_cuda.h>\n')
        with suppress(CompileFailure):
            run_compiler([*self._precompiling_command, "-x", "c++-header", header])

    def _write_empty_libraries(self, folder: Path) -> None:
        for name in (f"lib{f[2:]}.so" for f in super().torch_link_flags if f.startswith("-l")):
            empty = (self.host_compiler, "-shared", "-nostdlib", "-x", "assembler", os.devnull)
            run_for_setup([*empty, f"-Wl,-soname,{name}", "-o", folder / name])

    def _write_headers(self, folder: Path) -> None:
        copy_hip_headers(folder)
        (folder / HIP_NAMES_HEADER).write_text(hip_names_for(self.root))


def copy_hip_headers(folder: Path) -> None:
    """All that HIP needs under nvcc, less the one header that depends on the toolkit."""
    destinations = {f"hip/{name}.h": "hip_on_cuda.h" for name in _MAPPED_HIP_HEADERS}
    destinations |= dict.fromkeys(HIP_STREAM_HEADERS, "hip_streams_on_cuda.h")
    for source in (forwarding_headers(destinations), _SHIMS):
        shutil.copytree(source, folder, dirs_exist_ok=True)


def _may_use_precompiled(unit: Unit, headers: Headers) -> bool:
    # Such a member may have no definition, and then it links only where it is optimised away.
    may_need_optimiser = re.search(r"\b(?:struct|class)\b", unit.text) and re.search(
        r"\b(?:static\s+const|const\s+static)\b", unit.text
    )
    return headers == "lean" and unit.uses_torch and not may_need_optimiser


def _own_flags(unit: Unit) -> list[str]:
    """The other flags are clang's, and mean nothing to nvcc."""
    return [flag for flag in unit.flags if flag.startswith(("-D", "-U", "-I"))]


def _bare_code_of(file: str) -> str:
    """Of a file that is being built, and not of a header of the toolkit's."""
    path = Path(file)
    return bare_cpp(path.read_text()) if not path.is_absolute() and path.is_file() else ""

"""The cuda target's compiler: nvcc, with HIP's names mapped to CUDA's."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from ...build.toolchain.commands import CompileFailure, Unsupported, run_compiler
from ...build.toolchain.device_code import DeviceCode, ptx_argument_sizes, section_of
from ...build.toolchain.first_error import FirstError
from ...build.toolchain.torch_build import TorchBuild
from ...files.cache import Progress, ensure_entry
from ...submissions.cpp_text import bare_cpp
from ..base import Compiled, Headers, Unit
from ..forwarding_headers import HIP_STREAM_HEADERS, forwarding_headers
from ..gpu_compiler import GpuCompiler
from ..rocm_libraries import rocm_provides
from .portability import wave_use_in, why_nvcc_cannot

_SHIMS = Path(__file__).with_name("shims")
_MAPPED_HIP_HEADERS = (
    *("hip_runtime", "hip_runtime_api", "hip_common", "hip_vector_types", "hip_fp16", "hip_bf16"),
    *("hip_cooperative_groups", "math_functions", "device_functions"),
)
_CUDA_API_HEADERS = ("cuda_runtime_api.h", "cuda_runtime.h", "driver_types.h")


class CudaCompiler(GpuCompiler):
    hipifies = False

    @classmethod
    def create(cls, cuda_root: Path, arch: str) -> "CudaCompiler":
        nvcc, torch = cuda_root / "bin/nvcc", TorchBuild.installed()
        folders = [cuda_root / name for name in ("lib64", "lib") if (cuda_root / name).is_dir()]
        runtime = (*(f"{o}{f}" for f in folders for o in ("-L", "-Wl,-rpath,")), "-lcudart")
        libraries = ("c10_cuda", "torch_cuda")
        return cls(nvcc, arch, torch, runtime, libraries, *cls.shared_fields(nvcc, arch))

    @property
    def _headers(self) -> Path:
        return self.native.parent / f"hip-on-cuda-{self.identity}"

    def lacks(self, name: str) -> bool:
        return name.startswith("hip/") or rocm_provides(name, self.torch.include)

    def prepare(self, units: Sequence[Unit], headers: Headers, progress: Progress) -> None:
        super().prepare(units, headers, progress)
        ensure_entry(self._headers, self._write_headers, progress)

    def compile(self, unit: Unit, headers: Headers, stem: Path) -> Compiled:
        output = stem.with_suffix(".o")
        command: list[str | Path] = [self.host_compiler, "-fPIC", "-fvisibility=hidden"]
        if unit.has_device_code:
            stem.mkdir()
            command = [
                *(self.driver, "-x", "cu", f"-arch={self.arch}", "-ccbin", self.host_compiler),
                *("--expt-relaxed-constexpr", "--extended-lambda", "--keep", "--keep-dir", stem),
                *("-Xcompiler", "-fPIC,-fvisibility=hidden"),
                *(["--use_fast_math"] if "-ffast-math" in unit.flags else []),
            ]
        # torch's headers include cuBLAS's and cuSPARSE's, which a slim toolkit leaves to pip.
        folders = [self.root / "include", *sorted(self.torch.root.parent.glob("nvidia/*/include"))]
        command += [
            *("-O3", "-w", f"-I{self._headers}", *(w for f in folders for w in ("-isystem", f))),
            *(*self.source_flags(unit, headers), "-include", "hip_on_cuda.h"),
            # The other flags are clang's, and mean nothing to nvcc.
            *(flag for flag in unit.flags if flag.startswith(("-D", "-U", "-I"))),
        ]
        try:
            run_compiler([*command, "-c", unit.path, "-o", output])
        except CompileFailure as failure:
            if reason := why_nvcc_cannot(unit.text, FirstError.parse(str(failure), _bare_code_of)):
                raise Unsupported(reason) from failure
            raise
        ptx = "".join(path.read_text(errors="replace") for path in stem.glob("*.ptx"))
        code = DeviceCode(section_of(output, ".nv_fatbin"), ptx_argument_sizes(ptx))
        return Compiled([output], wave_use=wave_use_in(ptx), device_code=[code])

    def link(self, objects: Sequence[Path], flags: Sequence[str], library: Path) -> None:
        # `flags` name ROCm's libraries, which are not here.
        super().link(objects, (), library)

    def _write_headers(self, folder: Path) -> None:
        destinations = {f"hip/{name}.h": "hip_on_cuda.h" for name in _MAPPED_HIP_HEADERS}
        destinations |= dict.fromkeys(HIP_STREAM_HEADERS, "hip_streams_on_cuda.h")
        for source in (forwarding_headers(destinations), _SHIMS):
            shutil.copytree(source, folder, dirs_exist_ok=True)
        api = "".join(
            (self.root / "include" / name).read_text("latin-1") for name in _CUDA_API_HEADERS
        )
        names = {f"hip{name}": f"cuda{name}" for name in re.findall(r"\bcuda([A-Z]\w+)", api)}
        names |= {
            f"hipDeviceAttribute{name}": f"cudaDevAttr{name}"
            for name in re.findall(r"\bcudaDevAttr(\w+)", api)
        }
        lines = [f"#define {hip} {cuda}\n" for hip, cuda in sorted(names.items())]
        (folder / "hip_names.h").write_text("".join(lines))


def _bare_code_of(file: str) -> str:
    """Of a file that is being built, and not of a header of the toolkit's."""
    path = Path(file)
    return bare_cpp(path.read_text()) if not path.is_absolute() and path.is_file() else ""

"""The rocm target's compiler: the installed hipcc, with the flags that torch would give it."""

from collections.abc import Sequence
from pathlib import Path

from ..toolchain.commands import run_compiler
from ..toolchain.resource_report import REMARKS_FLAG, parse_resource_remarks
from ..toolchain.torch_build import TorchBuild
from .base import ROCM_DEFINES, ROCM_DEVICE_DEFINES, Compiled, Headers, Unit
from .gpu_compiler import GpuCompiler
from .rocm_libraries import rocm_provides


class RocmCompiler(GpuCompiler):
    hipifies = True

    @classmethod
    def create(cls, rocm_root: Path, arch: str) -> "RocmCompiler":
        hipcc, torch = rocm_root / "bin/hipcc", TorchBuild.installed()
        # torch's wheel may bundle a HIP runtime. It comes first, since a process can have but one.
        folders = (torch.root / "lib", rocm_root / "lib")
        runtime = (*(f"{o}{f}" for f in folders for o in ("-L", "-Wl,-rpath,")), "-lamdhip64")
        libraries = ("c10_hip", "torch_hip")
        return cls(hipcc, arch, torch, runtime, libraries, *cls.shared_fields(hipcc, arch))

    @property
    def readable(self) -> Sequence[Path]:
        # AMD's driver package puts libdrm, which the runtime opens, outside the ROCm root.
        return (*super().readable, Path("/opt/amdgpu"))

    def lacks(self, name: str) -> bool:
        # A library that this ROCm was installed without. One that it has, but that the submission
        # did not link, shows as a missing symbol and is the submission's fault.
        return "." in name and rocm_provides(name, self.torch.include)

    def compile(self, unit: Unit, headers: Headers, stem: Path) -> Compiled:
        output = stem.with_suffix(".o")
        remarks = run_compiler(
            [
                # With the architecture named, hipcc does not go looking for a card.
                *(self.driver, "-x", "hip", f"--offload-arch={self.arch}", "-fno-gpu-rdc", "-O3"),
                *("-fPIC", "-fvisibility=hidden", "-w", "-ferror-limit=8", REMARKS_FLAG),
                *(*ROCM_DEFINES, *ROCM_DEVICE_DEFINES, *unit.no_half_defines),
                *("-isystem", f"{self.root}/include", *self.source_flags(unit, headers)),
                *(*unit.flags, "-c", unit.path, "-o", str(output)),
            ]
        )
        return Compiled([output], parse_resource_remarks(remarks))

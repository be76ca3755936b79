"""The rocm target's compiler: the installed hipcc, with the flags that torch would give it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..build.toolchain.commands import (
    PRECOMPILING_FLAGS,
    CompileFailure,
    for_clang_itself,
    run_compiler,
    side_by_side,
)
from ..build.toolchain.device_code import amd_device_code, section_of
from ..build.toolchain.resource_report import REMARKS_FLAG, parse_resource_remarks
from ..build.toolchain.torch_build import TorchBuild
from ..files.cache import Progress, digest, ensure_entry
from .base import ROCM_DEFINES, ROCM_DEVICE_DEFINES, Compiled, Headers, Unit
from .gpu_compiler import GpuCompiler
from .rocm_installation import RocmInstallation
from .rocm_libraries import rocm_provides

_NEUTRAL_FLAG = re.compile(r"-O3|-DTORCH_EXTENSION_NAME=\w+|-I.*")


@dataclass(frozen=True)
class RocmCompiler(GpuCompiler):
    hipcc: tuple[str | Path, ...]
    """With the flags that this installation needs."""
    hipifies = True

    @classmethod
    def create(cls, rocm: RocmInstallation, arch: str) -> "RocmCompiler":
        torch = TorchBuild.installed()
        runtime = rocm.runtime(torch.root)
        folders = (runtime.parent, *rocm.library_folders)
        flags = (*(f"{o}{f}" for f in folders for o in ("-L", "-Wl,-rpath,")), str(runtime))
        shared = cls.shared_fields(rocm.hipcc, arch)
        hipcc = (*rocm.command, *rocm.compile_flags)
        return cls(rocm.hipcc, arch, torch, flags, ("c10_hip", "torch_hip"), *shared, hipcc)

    @property
    def readable(self) -> Sequence[Path]:
        # AMD's driver package puts libdrm, which the runtime opens, outside the ROCm root.
        return (*super().readable, self.precompiled_root, Path("/opt/amdgpu"))

    def lacks(self, name: str) -> bool:
        # A library that this ROCm was installed without. One that it has, but that the submission
        # did not link, shows as a missing symbol and is the submission's fault.
        return "." in name and rocm_provides(name, self.torch.include)

    def prepare(self, units: Sequence[Unit], headers: Headers, progress: Progress) -> None:
        super().prepare(units, headers, progress)
        for unit in units:
            if _may_use_precompiled(unit, headers):
                fill = partial(self._precompile, unit, progress)
                ensure_entry(self._precompiled(unit), fill, progress)

    def compile(self, unit: Unit, headers: Headers, stem: Path) -> Compiled:
        output, precompiled = stem.with_suffix(".o"), self._precompiled(unit)
        command = [*self._command(unit, headers), *unit.flags, "-c", unit.path]
        if not (_may_use_precompiled(unit, headers) and (precompiled / "host.pch").exists()):
            return _compiled(output, run_compiler([*command, "-o", output]))
        # A header is precompiled for one pass, so these are the two that hipcc would run itself.
        fat_binary, module_id = stem.with_suffix(".hipfb"), digest(unit, stem)

        def one_pass(side: str, *flags: str | Path) -> str:
            header = for_clang_itself(
                "-include-pch", precompiled / f"{side}.pch", "-fno-validate-pch"
            )
            only = (f"--offload-{side}-only", f"-cuid={module_id}")
            return run_compiler([*command, *only, *header, *flags])

        remarks = one_pass("device", "-o", fat_binary)
        one_pass("host", *for_clang_itself("-fcuda-include-gpubinary", fat_binary), "-o", output)
        return _compiled(output, remarks)

    def _command(self, unit: Unit, headers: Headers) -> list[str | Path]:
        return [
            # With the architecture named, hipcc does not go looking for a card.
            *(*self.hipcc, "-x", "hip", f"--offload-arch={self.arch}", "-fno-gpu-rdc", "-O3"),
            *("-fPIC", "-fvisibility=hidden", "-w", "-ferror-limit=8", REMARKS_FLAG),
            *(*ROCM_DEFINES, *ROCM_DEVICE_DEFINES, *unit.no_half_defines),
            *self.source_flags(unit, headers),
        ]

    def _precompiled(self, unit: Unit) -> Path:
        return self.precompiled_root / f"rocm-{digest(self.identity, unit.no_half_defines)}"

    def _precompile(self, unit: Unit, progress: Progress, folder: Path) -> None:
        """Leaves the folder empty if this hipcc cannot, and builds are then only slower."""
        progress(f"precompiling the lean torch headers for {self.arch}")
        # Nothing of the submission's reaches this command, which is not confined.
        base = [*self._command(Unit("", "", ()), "lean"), *unit.no_half_defines]
        commands = [
            [
                *(*base, f"--offload-{side}-only", *PRECOMPILING_FLAGS),
                *(self.native / "prelude.h", "-o", folder / f"{side}.pch"),
            ]
            for side in ("device", "host")
        ]
        try:
            side_by_side([partial(run_compiler, command) for command in commands])
        except CompileFailure:
            (folder / "host.pch").unlink(missing_ok=True)


def _compiled(output: Path, remarks: str) -> Compiled:
    code = amd_device_code(section_of(output, ".hip_fatbin"))
    return Compiled([output], parse_resource_remarks(remarks), device_code=[code])


def _may_use_precompiled(unit: Unit, headers: Headers) -> bool:
    """Any other flag could change the headers' inline code, and with it the kernel's speed."""
    return headers == "lean" and unit.uses_torch and all(map(_NEUTRAL_FLAG.fullmatch, unit.flags))

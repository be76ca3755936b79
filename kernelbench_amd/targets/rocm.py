"""The rocm target's compiler: the installed hipcc, with the flags that torch would give it."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..build.toolchain.commands import (
    PRECOMPILING_FLAGS,
    Command,
    CompileFailure,
    Unsupported,
    for_clang_itself,
    run_compiler,
    side_by_side,
)
from ..build.toolchain.device_code import amd_device_code, section_of
from ..build.toolchain.resource_report import REMARKS_FLAG, parse_resource_remarks
from ..build.toolchain.support import snapshot
from ..build.toolchain.torch_build import TorchBuild
from ..files.cache import Progress, digest, ensure_entry
from ..standalone.hip_flags import ROCM_DEFINES, ROCM_DEVICE_DEFINES
from ..submissions.cpp_text import bare_cpp
from .base import Compiled, Headers, Unit
from .gpu_compiler import GpuCompiler
from .rocm_installation import RocmInstallation
from .rocm_libraries import rocm_provides
from .staggered_build import STAGGERED_HEADER, beside_staggered_build

_NEUTRAL_FLAG = re.compile(r"-O3|-DTORCH_EXTENSION_NAME=\w+|-I.*|-Wno-.*")
_MISSING_LIBRARY = re.compile(r"cannot find (-l[\w.+-]+)")
_STAND_INS = Path(__file__).with_name("without_thrust")
_USES_COMPLEX_NUMBERS = re.compile(r"\b(thrust|complex)\b|_COMPLEX_")


@dataclass(frozen=True)
class RocmCompiler(GpuCompiler):
    hipcc: tuple[str | Path, ...]
    """With the flags that this installation needs."""
    has_thrust: bool
    hipifies = True

    @classmethod
    def create(cls, rocm: RocmInstallation, arch: str) -> "RocmCompiler":
        torch = TorchBuild.installed()
        runtime = rocm.runtime(torch.root)
        folders = (runtime.parent, *rocm.library_folders)
        flags = (*(f"{o}{f}" for f in folders for o in ("-L", "-Wl,-rpath,")), str(runtime))
        hipcc = (*rocm.command, *rocm.compile_flags)
        if not (has_thrust := (rocm.root / "include/thrust/complex.h").exists()):
            hipcc += ("-idirafter", snapshot(_STAND_INS))
        libraries, shared = (
            ("c10_hip", "torch_hip"),
            cls.shared_fields(rocm.root, hipcc, flags, arch),
        )
        return cls(rocm.hipcc, arch, torch, flags, libraries, *shared, hipcc, has_thrust)

    @property
    def readable(self) -> Sequence[Path]:
        # The root may be a folder of links. AMD's driver package puts libdrm outside it.
        linked = (self.driver.resolve().parent.parent, (self.root / "include").resolve())
        return (*super().readable, *linked, self.precompiled_root, Path("/opt/amdgpu"))

    def lacks(self, name: str) -> bool:
        # A library that this ROCm was installed without. One that it has, but that the submission
        # did not link, shows as a missing symbol and is the submission's fault.
        library = re.split(r"[/.]", name)[0]
        is_installed = library != "hip" and (self.root / "include" / library).is_dir()
        return "." in name and not is_installed and rocm_provides(name, self.torch.include)

    def prepare(self, units: Sequence[Unit], headers: Headers, progress: Progress) -> None:
        super().prepare(units, headers, progress)
        for unit in units:
            if _may_use_precompiled(unit, headers):
                fill = partial(self._precompile, unit, progress)
                ensure_entry(self._precompiled(unit), fill, progress)

    def compile(self, unit: Unit, headers: Headers, stem: Path) -> Compiled:
        try:
            return self._compile(unit, headers, stem)
        except CompileFailure as failure:
            if self.has_thrust or not _USES_COMPLEX_NUMBERS.search(bare_cpp(unit.text)):
                raise
            raise Unsupported("it needs rocThrust, which this ROCm lacks") from failure

    def _compile(self, unit: Unit, headers: Headers, stem: Path) -> Compiled:
        # hipcc gives the shell the output's name unescaped, so the cache's path stays out of it.
        relative = Path(os.path.relpath(stem))
        output, precompiled = relative.with_suffix(".o"), self._precompiled(unit)
        command = [*self._command(unit, headers), *unit.flags, "-c", unit.path]

        def device_ir() -> str:
            """Only the layouts of structs are read from it, and a build can do without those."""
            path, flags = relative.with_suffix(".ll"), ("--offload-device-only", "-S", "-emit-llvm")
            with suppress(CompileFailure, OSError):
                run_compiler([*command, *flags, "-O0", "-o", path])
                return path.read_text(errors="replace")
            return ""

        def compiled(build: Callable[[], str], device_pass: Command) -> Compiled:
            staggered = [*device_pass, "-include", self.native / STAGGERED_HEADER]
            remarks = beside_staggered_build(build, unit, staggered, relative)
            code = amd_device_code(section_of(output, ".hip_fatbin"), device_ir)
            return Compiled([output], parse_resource_remarks(remarks), device_code=[code])

        if not (_may_use_precompiled(unit, headers) and (precompiled / "host.pch").exists()):
            build = partial(run_compiler, [*command, "-o", output])
            return compiled(build, [*command, "--offload-device-only"])
        # A header is precompiled for one pass, so these are the two that hipcc would run itself.
        fat_binary, module_id = relative.with_suffix(".hipfb"), digest(unit, stem)

        def one_pass(side: str) -> Command:
            header = for_clang_itself(
                "-include-pch", precompiled / f"{side}.pch", "-fno-validate-pch"
            )
            return [*command, f"--offload-{side}-only", f"-cuid={module_id}", *header]

        def both_passes() -> str:
            remarks = run_compiler([*one_pass("device"), "-o", fat_binary])
            embedded = for_clang_itself("-fcuda-include-gpubinary", fat_binary)
            run_compiler([*one_pass("host"), *embedded, "-o", output])
            return remarks

        return compiled(both_passes, one_pass("device"))

    def link(self, objects: Sequence[Path], flags: Sequence[str], library: Path) -> None:
        # The runtime is linked by its file, which may be the only name that it has.
        flags = [flag for flag in flags if flag != "-lamdhip64"]
        try:
            super().link(objects, flags, library)
        except CompileFailure as failure:
            missing = set(_MISSING_LIBRARY.findall(str(failure))) & set(flags)
            if ours := sorted(flag for flag in missing if self._is_rocms(flag)):
                raise Unsupported(f"it links {ours[0]}, which this ROCm lacks") from failure
            raise

    def _is_rocms(self, flag: str) -> bool:
        return rocm_provides(flag.removeprefix("-l"), self.torch.include)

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


def _may_use_precompiled(unit: Unit, headers: Headers) -> bool:
    """Any other flag could change the headers' inline code, and with it the kernel's speed."""
    return headers == "lean" and unit.uses_torch and all(map(_NEUTRAL_FLAG.fullmatch, unit.flags))

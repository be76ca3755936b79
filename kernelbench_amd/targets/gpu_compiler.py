"""What the rocm and cuda compilers share: everything but the command that compiles a source."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..build.toolchain.commands import Command, CompileFailure, run_compiler, run_for_setup
from ..build.toolchain.direct_calls import direct_call_arguments
from ..build.toolchain.support import NATIVE, build_support_libraries, snapshot, support_link_flags
from ..build.toolchain.torch_build import TorchBuild
from ..errors import HarnessError, UsageError
from ..files.cache import Progress, cache_folder, digest, digest_files, ensure_entry
from ..files.text import shorten
from ..runtime.sandbox.library_settings import build_variables
from .base import Headers, Unit


def installation_cure(root: Path) -> str:
    if not (names := ", ".join(build_variables())):
        return f"Mend the installation in {root}"
    return f"Check the variables that steer the compiler ({names}), or mend the one in {root}"


@dataclass(frozen=True)
class GpuCompiler:
    driver: Path
    """hipcc or nvcc."""
    arch: str
    torch: TorchBuild
    runtime_flags: tuple[str, ...]
    """These link the HIP or CUDA runtime."""
    torch_libraries: tuple[str, ...]
    host_compiler: str
    native: Path
    identity: str
    support: Path
    precompiled_root: Path

    @staticmethod
    def shared_fields(
        root: Path, driver: Command, runtime_flags: Sequence[str], arch: str
    ) -> tuple[str, Path, str, Path, Path]:
        """The last five fields, for this command and architecture."""
        # Not $CXX: submissions' own instructions have people set that to hipcc.
        host_compiler = shutil.which("g++") or shutil.which("c++")
        if host_compiler is None:
            raise UsageError("no C++ compiler is on PATH. Install g++, version 11 or later.")
        try:
            versions = [run_compiler([*driver, "--version"])]
        except CompileFailure as failure:
            said = shorten(str(failure).strip(), 1000)
            raise HarnessError(
                f"the compiler in {root} does not start ({said}). {installation_cure(root)}."
            ) from failure
        versions.append(run_for_setup([host_compiler, "--version"]))
        native = snapshot(NATIVE)
        common = (driver, runtime_flags, versions, TorchBuild.installed().identity(), native)
        identity = digest(common, arch, build_variables(), digest_files(Path(__file__).parent))
        support = cache_folder("support") / f"gpu-{digest(common)}"
        return host_compiler, native, identity, support, cache_folder("precompiled")

    @property
    def root(self) -> Path:
        return self.driver.parent.parent

    @property
    def readable(self) -> Sequence[Path]:
        host_root = Path(self.host_compiler).resolve().parent.parent
        return (self.root, host_root, self.torch.root, self.native.parent, self.support)

    def prepare(self, units: Sequence[Unit], headers: Headers, progress: Progress) -> None:
        def fill(folder: Path) -> None:
            progress("building the binder")
            build_support_libraries(folder, [self.host_compiler], self.torch, self.runtime_flags)

        ensure_entry(self.support, fill, progress)

    def source_flags(self, unit: Unit, headers: Headers) -> list[str]:
        lean = [f"-I{self.native / 'lean'}"] if headers == "lean" else []
        prelude = ["-include", str(self.native / "prelude.h")] if unit.uses_torch else []
        operators = self.torch.operator_includes(unit.text) if lean and prelude else []
        return [*lean, *self.torch.compile_flags, *prelude, *operators]

    @property
    def torch_link_flags(self) -> list[str]:
        folder = self.torch.root / "lib"
        present = [name for name in self.torch_libraries if (folder / f"lib{name}.so").exists()]
        return self.torch.link_flags(*present)

    def link(self, objects: Sequence[Path], flags: Sequence[str], library: Path) -> None:
        run_compiler(
            [
                *(self.host_compiler, "-shared", *map(str, objects)),
                *direct_call_arguments(objects, self.native, library),
                *support_link_flags(self.support),
                *(*self.torch_link_flags, *self.runtime_flags, *flags, "-o", str(library)),
            ]
        )

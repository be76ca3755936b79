"""Builds a source twice over: for the AMD card, and from the same device IR for this CPU."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...build.toolchain.commands import (
    PRECOMPILING_FLAGS,
    Command,
    CompileFailure,
    Unsupported,
    for_clang_itself,
    run_compiler,
    run_for_setup,
    side_by_side,
)
from ...build.toolchain.device_code import DeviceCode, amd_argument_sizes
from ...build.toolchain.direct_calls import direct_call_arguments
from ...build.toolchain.install import (
    Toolchain,
    install_toolchain,
    pinned_toolchain,
    retry_pinned_headers,
)
from ...build.toolchain.resource_report import parse_resource_remarks
from ...build.toolchain.support import (
    EMULATOR_LIBRARY,
    NATIVE,
    TENSOR_ALLOCATOR_LIBRARY,
    build_against_torch,
    build_support_libraries,
    snapshot,
    support_link_flags,
)
from ...build.toolchain.torch_build import TorchBuild
from ...files.cache import Progress, cache_folder, digest, digest_files, ensure_entry
from ...standalone.hip_flags import ROCM_DEFINES, ROCM_DEVICE_DEFINES
from ..base import Compiled, Headers, Unit, merged
from ..cards import CARDS
from ..forwarding_headers import CUDA_STREAM_HEADERS, HIP_STREAM_HEADERS, forwarding_headers
from ..rocm_libraries import in_rocm_root
from .card_code import compile_for_card
from .dispatch_keys import with_emulated_keys
from .fast_paths.lowering import lower_fast_paths
from .fast_paths.machine_waits import card_assembly
from .missing_from_headers import doubt_about, may_be_in_rocm
from .retarget import retarget

_HERE = Path(__file__).parent
_KNOWN_HEADERS = str(_HERE / "known_headers.hip")
# The emulator needs optimised IR with only line tables, and keeps to IEEE arithmetic: under
# fast-math this clang deletes code around an infinity that ROCm's own compiler would keep.
_IGNORED_FLAGS = re.compile(
    r"-O.*|-g.*|-march=.*|-mtune=.*|-fopenmp.*|-flto.*|-f(gpu-)?(fast-math|finite-math-only|"
    r"unsafe-math-optimizations|no-honor-\w+|fp-model=.*)|-use_fast_math|-mprintf-kind=.*"
)
_NAMES_HOST = re.compile(r'\bkCPU\b|DeviceType\s*::\s*CPU\b|"cpu"|\bcpu\s*\(\s*\)')
_REGISTERS_KERNEL = b"__hipRegisterFunction"
_PASSES = {
    "device": ("--offload-device-only", "-O3", "-gline-tables-only", "-mprintf-kind=buffered"),
    # Host code only sets up launches here, and nothing on this target is timed.
    "host": ("--offload-host-only", "-O0"),
}


@dataclass(frozen=True)
class CpuCompiler:
    arch: str
    toolchain: Toolchain
    torch: TorchBuild
    native: Path
    shims: Path
    stream_headers: Path
    host_cpu: str
    own_identity: str
    support_stem: Path
    """These two lack the set of ROCm's headers, which is not known until it is installed."""
    precompiled_root: Path
    hipifies = True

    @classmethod
    def create(cls, arch: str) -> "CpuCompiler":
        toolchain, torch, host_cpu = pinned_toolchain(), TorchBuild.installed(), _host_cpu()
        native, shims = snapshot(NATIVE), snapshot(_HERE / "shims")
        streams = forwarding_headers(
            dict.fromkeys(CUDA_STREAM_HEADERS, "needs_hipify.h")
            | dict.fromkeys(HIP_STREAM_HEADERS, "emulated_streams.h")
        )
        common = (toolchain.root, torch.identity(), native, arch)
        runtime = [digest_files(_HERE / name) for name in ("runtime", "allocator")]
        support = cache_folder("support") / f"cpu-{digest(common, host_cpu, runtime)}"
        identity = digest(common, streams, host_cpu, digest_files(_HERE))
        folders = (support, cache_folder("precompiled"))
        return cls(arch, toolchain, torch, native, shims, streams, host_cpu, identity, *folders)

    @property
    def identity(self) -> str:
        return digest(self.own_identity, self.toolchain.rocm)

    @property
    def support(self) -> Path:
        return Path(f"{self.support_stem}-{self.toolchain.rocm.name}")

    @property
    def root(self) -> Path:
        return self.toolchain.rocm

    @property
    def readable(self) -> Sequence[Path]:
        ours = (cache_folder("sources"), self.precompiled_root, self.support)
        return (self.toolchain.root, self.torch.root, *ours)

    def lacks(self, name: str) -> bool:
        return may_be_in_rocm(name, self.toolchain.headers, self.torch.include)

    def retry_pinned_headers(self, progress: Progress) -> None:
        """To be called before anything else, which would settle on the headers that are there."""
        retry_pinned_headers(self._check_headers, progress)

    def prepare(self, units: Sequence[Unit], headers: Headers, progress: Progress) -> None:
        install_toolchain(self._check_headers, progress)
        steps = [partial(ensure_entry, self.support, partial(self._build_support, progress))]
        for defines in {tuple(unit.no_half_defines) for unit in units if unit.uses_torch}:
            fill = partial(self._precompile, headers, defines, progress)
            steps.append(partial(ensure_entry, self._precompiled(headers, defines), fill))
        side_by_side([partial(step, progress) for step in steps])

    def compile(self, unit: Unit, headers: Headers, stem: Path) -> Compiled:
        module_id = hashlib.sha256(repr((unit, stem)).encode()).hexdigest()
        if "TORCH_LIBRARY" in unit.text or "torch::Library" in unit.text:
            source = Path(unit.path)
            source.write_text(with_emulated_keys(source.read_text()))
        halves = [self._compile_device] if unit.has_device_code else []
        halves.append(self._compile_host)
        jobs = [partial(half, unit, headers, stem, module_id) for half in halves]
        # The full headers mostly confirm an error, which the first half to meet it has done.
        parts = side_by_side(jobs) if headers == "lean" else [job() for job in jobs]
        # A source with no kernel of its own may launch those of a library, such as hipCUB.
        if not unit.has_device_code and _REGISTERS_KERNEL in parts[0].objects[0].read_bytes():
            parts.insert(0, self._compile_device(unit, headers, stem, module_id))
        return merged(parts)

    def link(self, objects: Sequence[Path], flags: Sequence[str], library: Path) -> None:
        # `flags` name ROCm's libraries, which are not here. Using one shows when the library loads.
        # torch's come with the support libraries, and reading them would take most of the time.
        run_compiler(
            [
                *(*self.toolchain.clang, self.toolchain.linker_flag, "-shared", *map(str, objects)),
                *direct_call_arguments(objects, self.native, library, is_emulated=True),
                *(*support_link_flags(self.support), "-lkb_emulator"),
                *("-o", library),
            ]
        )

    def _compile_host(self, unit: Unit, headers: Headers, stem: Path, module_id: str) -> Compiled:
        fat_binary, output = stem.with_suffix(".id"), stem.with_suffix(".host.o")
        fat_binary.write_text(f"{module_id}\0")
        command = [
            *self._command("host", unit, headers, module_id),
            *for_clang_itself("-fcuda-include-gpubinary", fat_binary),
        ]
        emulation = ["-include", str(self.shims / "emulated_device.h")] if unit.uses_torch else []
        emulation += ["-DKB_NAMES_HOST"] if emulation and _NAMES_HOST.search(unit.text) else []
        try:
            self._run_front_end([*command, *emulation, "-c", "-o", output], headers)
        except CompileFailure as failure:
            if headers == "lean" or not emulation:
                raise
            self._run_front_end([*command, "-fsyntax-only"], headers)
            raise Unsupported(
                "the source compiles for the card, but uses is_cuda, is_cpu, cuda or CUDA in a way "
                "that the emulated device cannot redirect"
            ) from failure
        return Compiled([output])

    def _compile_device(self, unit: Unit, headers: Headers, stem: Path, module_id: str) -> Compiled:
        device_ir, host_ir = stem.with_suffix(".amd.ll"), stem.with_suffix(".x86.ll")
        output, code_object = stem.with_suffix(".device.o"), stem.with_suffix(".co")
        listing = stem.with_suffix(".s")
        command = self._command("device", unit, headers, module_id)
        self._run_front_end([*command, "-S", "-emit-llvm", "-o", device_ir], headers)
        # The IR is optimised already; all that is left is to select instructions.
        backend = [*self.toolchain.clang, "-w", "-O2", "-Xclang", "-disable-llvm-passes"]

        def for_the_card() -> str:
            return compile_for_card(backend, self.arch, device_ir, code_object, listing)

        def for_this_cpu() -> str:
            assemble = partial(card_assembly, backend, self.arch, stem.with_suffix(".waits.ll"))
            lowered = lower_fast_paths(device_ir.read_text(errors="replace"), assemble)
            host_ir.write_text(retarget(lowered, module_id))
            try:
                cpu = [f"-march={self.host_cpu}", "-fPIC"]
                run_compiler([*backend, *cpu, "-c", host_ir, "-o", output])
            except CompileFailure as failure:
                problem = next(iter(re.findall(r"error: (.*)", str(failure))), "")
                raise Unsupported(
                    f"the emulator cannot translate this code: {problem}"
                ) from failure
            return run_compiler(
                [
                    *(*self.toolchain.clang, self.toolchain.linker_flag, "-shared", str(output)),
                    *(f"-L{self.support}", "-lkb_emulator", "-o", stem.with_suffix(".so")),
                ]
            )

        remarks, _ = side_by_side([for_the_card, for_this_cpu])
        sizes = amd_argument_sizes(
            code_object.read_bytes(), partial(device_ir.read_text, None, "replace")
        )
        code = DeviceCode(stem.with_suffix(".so"), sizes, listing=listing)
        return Compiled([output], parse_resource_remarks(remarks), device_code=[code])

    def _run_front_end(self, command: Command, headers: Headers) -> None:
        try:
            run_compiler(command)
        except CompileFailure as failure:
            if headers == "full" and (doubt := doubt_about(str(failure), self.toolchain.headers)):
                raise Unsupported(doubt) from failure
            raise

    def _command(self, side: str, unit: Unit, headers: Headers, module_id: str) -> list[str]:
        defines = tuple(unit.no_half_defines)
        command = self._pass_flags(side, headers, defines)
        if unit.uses_torch:
            # The identity of the precompiled header vouches for the files that it was made from.
            precompiled = self._precompiled(headers, defines) / f"{side}.pch"
            command += for_clang_itself("-include-pch", precompiled, "-fno-validate-pch")
            command += self.torch.operator_includes(unit.text) if headers == "lean" else []
        command += ["-DKB_NAMES_BLAS"] if "blas" in unit.text.lower() else []
        own_flags = [flag for flag in unit.flags if not _IGNORED_FLAGS.fullmatch(flag)]
        return [*command, f"-cuid={module_id}", *in_rocm_root(own_flags, self.root), unit.path]

    def _pass_flags(self, side: str, headers: Headers, defines: Sequence[str]) -> list[str]:
        lean = [f"-I{self.native / 'lean'}"] if headers == "lean" else []
        return [
            *(*self._hip_command(self.toolchain, self.root, side), *defines, *lean),
            *(f"-I{self.shims}", f"-I{self.stream_headers}", *self.torch.compile_flags),
        ]

    def _hip_command(self, toolchain: Toolchain, rocm: Path, side: str) -> list[str]:
        return [
            *(*toolchain.clang, "-x", "hip", f"--offload-arch={self.arch}", *_PASSES[side]),
            # By itself clang would look there last, after any HIP or Thrust in /usr/include.
            *(f"--rocm-path={rocm}", "-isystem", str(rocm / "include")),
            # Or else HIP_PATH and HIP_DEVICE_LIB_PATH would lead it to an installed ROCm.
            *(f"--hip-path={rocm}", f"--rocm-device-lib-path={rocm}/amdgcn/bitcode"),
            *("-fuse-cuid=none", "-fPIC", "-w"),
            *("-fvisibility=hidden", "-ferror-limit=8", "-fno-color-diagnostics"),
            *(*ROCM_DEFINES, *ROCM_DEVICE_DEFINES),
            # clang 22 has dropped these, which kernels and the headers of ROCm 6 still read.
            *("-D__AMDGCN_WAVEFRONT_SIZE=64", "-D__AMDGCN_WAVEFRONT_SIZE__=64"),
        ]

    def _check_headers(self, toolchain: Toolchain, rocm: Path) -> None:
        """Whether a set other than the pinned one compiles, and suits the emulator's HIP."""
        known = [*self._hip_command(toolchain, rocm, "device"), "-std=c++20", _KNOWN_HEADERS]
        functions = sorted((_HERE / "runtime").glob("hip_*.cpp"))
        commands = (known, [*self._runtime_command(toolchain, rocm), *functions])
        side_by_side([partial(run_compiler, [*c, "-fsyntax-only"]) for c in commands])

    def _precompiled(self, headers: Headers, defines: Sequence[str]) -> Path:
        flags = [self._pass_flags(side, headers, defines) for side in _PASSES]
        key = digest(flags, self.torch.identity(), self.native)
        return self.precompiled_root / f"{headers}-{key}"

    def _precompile(
        self, headers: Headers, defines: Sequence[str], progress: Progress, folder: Path
    ) -> None:
        progress(f"precompiling the {headers} torch headers for {self.arch}")
        commands = [
            [
                *self._pass_flags(side, headers, defines),
                *(*PRECOMPILING_FLAGS, str(self.native / "prelude.h")),
                *("-o", str(folder / f"{side}.pch")),
            ]
            for side in _PASSES
        ]
        side_by_side([partial(run_for_setup, command) for command in commands])

    def _runtime_command(self, toolchain: Toolchain, rocm: Path) -> list[str]:
        card = CARDS[self.arch]
        return [
            *(*toolchain.clang, "-fPIC", "-O2", "-std=c++20", "-fvisibility=hidden"),
            *(f"-march={self.host_cpu}", "-ffp-contract=off"),
            # The runtime leaves a fiber by longjmp, which the fortified version refuses.
            *("-U_FORTIFY_SOURCE", *ROCM_DEFINES, f"-I{rocm / 'include'}"),
            *(f'-DKB_ARCH="{self.arch}"', f'-DKB_CARD_NAME="{card.name}"'),
            f"-DKB_LDS_LIMIT_BYTES={card.lds_bytes}",
            *(f"-DKB_COMPUTE_UNITS={card.compute_units}", f"-DKB_MEMORY_GIB={card.memory_gib}"),
        ]

    def _build_support(self, progress: Progress, folder: Path) -> None:
        progress("building the emulator and the binder")
        host_compiler = [*self.toolchain.clang, self.toolchain.linker_flag]
        command = [*self._runtime_command(self.toolchain, self.root), "-c"]
        sources = sorted(path for path in (_HERE / "runtime").iterdir() if path.suffix != ".h")
        objects = {source: folder / f"{source.stem}.o" for source in sources}
        side_by_side([partial(run_for_setup, [*command, s, "-o", o]) for s, o in objects.items()])
        link = ["-shared", f"-Wl,-soname,{EMULATOR_LIBRARY}", "-o", str(folder / EMULATOR_LIBRARY)]
        run_for_setup([*host_compiler, *objects.values(), *link])
        emulator = [f"-L{folder}", "-lkb_emulator", "-Wl,-rpath,$ORIGIN"]
        build_support_libraries(folder, host_compiler, self.torch, emulator)
        allocator = _HERE / "allocator" / "tensor_allocator.cpp"
        build_against_torch(allocator, folder / TENSOR_ALLOCATOR_LIBRARY, host_compiler, self.torch)


def _host_cpu() -> str:
    """Without fused multiply-add and fp16 conversion in hardware, each is a library call."""
    features = set(Path("/proc/cpuinfo").read_text().split())
    return "x86-64-v3" if {"avx2", "fma", "f16c", "bmi2", "movbe"} <= features else "x86-64"

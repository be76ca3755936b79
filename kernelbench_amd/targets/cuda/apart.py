"""Compiles a source's kernels apart from its host code, so that nvcc never reads torch's headers.

nvcc makes only a fat binary, and g++ compiles the host code with a precompiled header. The kernels
that g++ leaves undefined are then registered under the names that nvcc gave them.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...build.toolchain.commands import Command, run_compiler, side_by_side
from ...build.toolchain.device_code import nvidia_device_code, ptx_kept_in
from ...submissions.cpp_text import bare_cpp
from ..base import Compiled, Unit
from ..staggered_build import KERNEL_START, beside_staggered_build, with_kernel_starts
from .halves import DEVICE_KEYWORD, Halves, NotSeparable, halves_of
from .wave_use import wave_use_in

# These headers take nvcc longer than most kernels do. By the macro that leaves them out, the words
# of a source that may need them.
_OPTIONAL_HEADERS = {
    "KB_WITHOUT_16_BIT_FLOATS": re.compile(r"half|bfloat|[bf][fp]16|\b__h|\bh2?[a-z]{3,5}\d*\s*\("),
    "KB_WITHOUT_COOPERATIVE_GROUPS": re.compile(r"cooperative_groups|\bcuda\s*::"),
}
# torch's headers bring these, so a kernel may use them without an #include.
_STANDARD_HEADERS = ("algorithm", "array", "limits", "utility")
# The symbol of a template's instance spells its return type, which is kernelbench::Kernel.
_INSTANCE_MARK = "11kernelbench6Kernel"
# With none in a file, nvcc gives its unnamed namespace another name in each build.
_EXTERNAL_NAME = "int kb_source = 0;"


@dataclass(frozen=True)
class Commands:
    """Each lacks only its input, its output and what this module adds."""

    device: Command
    staggered_device: Command
    host: Command
    plain_host: Command
    """With none of torch's headers and none of the source's flags."""
    shims: Path


def compile_apart(unit: Unit, stem: Path, commands: Commands) -> Compiled:
    """Raises `NotSeparable` or `CompileFailure`, and neither says that the source is wrong."""
    if DEVICE_KEYWORD.search(" ".join(unit.flags)):
        raise NotSeparable("a flag may mark device code")
    halves = halves_of(Path(unit.path).read_text())
    folder = stem.with_suffix(".apart")
    folder.mkdir()
    host_object, fat_binary = folder / "host.o", stem.with_suffix(".fatbin")
    compile_host = partial(_compile_host, unit, halves, commands.host, host_object)
    compile_device = partial(_compile_device, unit, halves, commands, folder, fat_binary)
    if halves.has_kernel_templates:
        # Only the host code can say which of their instances there are.
        compile_host()
        undefined = _undefined_in(host_object)
        compile_device([name for symbol, name in undefined.items() if _INSTANCE_MARK in symbol])
    else:
        side_by_side([compile_host, partial(compile_device, ())])
        undefined = _undefined_in(host_object)
    ptx = ptx_kept_in(folder)
    code = nvidia_device_code(fat_binary, ptx)
    kernels = _source_names(code.argument_sizes)
    _require_unknown_to_other_files(unit, kernels.values())
    registration = _register(_paired(undefined, kernels), fat_binary, folder, commands)
    return Compiled([registration, host_object], wave_use=wave_use_in(ptx), device_code=[code])


def _require_unknown_to_other_files(unit: Unit, names: Iterable[str]) -> None:
    """Another source would call nvcc's stub for the kernel, and there is none."""
    words = {name.partition("<")[0].rpartition(":")[2] for name in names}
    for path in Path().rglob("*"):
        is_another = path.is_file() and path != Path(unit.path)
        if is_another and words & set(re.findall(r"\w+", bare_cpp(path.read_text()))):
            raise NotSeparable(f"{path} names one of its kernels")


def _compile_host(unit: Unit, halves: Halves, command: Command, output: Path) -> None:
    source = _write(output.with_suffix(".cpp"), unit, halves.host)
    run_compiler([*command, "-include", "host_half.h", "-c", source, "-o", output])


def _undefined_in(host_object: Path) -> dict[str, str]:
    """The source names, by their symbols."""
    listing = run_compiler(["nm", "--undefined-only", "--portability", host_object])
    return _source_names(re.findall(r"^(\S+) U", listing, re.MULTILINE))


def _compile_device(
    unit: Unit, halves: Halves, commands: Commands, folder: Path, output: Path, used: Iterable[str]
) -> None:
    uses = "".join(f"\nvoid* kb_use_{n} = (void*)&{name};" for n, name in enumerate(used))
    device = with_kernel_starts(halves.device)
    source = _write(folder / "device.cu", unit, f"{device}\n{uses}\n{_EXTERNAL_NAME}")
    words = " ".join((bare_cpp(halves.device), uses, *unit.flags))
    flags = [f"-D{macro}" for macro, need in _OPTIONAL_HEADERS.items() if not need.search(words)]
    headers = [*(_STANDARD_HEADERS if re.search(r"\bstd\b", words) else ()), "cfloat"]
    flags += [word for name in (*headers, "hip_on_cuda.h") for word in ("-include", name)]
    flags += ["-fatbin", str(source)]
    plain = (f"-D{KERNEL_START}=", "--keep", "--keep-dir", folder)
    build = partial(run_compiler, [*commands.device, *flags, *plain, "-o", output])
    beside_staggered_build(build, unit, [*commands.staggered_device, *flags], output)


def _write(path: Path, unit: Unit, text: str) -> Path:
    name = unit.path.replace("\\", "\\\\").replace('"', '\\"')
    path.write_text(f'#line 1 "{name}"\n{text}\n')
    return path


def _source_names(symbols: Iterable[str]) -> dict[str, str]:
    """As a source would write each function's address, such as `ops::scale<float, 4>`."""
    symbols = list(symbols)
    names = run_compiler(["c++filt", "--no-params", *symbols]).splitlines()
    bare = (re.sub(r"\(anonymous namespace\)::|\[abi:\w+\]", "", name) for name in names)
    return dict(zip(symbols, bare, strict=True))


def _paired(undefined: Mapping[str, str], kernels: Mapping[str, str]) -> dict[str, str | None]:
    """By nvcc's name for each kernel, the host's symbol for it, if the host uses it.

    The two can differ, as for a template or a static kernel, so the source names are compared.
    """
    pairs: dict[str, str | None] = dict.fromkeys(kernels)
    for symbol, name in undefined.items():
        if name not in kernels.values() and _INSTANCE_MARK not in symbol:
            continue
        # The C library's `exp` is not a kernel of that name.
        matches = [k for k in kernels if kernels[k] == name and (k == name) == (symbol == name)]
        if len(matches) != 1 or pairs[matches[0]]:
            raise NotSeparable(f"{name} is not the name of one kernel")
        pairs[matches[0]] = symbol
    return pairs


def _register(
    pairs: Mapping[str, str | None], fat_binary: Path, folder: Path, commands: Commands
) -> Path:
    lines = []
    for index, (kernel, symbol) in enumerate(pairs.items()):
        symbol = symbol or f"kb_{fat_binary.stem}_unused_{index}"
        lines.append(f'KB_KERNEL({index}, "{symbol}", "{kernel}")\n')
    source, output = folder / "registration.cpp", folder / "registration.o"
    source.write_text("".join(lines) + "KB_END_OF_KERNELS\n")
    flags = [f'-DKB_FAT_BINARY="{fat_binary}"', "-include", str(commands.shims / "registration.h")]
    run_compiler([*commands.plain_host, *flags, "-c", source, "-o", output])
    return output

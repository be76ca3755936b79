"""The device code of one source, apart from its host code, so that a replay can load it alone."""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import msgpack

from .commands import run_compiler
from .struct_padding import Padding, padding_in_ir, padding_in_ptx

ArgumentSizes = dict[str, list[tuple[int, list[int]]]]
"""By a kernel's mangled name, the bytes of each of its arguments, and those that are padding."""
STAGGERED_SUFFIX = ".staggered"
"""Of the file, and of the module, that holds the same kernels with staggered barriers."""
_WORD_BYTES = 8

# An ELF note: the lengths of its name and its content, NT_AMDGPU_METADATA, and its name.
_METADATA_NOTE = re.compile(rb"\x07\0\0\0(.{4})\x20\0\0\0AMDGPU\0\0", re.DOTALL)
_PRIVATE_VARIABLE = re.compile(r"^(_Z\S+) [bd] ", re.MULTILINE)
_EXPORTED_VARIABLE = re.compile(r"^(\S+)(?<!\.kd) [BDRVu] ", re.MULTILINE)
_PTX_KERNEL = re.compile(r"^(?:\.\w+ )*\.entry ([\w$]+)\(([^)]*)\)", re.MULTILINE)
_PTX_PARAMETER = re.compile(r"\.param[^,]*? \.[busf](\d+)\b[^,\[]*(?:\[(\d+)\])?")
# One that has a first value is most likely a constant table.
_PTX_STATIC_IN_FUNCTION = re.compile(r"^(?:\.weak )?\.global [^=;]* (_ZZ\w+)[^=;]*;", re.MULTILINE)


@dataclass(frozen=True)
class DeviceCode:
    path: Path
    argument_sizes: ArgumentSizes
    private_variables: list[str] = field(default_factory=list)
    """Kernels may write these, and a card's runtime does not say where they are. Mangled."""
    exported_variables: list[str] = field(default_factory=list)
    """AMD's runtime aborts if it is asked for any other, even one that host code has registered."""
    listing: Path | None = None
    """Its assembly for the AMD card, as targets/listing_blocks.py reads it."""


def module_name(library_name: str, index: int) -> str:
    """How a plan names the device code of one of a library's sources."""
    return f"{library_name}.{index}"


def section_of(object_file: Path, section: str) -> Path:
    """Writes the section beside the object. It is empty if the object has none."""
    path = object_file.with_suffix(section)
    run_compiler(["objcopy", "-O", "binary", f"--only-section={section}", object_file, path])
    return path


def amd_argument_sizes(code: bytes, ir: Callable[[], str] = str) -> ArgumentSizes:
    """`code` is a code object, or a bundle that holds one. Its `ir` is needed only for structs."""
    if (note := _METADATA_NOTE.search(code)) is None:
        return {}
    (byte_count,) = struct.unpack("<I", note[1])
    metadata = msgpack.unpackb(code[note.end() : note.end() + byte_count])
    sizes = {
        kernel[".name"]: [
            argument[".size"]
            for argument in kernel.get(".args", [])
            if not argument[".value_kind"].startswith("hidden_")
        ]
        for kernel in metadata["amdhsa.kernels"]
    }
    has_structs = any(size > _WORD_BYTES for each in sizes.values() for size in each)
    return _with_padding(sizes, padding_in_ir(ir()) if has_structs else {})


def _with_padding(sizes: dict[str, list[int]], padding: Padding) -> ArgumentSizes:
    return {
        name: [(size, padding.get((name, index), [])) for index, size in enumerate(each)]
        for name, each in sizes.items()
    }


def amd_device_code(bundle: Path, ir: Callable[[], str] = str) -> DeviceCode:
    code = bundle.read_bytes()
    if not (argument_sizes := amd_argument_sizes(code, ir)):
        return DeviceCode(bundle, {})
    code_object = bundle.with_suffix(".co")
    code_object.write_bytes(code[code.index(b"\x7fELF") :])
    symbols = run_compiler(["nm", "--portability", code_object])
    private, exported = _PRIVATE_VARIABLE.findall(symbols), _EXPORTED_VARIABLE.findall(symbols)
    return DeviceCode(bundle, argument_sizes, private, exported)


def ptx_kept_in(folder: Path) -> str:
    return "".join(path.read_text(errors="replace") for path in folder.glob("*.ptx"))


def nvidia_device_code(fat_binary: Path, ptx: str) -> DeviceCode:
    sizes = {
        name: [int(bits) // 8 * int(length or 1) for bits, length in _PTX_PARAMETER.findall(listed)]
        for name, listed in _PTX_KERNEL.findall(ptx)
    }
    argument_sizes = _with_padding(sizes, padding_in_ptx(ptx, sizes))
    return DeviceCode(fat_binary, argument_sizes, _PTX_STATIC_IN_FUNCTION.findall(ptx))

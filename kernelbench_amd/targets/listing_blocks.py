"""Reads a listing, which is a source's assembly for the card with its blocks and lines marked."""

import re
import zlib
from collections import Counter
from dataclasses import dataclass, field

BLOCK_MARK = "\t; block "
LIBRARY_MARK = ", of a library's branch"
BLOCK_START = re.compile(r"\.LBB\w+:|; %bb\.\d+:")
PLACE = re.compile(r"(?<= ; at )(.+:\d+)$", re.MULTILINE)
ACCESS_KINDS = ("load", "store", "lds_read", "lds_write")
"""In the order of the emulator's AccessKind."""

_DEPTH = re.compile(r"(?:in Loop: |Loop Header: ).*Depth=(\d+)")
_DEBUG_SECTIONS = re.compile(
    r"^\t\.section\t\.debug_.*?(?=^\t\.(?:ident|amdgpu_metadata))", re.M | re.S
)
_LABEL, _LABEL_USE = re.compile(r"^(\.Ltmp\d+):\n", re.M), re.compile(r"(?<!\n)\.Ltmp\d+")
_FUNCTION = re.compile(r"^\t\.type\t(\S+),@function$", re.MULTILINE)
_FIGURE = re.compile(r"^; (TotalNumVgprs|ScratchSize|LDSByteSize|Occupancy): (\d+)", re.MULTILINE)
_INSTRUCTION = re.compile(r"\t([a-z]\w+)(.*)")
_MFMA = re.compile(r"v_s?mfmac?_(?:scale_)?[a-z]+\d+_(\d+)x(\d+)x(\d+)(?:_(\d+)b)?_?(\w+)")
_MFMA_FORMAT = re.compile(r"\b(?:cbsz|blgp):(\d)")
_PRECISIONS = {"f64": "fp64", "f32": "fp32", "xf32": "tf32", "f16": "fp16", "bf16": "bf16"}
_QUARTER_RATE = re.compile(r"v_(?:exp|log|rcp|rsq|sqrt|sin|cos|mul_(?:lo|hi)_[iu]32|mad_[iu]64)")
_MULTIPLY_ADD = re.compile(r"v_(?:pk_)?(?:fma|mac|mad)\w*_(?:b?f16|f32|f64)|v_fma_mix|v_dot")
_UNFUSED = re.compile(r"v_(?:pk_)?(mul|add|sub)(?:rev)?_b?f\d\d")
_LAUNCH_BOUND = re.compile(r"\.max_flat_workgroup_size: +(\d+)\s+\.name: +(\S+)")
_MEMORY = re.compile(r"(?:global|flat|t?buffer)_(load|store|atomic)_(\w+)")
_LDS = re.compile(r"ds_(read|write)(2)?(?:st64)?_[biu](\d+)")
_WAIT = re.compile(r"(vm|lgkm)cnt\((\d+)\)")


@dataclass
class MachineBlock:
    """The card's instructions for one block of the IR."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By what is counted, and by the place in the source, which may be empty."""
    accesses: Counter[str] = field(default_factory=Counter)
    widest_bytes: Counter[str] = field(default_factory=Counter)
    """These two are by the kind of access."""
    is_of_a_library: bool = False
    """Whether it is one side of a branch inside a function such as tanhf."""


@dataclass
class MachineCode:
    blocks: dict[int, MachineBlock] = field(default_factory=dict)
    """Of all functions, by their keys."""
    figures: dict[str, dict[str, int]] = field(default_factory=dict)
    """What the compiler says that each function uses, by its mangled name."""

    @property
    def entries(self) -> set[int]:
        return {block_key(function, block_name(None)) for function in self.figures}


def block_name(label: str | None) -> str:
    return "entry" if label in (None, "<entry>", "kb.entry") else str(label)


def block_key(function: str, name: str) -> int:
    """The two compilations of a function need share no table to agree on this."""
    return zlib.crc32(" ".join((function.strip('@"'), name)).encode())


def loop_depth(block: list[str]) -> int:
    return max(map(int, _DEPTH.findall("\n".join(block))), default=0)


def without_debugging(assembly: str) -> str:
    """Its directives for lines stay."""
    assembly = _DEBUG_SECTIONS.sub("", assembly)
    used = set(_LABEL_USE.findall(assembly))
    return _LABEL.sub(lambda label: label[0] * (label[1] in used), assembly)


def parse_listing(listing: str) -> MachineCode:
    code, (_, *parts) = MachineCode(), _FUNCTION.split(listing)
    for function, text in zip(parts[::2], parts[1::2], strict=True):
        code.figures[function] = {name: int(value) for name, value in _FIGURE.findall(text)}
        block, waits = MachineBlock(), _Waits()
        for line in text.partition("\n.Lfunc_end")[0].split("\n"):
            if line.startswith(BLOCK_MARK):
                key = block_key(function, line.removeprefix(BLOCK_MARK).removesuffix(LIBRARY_MARK))
                block = code.blocks.setdefault(key, MachineBlock())
                block.is_of_a_library = line.endswith(LIBRARY_MARK)
            elif found := _INSTRUCTION.match(line):
                operands, _, place = found[2].partition(" ; at ")
                waits.block, waits.place = block, place
                for name, count in _counted(found[1], operands, block, waits).items():
                    block.counts[name, place] += count
        waits.wait("vmcnt(0) lgkmcnt(0)")
    for threads, function in _LAUNCH_BOUND.findall(listing):
        code.figures.get(function, {})["LaunchBound"] = int(threads)
    return code


class _Waits:
    """Loads that are in flight together cost one wait, however many s_waitcnt pick them off.

    It is put down to the first of them, as a loop may wait again for what was loaded before it.
    """

    def __init__(self) -> None:
        self.block, self.place = MachineBlock(), ""
        self._pending: dict[str, list[tuple[str, MachineBlock, str] | None]] = {
            "vm": [],
            "lgkm": [],
        }

    def issue(self, counter: str, wait: str = "") -> None:
        self._pending[counter].append((wait, self.block, self.place) if wait else None)

    def wait(self, operands: str) -> None:
        awaited = []
        for counter, left in _WAIT.findall(operands):
            pending = self._pending[counter]
            done_count = max(len(pending) - int(left), 0)
            done = list(filter(None, pending[:done_count]))
            awaited += done
            self._pending[counter] = [None if done else each for each in pending[done_count:]]
        if awaited:
            wait, block, place = min(awaited, key=lambda each: each[0] != "memory_waits")
            block.counts[wait, place] += 1


def _counted(name: str, operands: str, block: MachineBlock, waits: _Waits) -> dict[str, int]:
    if mfma := _MFMA.match(name):
        flops = 2 * int(mfma[1]) * int(mfma[2]) * int(mfma[3]) * int(mfma[4] or 1)
        return {"mfma": 1, f"flops {_precision(mfma[5], operands)}": flops}
    if name.startswith("v_"):
        counts = {"quarter_rate" if _QUARTER_RATE.match(name) else "vector": 1}
        if _MULTIPLY_ADD.match(name):
            counts["multiply_adds"] = 1 + name.startswith(("v_pk_", "v_dot"))
        elif unfused := _UNFUSED.match(name):
            counts["multiplies" if unfused[1] == "mul" else "adds"] = 1 + name.startswith("v_pk_")
        return counts
    if memory := _MEMORY.match(name):
        waits.issue("vm", "memory_waits" if memory[1] == "load" or "sc0" in operands else "")
        if memory[1] != "atomic":
            _note_access(block, memory[1], 1, _width_bytes(memory[2]))
        return {"memory": 1, "loads": memory[1] == "load"}
    if name.startswith("scratch_"):
        waits.issue("vm", "memory_waits" if "load" in name else "")
        return {"scratch": 1}
    if name.startswith("ds_"):
        has_result = re.search("read|permute|swizzle|rtn", name)
        waits.issue("lgkm", "lds_waits" if has_result else "")
        if lds := _LDS.match(name):
            _note_access(block, f"lds_{lds[1]}", int(lds[2] or 1), int(lds[3]) // 8)
        return {"lds": 1}
    if name == "s_waitcnt":
        waits.wait(operands)
        return {}
    if name.startswith(("s_load", "s_buffer_load")):
        waits.issue("lgkm", "memory_waits")
    return {"barriers" if name == "s_barrier" else "scalar": 1}


def _note_access(block: MachineBlock, kind: str, count: int, width_bytes: int) -> None:
    block.accesses[kind] += count
    block.widest_bytes[kind] = max(block.widest_bytes[kind], width_bytes)


def _width_bytes(suffix: str) -> int:
    if words := re.search(r"dword(?:x(\d))?", suffix):
        return 4 * int(words[1] or 1)
    return 1 if "byte" in suffix else 2


def _precision(suffix: str, operands: str) -> str:
    """The formats 2 and above of an f8f6f4 instruction are fp6 and fp4, which run alike."""
    formats = [int(number) for number in _MFMA_FORMAT.findall(operands)]
    if suffix.startswith("f8f6f4") and len(formats) == 2 and min(formats) >= 2:
        return "fp4"
    return _PRECISIONS.get(suffix.partition("_")[0], "fp8")

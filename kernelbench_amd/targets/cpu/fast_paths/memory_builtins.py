"""LLVM's intrinsics for buffers, loads to LDS and transposing reads."""

import re

from .buffer_accesses import DESCRIPTOR, BufferAccess, make_descriptor
from .early_reads import WaitChecks
from .ir_writer import GLOBAL_POINTER, IrValue, IrWriter, i32
from .lds_addresses import NULL_POINTERS, address_of

LOAD_TO_LDS = re.compile(r"@llvm\.amdgcn\.(?:\w+\.(?:ptr\.)?buffer|global)?\.?load\.(?:to\.)?lds\b")
MEMORY_BUILTIN = re.compile(
    rf"{LOAD_TO_LDS.pattern}|@llvm\.amdgcn\.(?:"
    r"(?P<make>make\.buffer\.rsrc\.p8)|ds\.read\.tr(?P<element_bits>\d+)\.|(?P<scalar>s\.buffer\.load)"
    r"|(?:raw|struct)\.(?:ptr\.)?buffer\.(?P<access>load|store|atomic\.\w+)\.(?!format))"
)
M0 = ("%fp.m0", "i32")
# Of the last operand: the access is coherent across the device (sc1), or it is volatile.
_SEES_OTHERS = 1 << 4 | 1 << 31


def transposing_read(
    writer: IrWriter, checks: WaitChecks, pointer: IrValue, element_bits: int
) -> IrValue:
    """Lanes trade at most 64 bits at once, so sixteen 6-bit elements go in two halves."""
    kind, part_bits, parts = ("i96", 48, 2) if element_bits == 6 else ("i64", 64, 1)
    row, flat = checks.read(kind, pointer), writer.cast("addrspacecast", pointer, "ptr")
    for part in range(parts):
        bits = writer.resized(writer.part(row, part, f"i{part_bits}"), "i64")
        arguments = (writer.scratch, bits, i32(element_bits), i32(part), flat, writer.place)
        writer.runtime("void", "transpose", *arguments)
    return writer.load(kind, writer.scratch)


def lower_builtin(
    writer: IrWriter,
    checks: WaitChecks,
    name: re.Match[str],
    result: IrValue | None,
    operands: list[IrValue],
) -> IrValue | None:
    """`result` is None if nothing uses it."""
    kind = result.kind if result else "i32"
    if name["make"]:
        return make_descriptor(writer, *operands)
    if name["element_bits"]:
        row = transposing_read(writer, checks, operands[0], int(name["element_bits"]))
        return writer.resized(row, kind)
    if name["scalar"]:
        return _buffer(writer, operands[0], [operands[1], i32(0), i32(0)]).load(kind)
    if not name["access"] or LOAD_TO_LDS.match(name.string):
        _load_to_lds(writer, checks, *operands)
        return None
    data_count = {"load": 0, "atomic.cmpswap": 2}.get(name["access"], 1)
    data, (descriptor, *place) = operands[:data_count], operands[data_count:]
    access = _buffer(writer, descriptor, place)
    if name["access"] == "load":
        return access.load(kind)
    if name["access"] == "store":
        access.store(data[0])
        return None
    return access.update(name["access"].removeprefix("atomic."), data, returns=bool(result))


def _buffer(writer: IrWriter, descriptor: IrValue, place: list[IrValue]) -> BufferAccess:
    *index, offset, scalar_offset, policy = place
    descriptor, is_volatile = (
        writer.resized(descriptor, DESCRIPTOR),
        int(policy.name) & _SEES_OTHERS,
    )
    first = index[0] if index else None
    return BufferAccess(writer, descriptor, first, offset, scalar_offset, bool(is_volatile))


def _load_to_lds(
    writer: IrWriter,
    checks: WaitChecks,
    source: IrValue,
    lds: IrValue,
    size: IrValue,
    *place: IrValue,
) -> None:
    """The constant offset moves both the source and the destination."""
    *place_in_buffer, offset, _ = place
    kind = f"i{8 * int(size.name)}"
    if place_in_buffer:
        place_in_buffer[-2] = writer.binary("add", place_in_buffer[-2], offset)
        data = _buffer(writer, source, [*place_in_buffer, i32(0)]).load(kind)
    else:
        pointer = writer.cast("addrspacecast", source, GLOBAL_POINTER)
        data = writer.load(kind, writer.advanced(pointer, offset))
    # HipKittens sets M0 in assembly and passes null, as the compiler sets M0 to that only once.
    sets_m0 = lds.name in NULL_POINTERS and any(" m0" in line for line in writer.function.lines)
    if sets_m0:
        base = writer.load("i32", writer.variable(*M0))
    else:
        base = i32(0) if lds.name == "null" else address_of(writer, lds)
    checks.load_to_lds(data, base, offset)

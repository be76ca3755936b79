"""Accesses through a buffer descriptor. runtime/buffers.cpp has the addressing and range check."""

import re
from dataclasses import dataclass

from .ir_writer import GLOBAL_POINTER, IrValue, IrWriter, NotEmulated, bits_of, i32

DESCRIPTOR = "i128"
_RESOURCE = "ptr addrspace(8)"
_RESOURCE_OPERAND = re.compile(
    r"(?:(?:noundef|nonnull|noalias) )*ptr addrspace\(8\)"
    r"(?: no(?:undef|nnull|alias)| read(?:only|none)| writeonly| captures\([^)]*\))*"
)
# The names of LLVM's intrinsics and of the instructions, each without its type.
_ATOMICS = {
    **{name: name for name in ("add", "sub", "and", "or", "xor", "umin", "umax")},
    **{name: name for name in ("fadd", "fmin", "fmax", "cmpswap")},
    "swap": "xchg",
    "smin": "min",
    "smax": "max",
    "inc": "uinc_wrap",
    "dec": "udec_wrap",
}


def with_descriptors_as_numbers(line: str) -> str:
    """A pointer to a buffer resource has 128 bits, and x86 has no such pointer."""
    if _RESOURCE not in line:
        return line
    if " = phi " in line:
        line = line.replace("[ null,", "[ 0,")
    line = _RESOURCE_OPERAND.sub(DESCRIPTOR, line).replace(f"{DESCRIPTOR} null", f"{DESCRIPTOR} 0")
    return re.sub(r"\b(?:inttoptr|ptrtoint)( \(?i128 \S+ to i128)", r"bitcast\1", line)


def make_descriptor(
    writer: IrWriter, base: IrValue, stride: IrValue, records: IrValue, flags: IrValue
) -> IrValue:
    address = writer.binary("and", writer.cast("ptrtoint", base, "i64"), (1 << 48) - 1)
    low = writer.binary("or", address, writer.binary("shl", writer.resized(stride, "i64"), 48))
    high = writer.resized(writer.joined(writer.resized(records, "i32"), flags), "i64")
    return writer.resized(writer.joined(low, high), DESCRIPTOR)


def atomic(writer: IrWriter, name: str, pointer: IrValue, data: list[IrValue]) -> IrValue:
    """Returns the old value. The data of `cmpswap` are the new value and the expected one."""
    if name not in _ATOMICS:
        raise NotEmulated(f"the atomic operation {name}")
    kind, alignment = data[0].kind, f"align {data[0].bits // 8}"
    if name != "cmpswap":
        operation = f"atomicrmw {_ATOMICS[name]} {pointer}, {data[0]} monotonic, {alignment}"
        return writer.let(kind, operation)
    swap = f"cmpxchg {pointer}, {data[1]}, {data[0]} monotonic monotonic, {alignment}"
    pair = writer.let(f"{{ {kind}, i1 }}", swap)
    return writer.let(kind, f"extractvalue {pair}, 0")


@dataclass(frozen=True)
class BufferAccess:
    writer: IrWriter
    descriptor: IrValue
    index: IrValue | None
    offset: IrValue
    scalar_offset: IrValue
    is_volatile: bool

    def load(self, kind: str) -> IrValue:
        writer, zero = self.writer, IrValue(kind, "zeroinitializer")
        pointer, reach, is_whole = self._locate(kind, is_divisible=True)
        with writer.only_if(is_whole):
            writer.store(writer.load(kind, pointer, self.is_volatile), writer.scratch)
        with writer.only_if(writer.binary("xor", is_whole, 1)):
            writer.store(zero, writer.scratch)
            if zero.bits > 32:
                writer.call(
                    "void", "@llvm.memcpy.p0.p1.i64", writer.scratch, pointer, reach, _PLAIN
                )
        return writer.load(kind, writer.scratch)

    def store(self, value: IrValue) -> None:
        writer = self.writer
        pointer, reach, is_whole = self._locate(value.kind, is_divisible=True)
        with writer.only_if(is_whole):
            writer.store(value, pointer, self.is_volatile)
        if value.bits > 32:
            with writer.only_if(writer.binary("xor", is_whole, 1)):
                writer.store(value, writer.scratch)
                writer.call(
                    "void", "@llvm.memcpy.p1.p0.i64", pointer, writer.scratch, reach, _PLAIN
                )

    def update(self, name: str, data: list[IrValue], returns: bool) -> IrValue | None:
        """The sanitizer takes an atomic whose result is used for a look at a flag."""
        writer, kind = self.writer, data[0].kind
        pointer, _, is_whole = self._locate(kind, is_divisible=False)
        writer.store(IrValue(kind, "zeroinitializer"), writer.scratch)
        with writer.only_if(is_whole):
            old = atomic(writer, name, pointer, data)
            if returns:
                writer.store(old, writer.scratch)
        return writer.load(kind, writer.scratch) if returns else None

    def _locate(self, kind: str, is_divisible: bool) -> tuple[IrValue, IrValue, IrValue]:
        """The address, how many bytes from there are in range, and whether that is all of them."""
        writer, size_bytes = self.writer, bits_of(kind) // 8
        low, high = (writer.part(self.descriptor, half, "i64") for half in (0, 1))
        index = writer.resized(self.index, "i64") if self.index else IrValue("i64", "-1")
        sizes = (i32(size_bytes), i32(min(size_bytes, 4) if is_divisible else size_bytes))
        arguments = (low, high, index, self.offset, self.scalar_offset, *sizes, writer.place)
        answer = writer.runtime("{ i64, i64 }", "buffer.reach", *arguments)
        offset, reach = (writer.let("i64", f"extractvalue {answer}, {n}") for n in (0, 1))
        # The sanitizer judges the access by the tensor that the base points into.
        base = writer.cast("inttoptr", writer.binary("and", low, (1 << 48) - 1), GLOBAL_POINTER)
        return writer.advanced(base, offset), reach, writer.binary("icmp eq", reach, size_bytes)


_PLAIN = IrValue("i1", "false")

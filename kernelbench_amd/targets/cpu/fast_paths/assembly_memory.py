"""The DS, GLOBAL, FLAT, MUBUF and SMEM instructions of inline assembly."""

import re
from collections.abc import Callable

from ..intrinsics import PREFIX
from .assembly_operands import Statement
from .assembly_text import AssemblyLine
from .buffer_accesses import DESCRIPTOR, BufferAccess, atomic
from .early_reads import WaitChecks
from .ir_writer import GLOBAL_POINTER, LDS_POINTER, IrValue, bits_of, i32
from .lds_addresses import pointer_to
from .memory_builtins import transposing_read

_SIZE_BITS = {"byte": 8, "short": 16, "dword": 32}
_VECTOR_ACCESS = re.compile(
    r"(?:buffer|global|flat|s)_(?:load|store)_(?:lds_)?(?P<sign>[us]?)(?P<size>byte|short|dword)"
    r"(?:x(?P<count>\d+))?(?P<d16>_d16(?:_hi)?)?"
)
_LDS_ACCESS = re.compile(
    r"ds_(?:read|write)(?P<two>2(?:st64)?)?_(?P<sign>[biu])(?P<bits>\d+)"
    r"(?:_tr_b(?P<element_bits>\d+)|(?P<d16>_d16(?:_hi)?))?"
)
_VECTOR_ATOMIC = re.compile(r"\w+_atomic_(?:pk_)?([a-z]+)(?:_(x2|b?f\d+))?")
_LDS_ATOMIC = re.compile(r"ds_(?:pk_)?([a-z]+)(?:_rtn)?_(b?f\d+|[biu]\d+)")
_FLOATS = {"f16": "<2 x half>", "bf16": "<2 x bfloat>", "f32": "float", "f64": "double"}
_MODIFIERS = {"offset", "offset0", "offset1", "offen", "idxen", "lds"}
_CACHE_POLICIES = {"sc0", "sc1", "nt", "glc", "slc"}


class MemoryInstruction:
    """Its methods raise ValueError for a form that they do not know."""

    def __init__(self, statement: Statement, checks: WaitChecks, code: AssemblyLine) -> None:
        if code.modifiers.keys() - _MODIFIERS - _CACHE_POLICIES:
            raise ValueError(code.text)
        self._statement, self._checks, self._code = statement, checks, code
        self._writer = statement.writer
        self._operands = code.operands
        self._is_volatile = "sc1" in code.modifiers or "glc" in code.modifiers

    def lower(self) -> None:
        code, counter = self._code, self._code.counter
        ticket = None if counter is None or code.loads_to_lds else self._checks.issue(counter)
        if code.mnemonic.startswith("ds_"):
            result = self._in_lds()
        elif code.mnemonic.startswith("buffer_"):
            result = self._in_buffer()
        else:
            result = self._at_address()
        if result and code.loads_to_lds:
            if self._statement.active:
                raise ValueError(code.text)
            base = self._statement.read("m0", "i32")
            self._checks.load_to_lds(result, base, i32(code.number("offset")))
        elif result and code.returns_data:
            result = result if counter is None else self._checks.pending(result, counter, ticket)
            self._statement.write(self._operands[0], result, is_masked=True)

    def _masked(self, kind: str, access: Callable[[], IrValue | None]) -> IrValue | None:
        """Makes the access in the lanes that the statement has left on."""
        writer = self._writer
        if not self._statement.active:
            return access()
        with writer.only_if(self._statement.active):
            if result := access():
                writer.store(result, writer.scratch)
        return result and writer.load(kind, writer.scratch)

    def _widened(self, value: IrValue | None, form: re.Match[str]) -> IrValue | None:
        """With ECC, which these cards have, a D16 load clears the register's other half."""
        if value is None or value.bits >= 32:
            return value
        opcode = "sext" if form["sign"] in ("s", "i") else "zext"
        value = self._writer.cast(opcode, value, "i16" if form["d16"] else "i32")
        value = self._writer.resized(value, "i32")
        return self._writer.binary("shl", value, 16) if form["d16"] == "_d16_hi" else value

    def _data(self, operand: str, kind: str, form: re.Match[str]) -> IrValue:
        if form["d16"] != "_d16_hi":
            return self._statement.read(operand, kind)
        high = self._writer.part(self._statement.read(operand, "i32"), 1, "i16")
        return self._writer.resized(high, kind)

    def _vector_form(self) -> tuple[re.Match[str], str]:
        if not (form := _VECTOR_ACCESS.fullmatch(self._code.mnemonic)):
            raise ValueError(self._code.text)
        return form, f"i{_SIZE_BITS[form['size']] * int(form['count'] or 1)}"

    def _atomic_data(self, operand: str) -> tuple[str, list[IrValue]]:
        if not (form := _VECTOR_ATOMIC.fullmatch(self._code.mnemonic)):
            raise ValueError(self._code.text)
        if form[2] in _FLOATS:
            return f"f{form[1]}", [self._statement.read(operand, _FLOATS[form[2]])]
        kind, count = "i64" if form[2] else "i32", 2 if form[1] == "cmpswap" else 1
        data = self._statement.read(operand, f"i{count * bits_of(kind)}")
        return form[1], [self._writer.part(data, index, kind) for index in range(count)]

    def _in_buffer(self) -> IrValue | None:
        code, writer, read = self._code, self._writer, self._statement.read
        *_, vector, descriptor, scalar = self._operands
        names = [name for name in ("idxen", "offen") if name in code.modifiers]
        pair = read(vector, f"i{32 * len(names)}") if names else i32(0)
        parts = {name: writer.part(pair, index, "i32") for index, name in enumerate(names)}
        offset = writer.binary("add", parts.get("offen", i32(0)), code.number("offset"))
        place = (parts.get("idxen"), offset, read(scalar, "i32"))
        is_volatile = self._is_volatile and not code.loads_to_lds
        access = BufferAccess(writer, read(descriptor, DESCRIPTOR), *place, is_volatile)
        if "_atomic_" in code.mnemonic:
            name, data = self._atomic_data(self._operands[0])
            return self._masked(data[0].kind, lambda: access.update(name, data, code.returns_data))
        form, kind = self._vector_form()
        if "_load_" in code.mnemonic:
            return self._widened(self._masked(kind, lambda: access.load(kind)), form)
        value = self._data(self._operands[0], kind, form)
        return self._masked(kind, lambda: access.store(value))

    def _at_address(self) -> IrValue | None:
        code, writer = self._code, self._writer
        address, *rest = self._operands[code.returns_data :]
        if code.mnemonic.startswith("s_load"):
            base, offset = address, self._statement.read(rest[0], "i32")
        elif code.mnemonic.startswith("global_") and rest[-1] != "off":
            base, offset = rest[-1], self._statement.read(address, "i32")
        else:
            base, offset = address, i32(0)
        space = "ptr" if code.mnemonic.startswith("flat_") else GLOBAL_POINTER
        offset = writer.binary("add", writer.resized(offset, "i64"), code.number("offset"))
        pointer = writer.advanced(self._pointer(base, space), offset)
        if "_atomic_" in code.mnemonic:
            name, data = self._atomic_data(rest[0])
            return self._update(name, pointer, data)
        form, kind = self._vector_form()
        is_volatile = self._is_volatile and not code.loads_to_lds
        if "_load_" in code.mnemonic:
            loaded = self._masked(kind, lambda: writer.load(kind, pointer, is_volatile))
            return self._widened(loaded, form)
        value = self._data(rest[0], kind, form)
        return self._masked(kind, lambda: writer.store(value, pointer, is_volatile))

    def _update(self, name: str, pointer: IrValue, data: list[IrValue]) -> IrValue | None:
        def update() -> IrValue | None:
            old = atomic(self._writer, name, pointer, data)
            return old if self._code.returns_data else None

        return self._masked(data[0].kind, update)

    def _pointer(self, operand: str, kind: str) -> IrValue:
        """A pointer stays one if it can, so that the sanitizer knows its array."""
        if pointer := self._statement.holds_pointer(operand):
            return self._writer.cast("addrspacecast", pointer, kind)
        return pointer_to(self._writer, self._statement.read(operand, f"i{bits_of(kind)}"), kind)

    def _in_lds(self) -> IrValue | None:
        code, writer, read = self._code, self._writer, self._statement.read
        address, *sources = self._operands[code.returns_data :]
        if code.mnemonic in ("ds_bpermute_b32", "ds_permute_b32"):
            lane = writer.binary("add", read(address, "i32"), code.number("offset"))
            callee = PREFIX + code.mnemonic[:-4].replace("_", ".")
            return writer.call("i32", callee, lane, read(sources[0], "i32"))
        if code.mnemonic == "ds_swizzle_b32":
            pattern = i32(code.number("offset"))
            return writer.call("i32", f"{PREFIX}ds.swizzle", read(address, "i32"), pattern)
        if not (form := _LDS_ACCESS.fullmatch(code.mnemonic)):
            return self._lds_atomic(self._lds_pointer(address, code.number("offset")), sources)
        kind, step = f"i{form['bits']}", int(form["bits"]) * (8 if form["two"] == "2st64" else 1)
        step //= 1 if form["two"] == "2st64" else 8
        both = [step * code.number(f"offset{index}") for index in (0, 1)]
        offsets = both if form["two"] else [code.number("offset")]
        pointers = [self._lds_pointer(address, offset) for offset in offsets]
        if form["element_bits"]:
            return transposing_read(writer, self._checks, pointers[0], int(form["element_bits"]))
        if not code.returns_data:
            data = [self._data(source, kind, form) for source in sources]
            with writer.only_if(self._statement.active):
                # With two equal offsets, the first datum is the one that is written.
                for value, pointer in reversed(list(zip(data, pointers, strict=True))):
                    writer.store(value, pointer)
            return None
        if not form["two"]:
            loaded = self._masked(kind, lambda: self._checks.read(kind, pointers[0]))
            return self._widened(loaded, form)
        return self._masked(
            f"<2 x {kind}>", lambda: writer.joined(*(self._checks.read(kind, p) for p in pointers))
        )

    def _lds_pointer(self, operand: str, offset_bytes: int) -> IrValue:
        if pointer := self._statement.holds_pointer(operand):
            return self._writer.advanced(pointer, i32(offset_bytes))
        address = self._writer.binary("add", self._statement.read(operand, "i32"), offset_bytes)
        return pointer_to(self._writer, address, LDS_POINTER)

    def _lds_atomic(self, pointer: IrValue, sources: list[str]) -> IrValue | None:
        if not (form := _LDS_ATOMIC.fullmatch(self._code.mnemonic)):
            raise ValueError(self._code.text)
        name = {"wrxchg": "swap", "cmpst": "cmpswap"}.get(form[1], form[1])
        if form[2] in _FLOATS:
            name = f"f{name}"
        elif name in ("min", "max"):
            name = ("s" if form[2][0] == "i" else "u") + name
        kind = _FLOATS.get(form[2]) or f"i{form[2][1:]}"
        self._checks.publish()
        # DS_CMPST takes the expected value first, unlike the other atomics.
        return self._update(name, pointer, [self._statement.read(s, kind) for s in sources][::-1])

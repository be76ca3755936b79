"""Makes a pointer to LDS turn into the card's 32-bit address, and back: see lds_addresses.cpp."""

import re

from ..ir import Function, split_operands
from .ir_writer import LDS_POINTER, IrValue, IrWriter

NULL_POINTERS = ("null", f"addrspacecast (ptr null to {LDS_POINTER})")
MADE_FROM_NUMBER = re.compile(
    r"inttoptr .* to ptr addrspace\(3\)|(?:getelementptr|load|store) .*addrspace\(3\) null"
    r"|(?:load|store) ptr addrspace\(3\)"
)
_CAST = re.compile(
    r"\s*(%\S+) = (ptrtoint|inttoptr) (.*) to (i\d+|ptr(?: addrspace\(3\))?)(?:, !.*)?"
)
# In memory, a pointer to LDS takes the 4 bytes that the compiler has allowed for it.
_KEPT_IN_MEMORY = re.compile(r"\s*(?:(%\S+) = load|store) (?=ptr addrspace\(3\))(.*)")
_AS_ELEMENT = re.compile(
    r"(\[\d+ x |getelementptr (?:inbounds |nuw |nusw )*)ptr addrspace\(3\)(?=[\],])"
)
_CONSTANT_EXPRESSION = re.compile(
    r"\b(ptrtoint|inttoptr|addrspacecast|getelementptr|bitcast|trunc|add|sub|xor)"
    r"(?: inbounds| nuw| nsw| nusw)* \("
)


def address_of(writer: IrWriter, pointer: IrValue) -> IrValue:
    """As a number of the size that it has on the card."""
    if pointer.kind not in ("ptr", LDS_POINTER):
        return writer.cast("ptrtoint", pointer, "i64")
    address = writer.runtime("i64", "card.address", writer.cast("addrspacecast", pointer, "ptr"))
    return writer.resized(address, f"i{pointer.bits}")


def pointer_to(writer: IrWriter, address: IrValue, kind: str) -> IrValue:
    if kind == LDS_POINTER:
        return writer.runtime(kind, "lds.pointer", writer.resized(address, "i32"))
    if kind == "ptr":
        return writer.runtime(kind, "flat.pointer", writer.resized(address, "i64"))
    return writer.cast("inttoptr", writer.resized(address, "i64"), kind)


def translate_casts(writer: IrWriter) -> None:
    def replace(line: str) -> bool:
        if access := _KEPT_IN_MEMORY.fullmatch(line):
            stored, place = split_operands(access[2])[:2]
            if access[1]:
                address = writer.load("i32", IrValue.parse(place))
                writer.define(access[1], pointer_to(writer, address, LDS_POINTER))
            else:
                writer.store(address_of(writer, IrValue.parse(stored)), IrValue.parse(place))
            return True
        if " getelementptr " in line and _AS_ELEMENT.search(line):
            writer.keep(_AS_ELEMENT.sub(r"\1i32", line))
            return True
        if not (cast := _CAST.fullmatch(line)) or cast[3].startswith("<"):
            return False
        value, kind = IrValue.parse(cast[3]), cast[4]
        if cast[2] == "ptrtoint":
            writer.define(cast[1], writer.resized(address_of(writer, value), kind))
        else:
            writer.define(cast[1], pointer_to(writer, value, kind))
        return True

    _expand_constants(writer.function)
    writer.rewrite(replace)


def _expand_constants(function: Function) -> None:
    """A cast inside a constant becomes an instruction at the function's start."""
    names: dict[str, str] = {}

    def expanded(text: str) -> str:
        if not (start := _CONSTANT_EXPRESSION.search(text)):
            return text
        operands = split_operands(text[start.end() :])
        end = start.end() + len(", ".join(operands)) + 1
        constant = text[start.start() : end]
        if re.search("ptrtoint|inttoptr", constant):
            operands = list(map(expanded, operands))
            if start[1] in ("add", "sub", "xor"):
                operands[1] = IrValue.parse(operands[1]).name
            instruction = f"{start[1]} {', '.join(operands)}"
            constant = names.setdefault(instruction, f"%fp.constant.{len(names)}")
        return text[: start.start()] + constant + expanded(text[end:])

    zero = f"{LDS_POINTER} inttoptr (i32 0 to {LDS_POINTER})"
    for block in function.blocks:
        for index, line in enumerate(block.lines):
            if MADE_FROM_NUMBER.search(line):
                line = line.replace(f"{LDS_POINTER} null", zero)
            block.lines[index] = expanded(line) if re.search("ptrtoint|inttoptr", line) else line
    entry = function.blocks[0].lines
    first = next(index for index, line in enumerate(entry) if " = alloca " not in line)
    entry[first:first] = (f"  {name} = {instruction}" for instruction, name in names.items())

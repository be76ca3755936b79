"""An MFMA in inline assembly becomes the intrinsic of the same shape."""

import re

from .. import matrix_cores
from ..intrinsics import PREFIX
from .alu_formulas import TYPES
from .assembly_operands import Statement
from .assembly_text import AssemblyLine
from .ir_writer import bits_of, i32

_MFMA = re.compile(r"v_mfma_(?:scale_)?(f32|f64|i32)_(\d+x\d+x\d+)(?:_\d+b)?_?(\w+?)(?:_1k)?")
_MODIFIERS = {"cbsz", "abid", "blgp", "op_sel", "op_sel_hi"}


def lower_mfma(statement: Statement, code: AssemblyLine) -> None:
    """Raises ValueError for a form that it does not know."""
    if not (form := _MFMA.fullmatch(code.mnemonic)) or code.modifiers.keys() - _MODIFIERS:
        raise ValueError(code.text)
    (accumulator, shape, inputs), writer = form.groups(), statement.writer
    destination, a, b, c, *scales = code.operands
    words = [statement.bits(operand) // 32 for operand in (a, b)]
    stem, inputs = f"mfma.{accumulator}.{shape}", inputs.replace("_", ".")
    scaled = f"mfma.scale.f32.{shape}.{inputs}.v{words[0]}i32.v{words[1]}i32"
    names = (f"{stem}.{inputs}", f"{stem}{inputs}.1k", f"{stem}{inputs}", scaled)
    name = next((name for name in names if PREFIX + name in matrix_cores.INSTRUCTIONS), None)
    if name is None or statement.active:
        raise ValueError(code.text)
    element = TYPES[accumulator]
    count = statement.bits(destination) // bits_of(element)
    kind = f"<{count} x {element}>" if count > 1 else element
    if c.startswith("$"):
        sums = statement.read(c, kind)
    else:
        sums = writer.joined(*[statement.read(c, element)] * count)
    factors = [statement.read(o, f"<{n} x i32>") for o, n in zip((a, b), words, strict=True)]
    rest = [i32(code.number(modifier)) for modifier in ("cbsz", "abid", "blgp")]
    if name == scaled:
        del rest[1]
        for index in (0, 1):
            byte = code.numbers("op_sel")[index] + 2 * code.numbers("op_sel_hi")[index]
            # Only the instruction with no scales may have two constant zeros.
            scale = statement.read(scales[index], "i32") if scales else i32(0)
            rest += [i32(byte), writer.binary("or", scale, 0) if scales else scale]
    sums = writer.resized(sums, kind)
    statement.write(destination, writer.call(kind, PREFIX + name, *factors, sums, *rest))

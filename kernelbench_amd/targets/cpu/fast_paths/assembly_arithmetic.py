"""The instructions of inline assembly that work on registers alone."""

import re

from .. import matrix_cores
from ..intrinsics import PREFIX
from .alu_formulas import TYPES, formula_of
from .assembly_operands import Statement
from .assembly_text import AssemblyLine
from .ir_writer import Value, bits_of, i32

_SOURCE = re.compile(r"(-|neg\()?(\||abs\()?(\$\d+)[|)]*")
_COMPARISON = re.compile(r"(v_cmpx?|s_cmp)_([a-z]+)_([fiu]\d+)")
_FLOAT_RELATIONS = {
    **{name: f"o{name}" for name in ("lt", "le", "gt", "ge", "eq")},
    "lg": "one",
    "o": "ord",
    "u": "uno",
    "neq": "une",
    "nlg": "ueq",
    "nlt": "uge",
    "nle": "ugt",
    "ngt": "ule",
    "nge": "ult",
}
# The first DPP control word of each kind, to which its number is added.
_DPP_CONTROLS = {
    "row_shl": 0x100,
    "row_shr": 0x110,
    "row_ror": 0x120,
    "row_newbcast": 0x150,
    "wave_shl": 0x12F,
    "wave_rol": 0x133,
    "wave_shr": 0x137,
    "wave_ror": 0x13B,
    "row_mirror": 0x140,
    "row_half_mirror": 0x141,
    "row_bcast": 0x142,
    "quad_perm": 0,
}
_DPP_MODIFIERS = {*_DPP_CONTROLS, "row_mask", "bank_mask", "bound_ctrl"}
_CARRIES = re.compile(r"v_(add|sub)(c|b)?_co_u32|s_(add|sub)(c|b)?_u32")
_MFMA = re.compile(r"v_mfma_(?:scale_)?(f32|f64|i32)_(\d+x\d+x\d+)(?:_\d+b)?_?(\w+?)(?:_1k)?")


class AluInstruction:
    """Its methods raise ValueError or KeyError for a form that they do not know."""

    def __init__(self, statement: Statement, code: AssemblyLine) -> None:
        self._statement, self._code, self._writer = statement, code, statement.writer
        self._unused_modifiers = set(code.modifiers)
        self._is_enabled: Value | None = None

    def lower(self) -> None:
        mnemonic = self._code.mnemonic
        if form := _MFMA.fullmatch(mnemonic):
            self._mfma(*form.groups())
        elif form := _COMPARISON.fullmatch(mnemonic):
            self._compare(*form.groups())
        elif form := _CARRIES.fullmatch(mnemonic):
            self._with_carry(form[1] or form[3], takes_carry=bool(form[2] or form[4]))
        elif mnemonic.startswith(("v_cndmask_", "s_cselect_")):
            self._choose()
        elif "lane" in mnemonic or mnemonic == "v_swap_b32":
            self._between_lanes()
        elif mnemonic.startswith("v_pk_"):
            self._packed()
        else:
            self._by_formula()
        if self._unused_modifiers:
            raise ValueError(self._code.text)

    def _takes(self, *modifiers: str) -> bool:
        self._unused_modifiers -= set(modifiers)
        return not self._code.modifiers.keys().isdisjoint(modifiers)

    def _source(self, operand: str, kind: str, is_first: bool = False) -> Value:
        writer, form = self._writer, _SOURCE.fullmatch(operand)
        value = self._statement.read(form[3] if form else operand, kind)
        if is_first and self._takes(*_DPP_MODIFIERS):
            value = writer.resized(self._from_neighbour(writer.resized(value, "i32")), kind)
        if form and form[2]:
            bits = writer.resized(value, f"i{value.bits}")
            value = writer.resized(writer.binary("and", bits, (1 << value.bits - 1) - 1), kind)
        return self._negated(value) if form and form[1] else value

    def _negated(self, value: Value) -> Value:
        bits = self._writer.resized(value, f"i{value.bits}")
        flipped = self._writer.binary("xor", bits, 1 << value.bits - 1)
        return self._writer.resized(flipped, value.kind)

    def _write(self, value: Value) -> None:
        statement, destination = self._statement, self._code.operands[0]
        if self._is_enabled:
            old = statement.read(destination, value.kind)
            value = self._writer.select(self._is_enabled, value, old)
        statement.write(destination, value, is_masked=self._code.mnemonic.startswith("v_"))

    def _from_neighbour(self, value: Value) -> Value:
        """DPP. A lane that is masked, or has no source and no `bound_ctrl`, writes nothing."""
        code, writer = self._code, self._writer
        (name,) = code.modifiers.keys() & _DPP_CONTROLS
        if name == "quad_perm":
            number = sum(lane << 2 * index for index, lane in enumerate(code.numbers(name)))
        else:
            number = code.number(name) if code.modifiers[name] else 0
        control = _DPP_CONTROLS[name] + (number // 16 if name == "row_bcast" else number)
        masks = (i32(control), i32(code.number("row_mask", 15)), i32(code.number("bank_mask", 15)))
        is_bound = Value("i1", str("bound_ctrl" in code.modifiers).lower())
        callee = f"{PREFIX}update.dpp.i32"
        # Only a lane that writes nothing is left with the old value.
        kept = writer.call("i32", callee, i32(1), i32(0), *masks, is_bound)
        self._is_enabled = writer.binary("icmp eq", kept, 0)
        return writer.call("i32", callee, i32(0), value, *masks, is_bound)

    def _by_formula(self) -> None:
        code, writer, formula = self._code, self._writer, formula_of(self._code.mnemonic)
        sources = {
            name: self._source(operand, formula.source_type(index), is_first=index == 0)
            for index, (name, operand) in enumerate(zip("abc", code.operands[1:], strict=False))
        }
        if formula.accumulates:
            sources["d"] = self._statement.read(code.operands[0], formula.result_type)
        if re.search(r"_(?:in|out)\b", formula.text):
            sources |= self._selected_parts()
        value = formula.evaluate(writer, sources)
        if value.kind in ("half", "float", "double") and self._takes("mul", "div"):
            scale = code.number("mul", 1) / code.number("div", 1)
            value = writer.binary("fmul", value, Value(value.kind, str(scale)))
        if re.match(r"s_(?:and|or|xor|not|lsh|ashr)", code.mnemonic):
            self._statement.write("scc", writer.binary("icmp ne", value, 0))
        self._write(self._clamped(value))

    def _selected_parts(self) -> dict[str, Value]:
        self._takes("op_sel")
        bits = self._code.numbers("op_sel")
        # The bit for the destination follows those of the sources.
        is_high = bits[len(self._code.operands) - 1]
        return {
            "byte_in": i32(bits[0] + 2 * bits[1]),
            "byte_out": i32(bits[2] + 2 * bits[3]),
            "half_in": Value("i1", "true" if bits[0] else "false"),
            "half_out": Value("i1", "true" if is_high else "false"),
        }

    def _clamped(self, value: Value) -> Value:
        if value.kind not in ("half", "float", "double") or not self._takes("clamp"):
            return value
        for relation, limit in (("ogt", "0.0"), ("olt", "1.0")):
            bound = Value(value.kind, limit)
            is_inside = self._writer.binary(f"fcmp {relation}", value, bound)
            value = self._writer.select(is_inside, value, bound)
        return value

    def _packed(self) -> None:
        """`op_sel` picks each source's half for the low result, and `op_sel_hi` for the high."""
        code, writer = self._code, self._writer
        formula = formula_of(code.mnemonic.replace("_pk", ""))
        kind, halves = formula.result_type, []
        self._takes("op_sel", "op_sel_hi", "neg_lo", "neg_hi")
        wholes = [
            self._statement.read(operand, f"i{bits_of(kind) * (2 if operand[0] == '$' else 1)}")
            for operand in code.operands[1:]
        ]
        if formula.text == "a":
            picks = zip(wholes, code.numbers("op_sel"), strict=False)
            return self._write(writer.joined(*(writer.part(w, pick, kind) for w, pick in picks)))
        for half, (selects, negates) in enumerate((("op_sel", "neg_lo"), ("op_sel_hi", "neg_hi"))):
            sources = {}
            for index, whole in enumerate(wholes):
                part = writer.part(whole, code.numbers(selects, half)[index], kind)
                sources["abc"[index]] = (
                    self._negated(part) if code.numbers(negates)[index] else part
                )
            if formula.accumulates:
                old = self._statement.read(code.operands[0], f"<2 x {kind}>")
                sources["d"] = writer.part(old, half, kind)
            halves.append(self._clamped(formula.evaluate(writer, sources)))
        return self._write(writer.joined(*halves))

    def _compare(self, family: str, relation: str, suffix: str) -> None:
        statement, operands = self._statement, self._code.operands
        if suffix[0] == "f":
            opcode = f"fcmp {_FLOAT_RELATIONS[relation]}"
        else:
            sign = "s" if suffix[0] == "i" else "u"
            orders = {name: sign + name for name in ("lt", "le", "gt", "ge")}
            opcode = "icmp " + {"eq": "eq", "ne": "ne", "lg": "ne", **orders}[relation]
        holds = self._writer.binary(
            opcode, *(self._source(o, TYPES[suffix]) for o in operands[-2:])
        )
        if family == "s_cmp":
            return statement.write("scc", holds)
        mask = statement.ballot(holds)
        statement.write(operands[0] if len(operands) == 3 else "vcc", mask)
        return statement.write("exec", mask) if family == "v_cmpx" else None

    def _choose(self) -> None:
        statement, (_, a, b, *mask) = self._statement, self._code.operands
        kind = TYPES[self._code.mnemonic[-3:]]
        sources = [self._source(a, kind, is_first=True), self._source(b, kind)]
        if self._code.mnemonic.startswith("s_"):
            return self._write(self._writer.select(statement.read("scc", "i1"), *sources))
        takes_second = statement.own_bit(statement.read(mask[0] if mask else "vcc", "i64"))
        return self._write(self._writer.select(takes_second, *reversed(sources)))

    def _with_carry(self, opcode: str, takes_carry: bool) -> None:
        statement, writer, operands = self._statement, self._writer, self._code.operands
        is_scalar = self._code.mnemonic.startswith("s_")
        sources = operands[1:3] if is_scalar else operands[2:4]
        wide = (writer.resized(statement.read(source, "i32"), "i64") for source in sources)
        total = writer.binary(opcode, *wide)
        if takes_carry:
            carry = (
                statement.read("scc", "i1")
                if is_scalar
                else statement.own_bit(statement.read(operands[4], "i64"))
            )
            total = writer.binary(opcode, total, writer.resized(carry, "i64"))
        self._write(writer.resized(total, "i32"))
        carry = writer.part(total, 32, "i1")
        statement.write(*(("scc", carry) if is_scalar else (operands[1], statement.ballot(carry))))

    def _between_lanes(self) -> None:
        statement, writer, operands = self._statement, self._writer, self._code.operands
        name = self._code.mnemonic[2:].removesuffix("_b32").replace("_", ".")
        old, *sources = (statement.read(operand, "i32") for operand in operands)
        if name in ("readfirstlane", "readlane", "writelane"):
            arguments = [*sources, old] if name == "writelane" else sources
            return statement.write(
                operands[0], writer.call("i32", f"{PREFIX}{name}.i32", *arguments)
            )
        swapped = [sources[0], old]
        if name != "swap":
            flags = [Value("i1", "false")] * 2
            pair = writer.call("{ i32, i32 }", PREFIX + name, old, *sources, *flags)
            swapped = [writer.let("i32", f"extractvalue {pair}, {index}") for index in (0, 1)]
        for operand, value in zip(operands, swapped, strict=True):
            statement.write(operand, value, is_masked=True)
        return None

    def _mfma(self, accumulator: str, shape: str, inputs: str) -> None:
        code, statement = self._code, self._statement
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
            sums = self._writer.joined(*[statement.read(c, element)] * count)
        factors = [statement.read(o, f"<{n} x i32>") for o, n in zip((a, b), words, strict=True)]
        self._takes("cbsz", "abid", "blgp", "op_sel", "op_sel_hi")
        rest = [i32(code.number(modifier)) for modifier in ("cbsz", "abid", "blgp")]
        if name == scaled:
            del rest[1]
            for index in (0, 1):
                byte = code.numbers("op_sel")[index] + 2 * code.numbers("op_sel_hi")[index]
                # Only the instruction with no scales may have two constant zeros.
                scale = statement.read(scales[index], "i32") if scales else i32(0)
                rest += [i32(byte), self._writer.binary("or", scale, 0) if scales else scale]
        sums = self._writer.resized(sums, kind)
        statement.write(destination, self._writer.call(kind, PREFIX + name, *factors, sums, *rest))

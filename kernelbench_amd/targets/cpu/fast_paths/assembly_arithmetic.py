"""The instructions of inline assembly that work on registers alone."""

import re

from ..intrinsics import PREFIX
from .alu_formulas import TYPES, formula_of
from .assembly_operands import Statement
from .assembly_text import AssemblyLine
from .ir_writer import IrValue, bits_of, i32

_SOURCE = re.compile(r"(-|neg\()?(\||abs\()?(?:sext\()?(\$\d+)[|)]*")
# SDWA names a part of a register as in BYTE_2.
_PART_TYPES = {"BYTE": "i8", "WORD": "i16"}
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


class AluInstruction:
    """Its methods raise ValueError or KeyError for a form that they do not know."""

    def __init__(self, statement: Statement, code: AssemblyLine) -> None:
        self._statement, self._code, self._writer = statement, code, statement.writer
        self._unused_modifiers = set(code.modifiers)
        self._is_enabled: IrValue | None = None

    def lower(self) -> None:
        mnemonic = self._code.mnemonic
        if form := _COMPARISON.fullmatch(mnemonic):
            self._compare(*form.groups())
        elif form := _CARRIES.fullmatch(mnemonic):
            self._with_carry(form[1] or form[3], takes_carry=bool(form[2] or form[4]))
        elif mnemonic.startswith(("v_cndmask_", "s_cselect_")):
            self._choose()
        elif "lane" in mnemonic or mnemonic == "v_swap_b32":
            self._between_lanes()
        elif mnemonic == "s_and_saveexec_b64":
            self._save_exec()
        elif mnemonic.startswith("v_fma_mix"):
            self._mixed_fma()
        elif mnemonic.startswith("v_pk_"):
            self._packed()
        else:
            self._by_formula()
        if self._unused_modifiers:
            raise ValueError(self._code.text)

    def _takes(self, *modifiers: str) -> bool:
        self._unused_modifiers -= set(modifiers)
        return not self._code.modifiers.keys().isdisjoint(modifiers)

    def _part(self, modifier: str) -> tuple[int, str] | None:
        self._takes(modifier)
        size, _, index = self._code.modifiers.get(modifier, "DWORD").partition("_")
        return None if size == "DWORD" else (int(index), _PART_TYPES[size])

    def _source(self, operand: str, kind: str, index: int) -> IrValue:
        writer, form = self._writer, _SOURCE.fullmatch(operand)
        part = self._part(f"src{index}_sel")
        value = self._statement.read(form[3] if form else operand, "i32" if part else kind)
        if part:
            opcode = "sext" if "sext" in operand else "zext"
            value = writer.resized(writer.cast(opcode, writer.part(value, *part), "i32"), kind)
        if index == 0 and self._takes(*_DPP_MODIFIERS):
            value = writer.resized(self._from_neighbour(writer.resized(value, "i32")), kind)
        if form and form[2]:
            bits = writer.resized(value, f"i{value.bits}")
            value = writer.resized(writer.binary("and", bits, (1 << value.bits - 1) - 1), kind)
        return self._negated(value) if form and form[1] else value

    def _negated(self, value: IrValue) -> IrValue:
        bits = self._writer.resized(value, f"i{value.bits}")
        flipped = self._writer.binary("xor", bits, 1 << value.bits - 1)
        return self._writer.resized(flipped, value.kind)

    def _write(self, value: IrValue) -> None:
        statement, destination = self._statement, self._code.operands[0]
        self._takes("dst_unused")
        if part := self._part("dst_sel"):
            value = self._placed(self._writer.resized(value, part[1]), part[0])
        if self._is_enabled:
            old = statement.read(destination, value.kind)
            value = self._writer.select(self._is_enabled, value, old)
        statement.write(destination, value, is_masked=self._code.mnemonic.startswith("v_"))

    def _placed(self, part: IrValue, index: int) -> IrValue:
        writer, shift = self._writer, index * part.bits
        rest = self._code.modifiers.get("dst_unused", "UNUSED_PRESERVE")
        wide = writer.cast("sext" if rest == "UNUSED_SEXT" else "zext", part, "i32")
        value = writer.binary("shl", wide, shift)
        if rest != "UNUSED_PRESERVE":
            return value
        old = self._statement.read(self._code.operands[0], "i32")
        return writer.binary(
            "or", value, writer.binary("and", old, ~(2**part.bits - 1 << shift) % 2**32)
        )

    def _from_neighbour(self, value: IrValue) -> IrValue:
        """DPP. A lane that is masked, or has no source and no `bound_ctrl`, writes nothing."""
        code, writer = self._code, self._writer
        (name,) = code.modifiers.keys() & _DPP_CONTROLS
        if name == "quad_perm":
            number = sum(lane << 2 * index for index, lane in enumerate(code.numbers(name)))
        else:
            number = code.number(name) if code.modifiers[name] else 0
        control = _DPP_CONTROLS[name] + (number // 16 if name == "row_bcast" else number)
        masks = (i32(control), i32(code.number("row_mask", 15)), i32(code.number("bank_mask", 15)))
        is_bound = IrValue("i1", str("bound_ctrl" in code.modifiers).lower())
        callee = f"{PREFIX}update.dpp.i32"
        # Only a lane that writes nothing is left with the old value.
        kept = writer.call("i32", callee, i32(1), i32(0), *masks, is_bound)
        self._is_enabled = writer.binary("icmp eq", kept, 0)
        return writer.call("i32", callee, i32(0), value, *masks, is_bound)

    def _by_formula(self) -> None:
        code, writer, formula = self._code, self._writer, formula_of(self._code.mnemonic)
        sources = {
            name: self._source(operand, formula.source_type(index), index)
            for index, (name, operand) in enumerate(zip("abc", code.operands[1:], strict=False))
        }
        if formula.accumulates:
            sources["d"] = self._statement.read(code.operands[0], formula.result_type)
        if re.search(r"_(?:in|out)\b", formula.text):
            sources |= self._selected_parts()
        value = formula.evaluate(writer, sources)
        if value.kind in ("half", "float", "double") and self._takes("mul", "div"):
            scale = code.number("mul", 1) / code.number("div", 1)
            value = writer.binary("fmul", value, IrValue(value.kind, str(scale)))
        if re.match(r"s_(?:and|or|xor|not|lsh|ashr)", code.mnemonic):
            self._statement.write("scc", writer.binary("icmp ne", value, 0))
        self._write(self._clamped(value))

    def _selected_parts(self) -> dict[str, IrValue]:
        self._takes("op_sel")
        bits = self._code.numbers("op_sel")
        # The bit for the destination follows those of the sources.
        is_high = bits[len(self._code.operands) - 1]
        return {
            "byte_in": i32(bits[0] + 2 * bits[1]),
            "byte_out": i32(bits[2] + 2 * bits[3]),
            "half_in": IrValue("i1", "true" if bits[0] else "false"),
            "half_out": IrValue("i1", "true" if is_high else "false"),
        }

    def _clamped(self, value: IrValue) -> IrValue:
        if value.kind not in ("half", "float", "double") or not self._takes("clamp"):
            return value
        for relation, limit in (("ogt", "0.0"), ("olt", "1.0")):
            bound = IrValue(value.kind, limit)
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

    def _mixed_fma(self) -> None:
        """`op_sel_hi` says which sources are halves, and `op_sel` which half each is."""
        code, writer, sources = self._code, self._writer, []
        self._takes("op_sel", "op_sel_hi")
        for index, operand in enumerate(code.operands[1:]):
            if not code.numbers("op_sel_hi")[index]:
                sources.append(self._source(operand, "float", index))
                continue
            if code.numbers("op_sel")[index]:
                code.modifiers[f"src{index}_sel"] = "WORD_1"
            sources.append(writer.cast("fpext", self._source(operand, "half", index), "float"))
        value = self._clamped(writer.call("float", "@llvm.fma.f32", *sources))
        if code.mnemonic.endswith("f16"):
            half = writer.resized(writer.cast("fptrunc", value, "half"), "i16")
            value = self._placed(half, int("mixhi" in code.mnemonic))
        self._write(value)

    def _save_exec(self) -> None:
        statement, (saved, mask) = self._statement, self._code.operands
        before = statement.read("exec", "i64")
        statement.write("exec", self._writer.binary("and", before, statement.read(mask, "i64")))
        statement.write(saved, before)

    def _compare(self, family: str, relation: str, suffix: str) -> None:
        statement, operands = self._statement, self._code.operands
        if suffix[0] == "f":
            opcode = f"fcmp {_FLOAT_RELATIONS[relation]}"
        else:
            sign = "s" if suffix[0] == "i" else "u"
            orders = {name: sign + name for name in ("lt", "le", "gt", "ge")}
            opcode = "icmp " + {"eq": "eq", "ne": "ne", "lg": "ne", **orders}[relation]
        sides = (self._source(o, TYPES[suffix], n) for n, o in enumerate(operands[-2:]))
        holds = self._writer.binary(opcode, *sides)
        if family == "s_cmp":
            return statement.write("scc", holds)
        mask = statement.ballot(holds)
        statement.write(operands[0] if len(operands) == 3 else "vcc", mask)
        return statement.write("exec", mask) if family == "v_cmpx" else None

    def _choose(self) -> None:
        statement, (_, a, b, *mask) = self._statement, self._code.operands
        kind = TYPES[self._code.mnemonic[-3:]]
        sources = [self._source(a, kind, 0), self._source(b, kind, 1)]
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
            flags = [IrValue("i1", "false")] * 2
            pair = writer.call("{ i32, i32 }", PREFIX + name, old, *sources, *flags)
            swapped = [writer.let("i32", f"extractvalue {pair}, {index}") for index in (0, 1)]
        for operand, value in zip(operands, swapped, strict=True):
            statement.write(operand, value, is_masked=True)
        return None

"""What the ALU instructions compute, after chapter 12 of AMD's CDNA4 ISA guide.

A formula is a nest of LLVM's instructions and intrinsics, written as calls. Its sources are `a`,
`b` and `c`, and `d` is what the destination held. A number has the type of the first operand.
The parts of a register that `op_sel` picks are `byte_in`, `half_in`, `byte_out` and `half_out`.
"""

import ast
import re
from dataclasses import dataclass

from ..intrinsics import PREFIX
from .ir_writer import IrValue, IrWriter

TYPES = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
TYPES |= {f"{letter}{bits}": f"i{bits}" for letter in "biu" for bits in (8, 16, 24, 32, 64)}
_SUFFIXES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
_CASTS = ("zext", "sext", "trunc", "fpext", "fptrunc", "sitofp", "uitofp", "bitcast")

_ON_FLOATS = {
    "add": "fadd(a, b)",
    "sub": "fsub(a, b)",
    "subrev": "fsub(b, a)",
    "mul": "fmul(a, b)",
    **dict.fromkeys(("fma", "fmaak", "fmamk"), "llvm.fma(a, b, c)"),
    "fmac": "llvm.fma(a, b, d)",
    "med3": "amdgcn.fmed3.{T}(a, b, c)",
    **{name: f"llvm.{name}num(a, b)" for name in ("min", "max")},
    **{f"{name}3": f"llvm.{name}num(llvm.{name}num(a, b), c)" for name in ("min", "max")},
    **{f"{name}3": f"llvm.{name}(llvm.{name}(a, b), c)" for name in ("minimum", "maximum")},
    **{
        name: f"amdgcn.{name}.{{T}}(a)"
        for name in ["log", "rcp", "rsq", "sqrt", "sin", "cos", "fract"]
    },
    **{name: f"llvm.{name}(a)" for name in ("floor", "ceil", "trunc")},
    "exp": "amdgcn.exp2.{T}(a)",
    "rndne": "llvm.roundeven(a)",
}
# {S} is s or u, as the type is signed or not. A shift takes only the low bits of its amount.
_ON_INTEGERS = {
    **{name: f"{name}(a, b)" for name in ("add", "sub", "xor", "mul")},
    "and": "and_(a, b)",
    "or": "or_(a, b)",
    "not": "xor(a, -1)",
    "mul_lo": "mul(a, b)",
    "subrev": "sub(b, a)",
    "mad": "add(mul(a, b), c)",
    "andn2": "and_(a, xor(b, -1))",
    **dict.fromkeys(("mov", "accvgpr_read", "accvgpr_write", "accvgpr_mov"), "a"),
    **{name: f"llvm.{{S}}{name}(a, b)" for name in ("min", "max")},
    **{f"{n}3": f"llvm.{{S}}{n}(llvm.{{S}}{n}(a, b), c)" for n in ("min", "max")},
    "med3": "llvm.{S}max(llvm.{S}min(a, b), llvm.{S}min(llvm.{S}max(a, b), c))",
    "lshl": "shl(a, and_(b, {TOP}))",
    "lshlrev": "shl(b, and_(a, {TOP}))",
    **{name: f"{name}(a, and_(b, {{TOP}}))" for name in ("lshr", "ashr")},
    **{f"{name}rev": f"{name}(b, and_(a, {{TOP}}))" for name in ("lshr", "ashr")},
    "lshl_add": "add(shl(a, and_(b, 31)), c)",
    "add_lshl": "shl(add(a, b), and_(c, 31))",
    "lshl_or": "or_(shl(a, and_(b, 31)), c)",
    "and_or": "or_(and_(a, b), c)",
    "add3": "add(add(a, b), c)",
    "or3": "or_(or_(a, b), c)",
    "xad": "add(xor(a, b), c)",
    "bfi": "or_(and_(a, b), and_(xor(a, -1), c))",
    "bfrev": "llvm.bitreverse(a)",
    "alignbit": "llvm.fshr(a, b, c)",
    "alignbyte": "amdgcn.alignbyte(a, b, c)",
    "perm": "amdgcn.perm(a, b, c)",
    "mul_hi": "trunc(lshr(mul({X}ext(a, i64), {X}ext(b, i64)), 32), i32)",
}
# The types of the destination and the sources, and the formula.
_OTHERS = {
    "v_bfe_u32": ("u32 u32", "amdgcn.ubfe.i32(a, b, c)"),
    "v_bfe_i32": ("i32 i32", "amdgcn.sbfe.i32(a, b, c)"),
    "s_movk_i32": ("i32 i16", "sext(a, i32)"),
    "v_mul_u32_u24": ("u32 u24", "mul(zext(a, i32), zext(b, i32))"),
    "v_mul_i32_i24": ("i32 i24", "mul(sext(a, i32), sext(b, i32))"),
    "v_mad_u32_u24": ("u32 u24 u24 u32", "add(mul(zext(a, i32), zext(b, i32)), c)"),
    "v_mad_i32_i24": ("i32 i24 i24 i32", "add(mul(sext(a, i32), sext(b, i32)), c)"),
    "v_bcnt_u32_b32": ("u32 u32", "add(llvm.ctpop(a), b)"),
    "v_mbcnt_lo_u32_b32": ("u32 u32", "amdgcn.mbcnt.lo(a, b)"),
    "v_mbcnt_hi_u32_b32": ("u32 u32", "amdgcn.mbcnt.hi(a, b)"),
    "v_ldexp_f32": ("f32 f32 i32", "full.ldexp.f32.i32(a, b)"),
    "v_cvt_f32_f16": ("f32 f16", "fpext(a, f32)"),
    "v_cvt_f32_bf16": ("f32 bf16", "fpext(a, f32)"),
    "v_cvt_f64_f32": ("f64 f32", "fpext(a, f64)"),
    "v_cvt_f16_f32": ("f16 f32", "fptrunc(a, f16)"),
    "v_cvt_f32_f64": ("f32 f64", "fptrunc(a, f32)"),
    "v_cvt_f32_i32": ("f32 i32", "sitofp(a, f32)"),
    "v_cvt_f32_u32": ("f32 u32", "uitofp(a, f32)"),
    "v_cvt_i32_f32": ("i32 f32", "full.fptosi.sat.i32.f32(a)"),
    "v_cvt_u32_f32": ("u32 f32", "full.fptoui.sat.i32.f32(a)"),
    **{
        f"v_cvt_f32_ubyte{n}": ("f32 u32", f"uitofp(and_(lshr(a, {8 * n}), 255), f32)")
        for n in range(4)
    },
    "v_cvt_off_f32_i4": ("f32 i32", "fmul(sitofp(ashr(shl(a, 28), 28), f32), 0.0625)"),
    "v_cvt_pk_bf16_f32": ("b32 f32", "pair(fptrunc(a, bf16), fptrunc(b, bf16))"),
    "v_cvt_pk_f16_f32": ("b32 f32", "pair(fptrunc(a, f16), fptrunc(b, f16))"),
    "v_cvt_pkrtz_f16_f32": ("2f16 f32", "amdgcn.cvt.pkrtz(a, b)"),
    "v_pack_b32_f16": ("b32 f16", "pair(a, b)"),
    "v_dot2_f32_f16": ("f32 2f16 2f16 f32", "amdgcn.fdot2(a, b, c, False)"),
    "v_dot2c_f32_f16": ("f32 2f16", "amdgcn.fdot2(a, b, d, False)"),
    "v_dot2_f32_bf16": ("f32 2bf16 2bf16 f32", "amdgcn.fdot2.f32.bf16(a, b, c, False)"),
    "v_dot2c_f32_bf16": ("f32 2bf16", "amdgcn.fdot2c.f32.bf16(a, b, d, False)"),
    "v_dot4_i32_i8": ("i32 i32", "amdgcn.sdot4(a, b, c, False)"),
    "v_dot4c_i32_i8": ("i32 i32", "amdgcn.sdot4(a, b, d, False)"),
    "v_dot4_u32_u8": ("u32 u32", "amdgcn.udot4(a, b, c, False)"),
    "v_dot8_i32_i4": ("i32 i32", "amdgcn.sdot8(a, b, c, False)"),
}
# Conversions of narrow formats, each with the operands of its intrinsic. X is fp8 or bf8.
_NARROW = {
    "f32_X": ("f32 b32", "a, byte_in"),
    "pk_f32_X": ("2f32 b32", "a, half_in"),
    "pk_X_f32": ("b32 f32", "a, b, d, half_out"),
    "scalef32_pk_X_f32": ("2i16 f32", "d, a, b, c, half_out"),
    "scalef32_pk_fp4_f32": ("b32 f32", "d, a, b, c, byte_out"),
}
for _wide in ("f32", "f16", "bf16"):
    _NARROW[f"scalef32_pk_{_wide}_X"] = (f"2{_wide} b32 f32", "a, b, half_in")
    _NARROW[f"scalef32_pk_{_wide}_fp4"] = (f"2{_wide} b32 f32", "a, b, byte_in")
    _NARROW.setdefault(f"scalef32_pk_X_{_wide}", (f"2i16 2{_wide} f32", "d, a, b, half_out"))
    _NARROW.setdefault(f"scalef32_pk_fp4_{_wide}", (f"b32 2{_wide} f32", "d, a, b, byte_out"))
_OTHERS |= {
    f"v_cvt_{name}": (types, f"amdgcn.cvt.{name.replace('_', '.')}({operands})")
    for pattern, (types, operands) in _NARROW.items()
    for name in (pattern.replace("X", "fp8"), pattern.replace("X", "bf8"))
}


@dataclass(frozen=True)
class AluFormula:
    result_type: str
    source_types: list[str]
    """The last stands for any further source."""
    text: str

    def source_type(self, index: int) -> str:
        return self.source_types[min(index, len(self.source_types) - 1)]

    @property
    def accumulates(self) -> bool:
        return bool(re.search(r"\bd\b", self.text))

    def evaluate(self, writer: IrWriter, sources: dict[str, IrValue]) -> IrValue:
        def value(node: ast.expr, number_type: str) -> IrValue:
            if not isinstance(node, ast.Call):
                name = ast.unparse(node)
                if name == "False":
                    return IrValue("i1", "false")
                return sources[name] if isinstance(node, ast.Name) else IrValue(number_type, name)
            name, first = ast.unparse(node.func).rstrip("_"), value(node.args[0], "")
            if name in _CASTS:
                return writer.cast(name, first, TYPES[ast.unparse(node.args[1])])
            operands = [first, *(value(argument, first.kind) for argument in node.args[1:])]
            family, _, rest = name.partition(".")
            if family == "llvm":
                suffix = _SUFFIXES.get(first.kind, first.kind)
                return writer.call(first.kind, f"@{name}.{suffix}", *operands)
            if rest:
                prefix = PREFIX if family == "amdgcn" else "@llvm."
                return writer.call(self.result_type, prefix + rest, *operands)
            return writer.joined(*operands) if name == "pair" else writer.binary(name, *operands)

        return value(ast.parse(self.text, mode="eval").body, "")


def formula_of(mnemonic: str) -> AluFormula:
    """Raises KeyError for an instruction that has none."""
    if mnemonic in _OTHERS:
        names, text = _OTHERS[mnemonic]
        result, *sources = (
            f"<2 x {TYPES[name[1:]]}>" if name[0] == "2" else TYPES[name] for name in names.split()
        )
        return AluFormula(result, sources, text)
    name, _, suffix = mnemonic[2:].rpartition("_")
    kind, is_signed = TYPES[suffix], suffix[0] == "i"
    text = (_ON_INTEGERS if kind[0] == "i" else _ON_FLOATS)[name].format(
        T=suffix,
        S="s" if is_signed else "u",
        X="s" if is_signed else "z",
        TOP=int(suffix.lstrip("bfiu")) - 1,
    )
    return AluFormula(kind, [kind], text)

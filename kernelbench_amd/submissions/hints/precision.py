"""Speed that is bought with precision. Without the task, only a round trip is telling."""

import ast
import re
from collections.abc import Iterator

from .hint import Hint, hint
from .program import arguments_of, assignment, last_name, literal
from .reading import Reading, place_of

_HALVES = frozenset({"torch.float16", "torch.half", "torch.bfloat16"})
_FLOATS = frozenset({"torch.float32", "torch.float"})
_AUTOCASTS = ("torch.autocast", "torch.amp.autocast", "torch.cuda.amp.autocast")
_TF32_VARIABLES = frozenset({"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "HIPBLASLT_ALLOW_TF32"})
_CPP_TF32 = re.compile(r"\w{0,30}(?:FAST_TF32|XF32_XDL_MATH|xf32_xdl_math_op|TF32_TENSOR_OP_MATH)")
_CPP_TO_HALF = re.compile(r"__float2?2(?:half|bfloat16)\w{0,6}|__floats2half2_rn")
# With any of these, the tensors themselves may be 16 bits wide.
_CPP_HALF_TENSORS = re.compile(r"k?(?:Half|Float16|BFloat16|Float8\w*)|AT_DISPATCH\w+")


def tf32(reading: Reading) -> Iterator[Hint]:
    """Turning it off, and putting back a saved value, are both fine."""
    program = reading.program
    for node in reading.reach.live:
        settings: list[tuple[str, ast.expr]] = []
        if bound := assignment(node):
            settings = [
                (literal(t.slice) if isinstance(t, ast.Subscript) else last_name(t), bound[1])
                for t in bound[0]
                if not isinstance(t, ast.Name)
            ]
        elif isinstance(node, ast.Call) and node.args:
            name = literal(node.args[-2]) if len(node.args) > 1 else last_name(node)
            settings = [(name, node.args[-1])]
        elif isinstance(node, ast.keyword) and program.callee(program.parent[node]):
            settings = [(node.arg or "", node.value)]
        for name, value in settings:
            if isinstance(value, ast.Constant) and _turns_on_tf32(name, value.value):
                yield hint("tf32_enabled", program.place(node), name)
    for place, name in reading.cpp_matching(_CPP_TF32):
        yield hint("tf32_enabled", place, name)
    for fragment in reading.fragments:
        for index, token in enumerate(fragment.tokens):
            if token.text.startswith("setAllowTF32") and fragment.text_at(index + 2) == "true":
                yield hint("tf32_enabled", place_of(fragment, token), token.text)


def _turns_on_tf32(name: str, value: object) -> bool:
    if name.endswith("allow_tf32") or name in _TF32_VARIABLES:
        return value in (True, "1")
    if name.endswith("set_float32_matmul_precision"):
        return value in ("high", "medium")
    return name == "fp32_precision" and value in ("tf32", "bf16")


def python_casts(reading: Reading) -> Iterator[Hint]:
    """A task in 16 bits goes the other way: up for the sums, and down for the output."""
    program = reading.program
    casts: list[tuple[ast.Call, bool]] = []
    for call, callee in reading.calls(reading.reach.in_forward):
        types = {program.meaning(argument) for argument in arguments_of(call)}
        name = last_name(call)
        is_conversion = name in ("to", "type")
        if callee in _AUTOCASTS:
            is_off = any(getattr(a, "value", None) is False for a in arguments_of(call))
            if not is_off and not types & _FLOATS:
                yield hint("reduced_precision", program.place(call), callee)
        elif not reading.flow.carries(call.func):
            continue
        elif name in ("half", "bfloat16") or (is_conversion and types & _HALVES):
            casts.append((call, True))
        elif name in ("float", "type_as") or (
            is_conversion and (types & _FLOATS or "dtype" in map(last_name, arguments_of(call)))
        ):
            casts.append((call, False))
    if casts and casts[0][1] and not casts[-1][1]:
        first = casts[0][0]
        yield hint("reduced_precision", program.place(first), f"the cast by {last_name(first)}")


def cpp_casts(reading: Reading) -> Iterator[Hint]:
    conversions = reading.cpp_matching(_CPP_TO_HALF)
    if not conversions or reading.cpp_matching(_CPP_HALF_TENSORS):
        return
    pointer_types = {
        fragment.text_at(index + 2) if fragment.text_at(index + 1) == "<" else "void"
        for fragment in reading.fragments
        for index, token in enumerate(fragment.tokens)
        if token.text.endswith("data_ptr")
    }
    if pointer_types == {"float"}:
        # Matrix cores can get near fp32 by splitting each number into several halves.
        is_split = any("mfma" in word or "wmma" in word for word in reading.cpp_words)
        yield hint("reduced_precision", *conversions[0], is_serious=not is_split)

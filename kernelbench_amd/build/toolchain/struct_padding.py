"""The bytes of kernels' struct arguments that hold nothing.

They keep whatever was on the host's stack. After an `int`, the top half of an old pointer makes
eight bytes that look like an address, and a replay must not move that.
"""

import re

Padding = dict[tuple[str, int], list[int]]
"""By a kernel's mangled name and the index of its argument, the offsets of such bytes."""

_NAME = r'(?:"[^"]*"|[\w.$-]+)'
_STRUCT = re.compile(rf"^(%{_NAME}) = type (.*)$", re.MULTILINE)
_KERNEL = re.compile(rf"^define [^@\n]*amdgpu_kernel [^@\n]*@({_NAME})\((.*)$", re.MULTILINE)
_TOKEN = re.compile(rf"%{_NAME}|<\{{|\}}>|ptr addrspace\(\d\)|\w+|[][{{}}<>(),]")
_BYTES = {"half": 2, "bfloat": 2, "float": 4, "double": 8}
_SHORT_POINTERS = ("ptr addrspace(3)", "ptr addrspace(5)")
_Layout = tuple[list[bool], int]
"""Whether each byte of a type holds something, and the type's alignment."""


def padding_in_ir(ir: str) -> Padding:
    """Of LLVM's IR for an AMD card, where a struct is passed as `byref(%struct.Name)`."""
    structs, padding = dict(_STRUCT.findall(ir)), {}
    for name, listed in _KERNEL.findall(ir):
        tokens, index, depth = _TOKEN.findall(listed), 0, 0
        for at, token in enumerate(tokens):
            depth += (token == "(") - (token == ")")
            index += token == "," and depth == 0
            if token == "byref" and depth == 0:
                try:
                    is_used, _ = _layout(tokens[: at + 1 : -1], structs)
                except (KeyError, ValueError, IndexError):
                    continue  # A type of no known kind is searched for pointers as a whole.
                padding[name.strip('"'), index] = [i for i, used in enumerate(is_used) if not used]
    return padding


def _layout(pending: list[str], structs: dict[str, str]) -> _Layout:
    """Takes one type's tokens from the end of `pending`."""
    token = pending.pop()
    if token.startswith("%"):
        is_used, alignment = _layout(_TOKEN.findall(structs[token])[::-1], structs)
        # A union's type shows only one of its members.
        return [used or "union." in token for used in is_used], alignment
    if token in ("{", "<{"):
        return _struct_layout(pending, structs, is_packed=token == "<{")
    if token in ("[", "<"):
        count, _ = int(pending.pop()), pending.pop()
        is_used, alignment = _layout(pending, structs)
        pending.pop()
        if token == "[":
            return is_used * count, alignment
        byte_count = 1 << (len(is_used) * count - 1).bit_length()
    elif token.startswith("ptr"):
        byte_count = 4 if token in _SHORT_POINTERS else 8
    else:
        byte_count = (
            _BYTES.get(token) or 1 << ((int(token.removeprefix("i")) - 1) // 8).bit_length()
        )
    return [True] * byte_count, byte_count


def _struct_layout(pending: list[str], structs: dict[str, str], is_packed: bool) -> _Layout:
    is_used: list[bool] = []
    alignment = 1
    while pending[-1] not in ("}", "}>"):
        # For a class with a constructor, clang writes the padding out as a few bytes of a packed
        # struct. If they are a real field, they are only never part of a pointer.
        is_filler = (
            is_packed and pending[-1] == "[" and pending[-4] == "i8" and int(pending[-2]) < 8
        )
        field, needed = _layout(pending, structs)
        needed = 1 if is_packed else needed
        is_used += [False] * (-len(is_used) % needed) + [used and not is_filler for used in field]
        alignment = max(alignment, needed)
        if pending[-1] == ",":
            pending.pop()
    pending.pop()
    return is_used + [False] * (-len(is_used) % alignment), alignment


def padding_in_ptx(ptx: str, sizes: dict[str, list[int]]) -> Padding:
    """NVIDIA's PTX has no structs, but shows which bytes of one are never loaded."""
    padding = {}
    for name, byte_counts in sizes.items():
        for index, byte_count in enumerate(byte_counts):
            parameter = re.escape(f"{name}_param_{index}")
            load = rf"ld\.param(?:\.v(\d))?\.[a-z]+(\d+)\s[^;]*\[{parameter}(?:\+(\d+))?\]"
            loads = re.findall(load, ptx) if byte_count > 8 else []
            # Beside its declaration, any other mention takes its address.
            if loads and len(re.findall(rf"\b{parameter}\b", ptx)) == len(loads) + 1:
                unused = set(range(byte_count))
                for lanes, bits, offset in loads:
                    start = int(offset or 0)
                    unused -= set(range(start, start + int(lanes or 1) * int(bits) // 8))
                padding[name, index] = sorted(unused)
    return padding

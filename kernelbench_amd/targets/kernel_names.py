"""A kernel's name as its source has it."""

import torch

# torch's demangler predates these types, so each takes the code of one that no kernel can have.
_NEW_TYPES = (("DF16_", "Dd", "decimal64", "_Float16"), ("DF16b", "Df", "decimal32", "__bf16"))


def demangled(symbol: str) -> str:
    older = symbol
    for code, old_code, _, _ in _NEW_TYPES:
        older = older.replace(code, old_code)
    if (name := torch._C._demangle(older)) == older:
        return symbol
    for code, _, old_name, new_name in _NEW_TYPES:
        name = name.replace(old_name, new_name) if code in symbol else name
    return name

"""What a package's operator has to know of its task. It is stored there as operator.json."""

import keyword
from typing import Any

from ..authoring.cpp_signature import cpp_names
from ..authoring.signature import TENSOR, TENSORS, ForwardCall
from ..errors import UsageError

_SCHEMA_TYPES = (TENSOR, TENSORS, "int", "float", "bool", "str")
_OURS = ("parameters", "buffers", "module")


def operator_facts(
    task_id: str, call: ForwardCall, entry: str, is_bare_hip: bool
) -> dict[str, Any]:
    kinds = [value.kind for value in call.inputs]
    if not call.outputs or not {TENSOR, TENSORS} & set(kinds) or set(kinds) - set(_SCHEMA_TYPES):
        raise UsageError(
            f"{task_id} cannot be an operator of torch.library. Its inputs have to be tensors, "
            "lists of them and numbers, and its outputs' shapes must not depend on their values."
        )
    names = [n + "_" * (n in _OURS or keyword.iskeyword(n)) for n in cpp_names(call.inputs)]
    written = [name for name, value in zip(names, call.inputs, strict=True) if value.is_written]
    takes_buffers = bool(call.buffers) and not is_bare_hip
    arguments = [
        *zip(kinds, names, strict=True),
        *[(TENSORS, "parameters")] * bool(call.parameters),
        *[(TENSORS, "buffers")] * takes_buffers,
    ]
    mutates = written + ["buffers"] * takes_buffers
    declared = [
        f"{kind.replace(TENSOR, f'Tensor(a{number}!)') if name in mutates else kind} {name}"
        for number, (kind, name) in enumerate(arguments)
    ]
    # A Python submission reads its weights from its own module, so the caller has to name that.
    needs_module = not is_bare_hip and bool(call.parameters or call.buffers)
    declared.append("int module" if needs_module else "int module=0")
    returned = f"({', '.join([TENSOR] * len(call.outputs))})" if call.outputs[1:] else TENSOR
    kept = ("name", "dtype", "shape", "is_contiguous", "is_written")
    return {
        "entry": entry,
        "schema": f"({', '.join(declared)}) -> {returned}",
        "mutates": mutates,
        "inputs": [{key: getattr(value, key) for key in kept} for value in call.inputs],
        "takes_parameters": bool(call.parameters),
        "takes_buffers": takes_buffers,
        "has_buffers": bool(call.buffers),
    }

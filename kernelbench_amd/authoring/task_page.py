"""What `show` prints."""

import textwrap

from tabulate import tabulate

from ..files.text import one_line, printable
from ..targets.base import Target
from ..tasks.task import Task
from .cpp_signature import declaration
from .signature import Signature

_GROUPS = {"inputs": "input", "parameters": "parameter", "buffers": "buffer", "outputs": "output"}


def task_page(task: Task, signature: Signature, target: Target) -> str:
    real, judged = signature.real, signature.judged
    rows = []
    for group, role in _GROUPS.items():
        shown = {value.name: value.shown for value in getattr(judged, group)}
        for value in getattr(real, group):
            kind = value.dtype + ", not contiguous" * (not value.is_contiguous) or value.kind
            rows.append([role, value.name, kind, value.shown, shown.get(value.name, "")])
    if real.init_arguments:
        rows.insert(0, ["Model()", "", "", real.init_arguments, judged.init_arguments])
    headers = ["", "name", "type", "real", f"judged on {target.name}"]
    parts = [
        f"The reference of {task.id}:",
        textwrap.indent(task.source.strip(), "    "),
        tabulate([list(map(one_line, row)) for row in rows], headers, disable_numparse=True),
        *["The shapes of its outputs depend on the values of its inputs."] * (not real.outputs),
        "A bare .hip file binds this function. It gets the inputs, and then the parameters:",
        textwrap.indent(f"{declaration(real)};", "    "),
    ]
    if real.buffers or real.init_arguments:
        parts.append(
            "It gets no buffer and no argument of Model(). A Python file with ModelNew has those."
        )
    return printable("\n\n".join(parts))

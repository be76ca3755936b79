"""What `show` prints."""

import json
import textwrap

from tabulate import tabulate

from ..files.text import one_line, printable
from ..targets.base import Target
from ..tasks.task import Task
from .backward_text import backward_sentences
from .cpp_signature import declaration
from .signature import Signature

_GROUPS = {"inputs": "input", "parameters": "parameter", "buffers": "buffer", "outputs": "output"}


def task_page(task: Task, signature: Signature, target: Target, backward: bool = False) -> str:
    parts = [
        f"The reference of {task.id}:",
        textwrap.indent(task.source.strip(), "    "),
        *_shapes(signature),
        _arguments(signature, target),
        *_functions(signature),
        *(backward_sentences(signature.real) if backward else ()),
    ]
    return printable("\n\n".join(parts))


def _shapes(signature: Signature) -> list[str]:
    parts = []
    if signature.axes:
        axes = _table([list(pair) for pair in signature.axes.items()], ["axis", "sizes"])
        parts += ["One submission has to be right at every size of these axes:", axes]
    if signature.shapes:
        which = f"shape {signature.number}" if signature.number else "the shape that you chose"
        parts += [
            _table(signature.shapes, ["shape", "name", "sizes", "timed"]),
            f"At {which}, forward takes and gives these. --shape chooses another.",
        ]
    return parts


def _arguments(signature: Signature, target: Target) -> str:
    real, judged = signature.real, signature.judged
    rows = []
    for group, role in _GROUPS.items():
        shown = {value.name: value.shown for value in getattr(judged, group)}
        for value in getattr(real, group):
            kind = value.dtype + ", not contiguous" * (not value.is_contiguous) or value.kind
            what = role + ", written in place" * value.is_written
            what += ", for the reference" * (value in real.inputs[real.input_count :])
            rows.append([what, value.name, kind, value.shown, shown.get(value.name, "")])
    if real.init_arguments:
        rows.insert(0, ["Model()", "", "", real.init_arguments, judged.init_arguments])
    return _table(rows, ["", "name", "type", "real", f"judged on {target.name}"])


def _functions(signature: Signature) -> list[str]:
    real, convention = signature.real, json.loads(signature.convention)
    parts = [
        *["The shapes of its outputs depend on the values of its inputs."] * real.depends_on_values,
        "A bare .hip file binds this function. It gets the inputs, and then the parameters:",
        textwrap.indent(f"{declaration(real)};", "    "),
    ]
    if convention.get("outputs"):
        parts += [
            "It may instead fill outputs that it is given, and so may a Python function `run`:",
            textwrap.indent(f"{declaration(real, len(convention['outputs']))};", "    "),
        ]
    if "functional" in convention:
        parts.append("A function named `forward` is instead called as the functional `fn` is.")
    if real.buffers or real.init_arguments:
        parts.append(
            "It gets no buffer and no argument of Model(). A Python file with ModelNew has those."
        )
    return parts


def _table(rows: list[list[str]], headers: list[str]) -> str:
    return tabulate([list(map(one_line, row)) for row in rows], headers, disable_numparse=True)

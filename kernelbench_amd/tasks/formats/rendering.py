"""Writes the source of an ordinary task from one of the templates."""

import ast
import re
import textwrap
from functools import cache
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent


def rendered(template: str, *also_called: str, **values: Any) -> str:
    """`PRELUDE`, on a line of the template, becomes the functions of `prelude` that it calls."""
    marked = _templates().get_template(f"{template}.py.j2").render(values)
    called = {node.id for node in ast.walk(ast.parse(marked)) if isinstance(node, ast.Name)}
    head, tail = re.split("^PRELUDE$", marked, maxsplit=1, flags=re.MULTILINE)
    return head + _prelude_for({*called, *also_called}) + tail


def prelude_names() -> set[str]:
    imports, functions = _prelude()
    return {*imports, *functions}


def _prelude_for(called: set[str]) -> str:
    imports, functions = _prelude()
    for name in reversed(functions):
        if name in called:
            called |= set(re.findall(r"\w+(?=[.(\[:\],)])", functions[name]))
    lines = [text for name, text in imports.items() if name in called]
    return "\n\n\n".join(["\n".join(lines), *(t for n, t in functions.items() if n in called)])


@cache
def _prelude() -> tuple[dict[str, str], dict[str, str]]:
    """Its imports and its functions, by the names that they bind."""
    source = re.sub(r" +# type: .*", "", (_FOLDER / "prelude.py").read_text("utf-8"))
    imports, functions = {}, {}
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            imports[statement.names[0].name] = ast.unparse(statement)
        elif isinstance(statement, ast.FunctionDef):
            functions[statement.name] = ast.get_source_segment(source, statement) or ""
    return imports, functions


def _quoted(source: str) -> str:
    """A literal for a newline and then `source`, which stays readable if any can."""
    text = f"\n{source.rstrip()}\n"
    for quotes in ("'''", '"""'):
        if quotes not in text and text.replace("\n", "").replace("\t", "").isprintable():
            return f"r{quotes}{text}{quotes}"
    return repr(text)


def _literal(value: object) -> str:
    return f'float("{value}")' if isinstance(value, float) and value - value != 0 else repr(value)


def _mapping(values: dict[str, object]) -> str:
    return "{" + ", ".join(f"{key!r}: {_literal(value)}" for key, value in values.items()) + "}"


def _commented(text: str) -> str:
    words = "".join(c if c.isprintable() else " " for c in text).split()
    return textwrap.fill(" ".join(words), 100, initial_indent="# ", subsequent_indent="# ")


@cache
def _templates() -> Any:
    import jinja2  # Late, as KernelBench's own tasks need none of this.

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER / "templates"),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {
        "quoted": _quoted,
        "literal": _literal,
        "mapping": _mapping,
        "commented": _commented,
        "lookup": lambda key, mapping: mapping[key],
    }
    return templates

"""Where in the submission's own files an instruction comes from, by the IR's line tables."""

import os
import re

from .ir import Module

_NODE = re.compile(r"(!\d+) = (?:distinct )?!DI(\w+)\((.*)\)")
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,]*)')
_LOCATION = re.compile(r" !dbg (!\d+)")
_ESCAPE = re.compile(rb"\\([0-9A-F]{2})")


def location_of(line: str) -> str | None:
    """The node that an instruction or a function's header is tagged with."""
    match = _LOCATION.search(line)
    return match[1] if match else None


class SourcePlaces:
    def __init__(self, module: Module) -> None:
        nodes = list(filter(None, map(_NODE.match, module.top_level)))
        self._nodes = {node[1]: node[3] for node in nodes}
        unit = next(node[1] for node in nodes if node[2] == "CompileUnit")
        self._folder = _text(self._fields(self._fields(unit)["file"])["directory"]) + "/"
        self._places: dict[str, str | None] = {}

    def own_place(self, location: str | None) -> str | None:
        """`file:line` of the innermost frame that is not in a header of HIP's or torch's."""
        if location is None:
            return None
        if location not in self._places:
            outer = self._fields(location).get("inlinedAt")
            self._places[location] = self.exact_place(location) or self.own_place(outer)
        return self._places[location]

    def exact_place(self, location: str) -> str | None:
        """None unless the innermost frame itself is the submission's."""
        fields = self._fields(location)
        scope = fields if "file" in fields else self._fields(fields.get("scope", ""))
        if "file" not in scope or fields.get("line", "0") == "0":
            return None
        file = self._fields(scope["file"])
        path = os.path.normpath(os.path.join(_text(file["directory"]), _text(file["filename"])))
        is_own = path.startswith(self._folder)
        return f"{path.removeprefix(self._folder)}:{fields['line']}" if is_own else None

    def _fields(self, node: str) -> dict[str, str]:
        return dict(_FIELD.findall(self._nodes.get(node, "")))


def _text(literal: str) -> str:
    data = _ESCAPE.sub(lambda match: bytes([int(match[1], 16)]), literal.strip('"').encode())
    return data.decode(errors="replace")

"""The first error in a compiler's output, which is the only one that may choose a status.

A source can put words of its own into the output, by `#error` or `static_assert`, and with them
whole lines that look like errors. They can only follow the start of a real one.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

# clang and gcc write `file:12:5:`, and nvcc `file(12):`.
_ERROR = re.compile(
    r"^(?:(?P<file>[^\n:(]+)(?::(?P<line>\d+)(?::\d+)?|\((?P<nvcc_line>\d+)\)): "
    r"(?P<fatal>fatal )?error|(?P<tool>ptxas).*?(?:error|fatal) *): (?P<message>.*)",
    re.MULTILINE,
)
_MISSING_HEADER = re.compile(r"'([^']+)' file not found|(\S+): No such file or directory")


@dataclass(frozen=True)
class FirstError:
    file: str = ""
    message: str = ""
    code: str = ""
    """The line that it points at, with no comment or literal, if that is a submitted one."""
    missing_header: str | None = None
    is_from_ptxas: bool = False

    @classmethod
    def parse(cls, output: str, bare_code_of: Callable[[str], str]) -> "FirstError":
        if (error := _ERROR.search(output)) is None:
            return cls()
        file, number = error["file"] or "", int(error["line"] or error["nvcc_line"] or 1)
        code = "".join(bare_code_of(file.removeprefix("./")).split("\n")[number - 1 : number])
        header = _MISSING_HEADER.fullmatch(error["message"]) if error["fatal"] else None
        return cls(
            file, error["message"], code, header and (header[1] or header[2]), bool(error["tool"])
        )

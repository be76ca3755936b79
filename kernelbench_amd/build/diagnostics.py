"""Compiler output, cut down and pointed at the lines of the submission's own files."""

import difflib
import re
from collections.abc import Mapping

from ..files.text import shorten
from ..submissions.source_text import lines_of_unused_strings
from .toolchain.resource_report import REMARK

_MAX_LINES = 40
_CONTEXT_LINES, _MOST_COMPARED = 100, 1000
# clang and gcc write `file:12:5:`, and nvcc `file(12):`.
_LOCATION = re.compile(r"(?<![\w/.-])(?:\./)?([\w./-]+)(?::(\d+)(?::\d+)?|\((\d+)\))(?=:)")
# After any failure, hipcc repeats its whole command, which names the source.
_NOISE = re.compile(
    r"In file included from|\d+ errors? (generated|detected)|.*remark: |failed to execute:"
    f"|{REMARK.pattern}"
)


def readable_log(output: str, compiled: Mapping[str, str], submitted: Mapping[str, str]) -> str:
    """`compiled` holds the build's files, line for line, and `submitted` those of the folder."""
    # clang adds this empty template to an error about resources when its input is IR.
    output = output.replace(" () exceeds limit () in ''", "")
    lines = [line for line in output.splitlines() if line.strip() and not _NOISE.match(line)]

    def relocate(match: re.Match[str]) -> str:
        if match[1] not in compiled:
            return re.sub(r"^/.*/(include|shims-\w+)/", "", match[0])
        line_number = int(match[2] or match[3])
        return origin_of(match[1], compiled[match[1]], line_number, submitted) or match[0]

    shown = [_LOCATION.sub(relocate, shorten(line, 400)) for line in lines[:_MAX_LINES]]
    if len(lines) > _MAX_LINES:
        shown.append(f"[{len(lines) - _MAX_LINES} more lines]")
    return "\n".join(shown)


def points_into(output: str, compiled: Mapping[str, str]) -> bool:
    """Whether some message is about a line of these files, and does not only name one."""
    places = (_LOCATION.match(line) for line in output.splitlines() if not _NOISE.match(line))
    return any(place and place[1] in compiled for place in places)


def headline(log: str) -> str:
    lines = log.splitlines() or ["the compiler failed and said nothing"]
    return next((line for line in lines if re.search(r"\berror\b", line)), lines[0])


def origin_of(path: str, text: str, line_number: int, submitted: Mapping[str, str]) -> str | None:
    """Finds a line of the compiled file by its text, as it may have been joined or formatted."""
    lines = [line.strip() for line in text.splitlines()]
    if not 0 < line_number <= len(lines) or not (wanted := lines[line_number - 1]):
        return None
    places = _places_that_were_built(path, submitted)
    if exact := [index for index, (_, line) in enumerate(places) if line == wanted]:
        # Of equal lines, as in two versions of a kernel, the one that has the same neighbours.
        first = max(0, line_number - 1 - _CONTEXT_LINES)
        context = list(
            enumerate(lines[first : line_number + _CONTEXT_LINES], first - line_number + 1)
        )
        likeness = {
            index: sum(
                0 <= index + d < len(places) and places[index + d][1] == line for d, line in context
            )
            for index in exact[:_MOST_COMPARED]
        }
        return places[max(likeness, key=likeness.__getitem__)][0]
    # The first and last lines of a Python string share theirs with its quotes.
    quoted = re.compile(rf"[\"']{re.escape(wanted)}|{re.escape(wanted)}[\"']")
    if place := next((place for place, line in places if quoted.search(line)), None):
        return place
    if len(places) > 5000 or len(wanted) > 400:
        return None  # The search below is quadratic.
    similar = difflib.get_close_matches(wanted, [line for _, line in places], n=1, cutoff=0.85)
    return next((place for place, line in places if [line] == similar), None)


def _places_that_were_built(path: str, submitted: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each line that the compiled file may have come from, after its `file:number`."""
    same_file = max(
        (name for name in submitted if f"/{path}".endswith(f"/{name}")), key=len, default=None
    )
    # What `load_inline` compiles lies at the top, and the submitted files in a folder.
    names = [same_file] if same_file and "/" in path else list(submitted)
    unused = lines_of_unused_strings({name: submitted[name] for name in names})
    return [
        (f"{name}:{number}", "" if (name, number) in unused else line.strip())
        for name in names
        for number, line in enumerate(submitted[name].splitlines(), start=1)
    ]

"""Cuts a source in two: its kernels, which need no torch, and its host code, which needs no nvcc.

This reads text that is not preprocessed, so it takes only sources in which no macro or header can
hide a kernel. Both halves keep the source's line numbers. A cut in the wrong place leaves a half
that does not compile, and the source is then compiled whole.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ...submissions.cpp_text import masked_cpp

_DIRECTIVE = re.compile(r"^[ \t]*+#[ \t]*+(\w*)((?>\\\n|[^\n])*+)", re.MULTILINE)
_TORCH_HEADER = re.compile(r"<(?:(?:torch|ATen|c10|pybind11)/[\w/]+|Python)\.h>")
_HEADER_FOR_BOTH = re.compile(
    r"<(?:\w+|(?:hip/\w+|assert|float|limits|math|std\w+|string|time|cuda(?:_runtime|_.{4})?)\.h)>"
)
_TORCH_NAME = re.compile(r"\b(?:(?:torch|at|c10|py|pybind11)\s*::|(?:TORCH|PYBIND11)_|Tensor\b)")
_TORCH_NAMESPACE = re.compile(r"\s*using\s+namespace\s+(?:torch|at|c10)\b")
DEVICE_KEYWORD = re.compile(r"\b__(?:global|device|constant|managed|shared)__\b")
# Raw strings are left to nvcc, and each half would count for itself.
_NOT_READ = re.compile(r'R"|__COUNTER__')
# The literal of `extern "C" {` is masked.
_SCOPE = re.compile(r"\s*(?:(?:inline\s+)?namespace\b[\w\s:]*|extern\s*)")
_FUNCTION_HEAD = re.compile(r"\)\s*+(?:noexcept\s*+)?(?:->[^=]*+)?$")
_LAMBDA = re.compile(r"=\s*\[")
# Between the two groups can come attributes such as `__launch_bounds__(256)`.
_KERNEL = re.compile(r"\b(void)\s+(?:__\w+\s*(?:\([^;{}]*?\)\s*)?)*?(?!__)(\w+)\s*[(<]")
_SPECIALISATION = re.compile(r"template\s*<\s*>")
_DEFAULT_TYPE = re.compile(r"\b(?:class|typename)\s*\w*\s*=")
_LAUNCH = re.compile(
    r"(?:::)?\b\w++(?>::\w++)*+(?:\s*<(?>[^;{}<>]|<[^;{}<>]*+>)*+>)?[\s\\]*+"
    r"(<<<)[^;]*?(>>>)(?=[\s\\]*\()"
)


class NotSeparable(Exception):
    """The source has to be compiled whole; the message says why."""


@dataclass(frozen=True)
class Halves:
    device: str
    host: str
    """Its kernels are only declared, and it launches them as shims/host_half.h describes."""
    has_kernel_templates: bool


@dataclass(frozen=True)
class _Declaration:
    start: int
    body: int
    """Where a function's body starts. For anything else it is `end`."""
    end: int


class _Half:
    """A source and the edits to it, which do not overlap."""

    def __init__(self, source: str, masked: str) -> None:
        self._source, self._masked = source, masked
        self._edits: list[tuple[int, int, str]] = []

    def replace(self, start: int, end: int, text: str) -> None:
        self._edits.append((start, end, text))

    def cut(self, start: int, end: int, text: str = "") -> None:
        """Leaves the lines, and the macros that they define, since those outlast a function."""
        for directive in _DIRECTIVE.finditer(self._masked, start, end):
            if directive[1] in ("define", "undef", "include"):
                self.replace(start, directive.start(), text + self._lines(start, directive.start()))
                start, text = directive.end(), ""
        self.replace(start, end, text + self._lines(start, end))

    def _lines(self, start: int, end: int) -> str:
        return "\n" * self._source.count("\n", start, end)

    def text(self) -> str:
        parts, position = [], 0
        for start, end, text in sorted(self._edits):
            if start < position:
                raise NotSeparable("a launch or an #include is in an unusual place")
            parts += [self._source[position:start], text]
            position = end
        return "".join(parts) + self._source[position:]


def halves_of(source: str) -> Halves:
    """Raises `NotSeparable`."""
    if found := _NOT_READ.search(source):
        raise NotSeparable(f"it has {found[0]}")
    masked = masked_cpp(source)
    code = _DIRECTIVE.sub(lambda directive: " " * len(directive[0]), masked)
    device, host = _Half(source, masked), _Half(source, masked)
    _sort_directives(masked, device)
    kernels: dict[str, str] = {}
    left_out: set[str] = set()
    for part in _declarations(code):
        head, is_function = code[part.start : part.body], part.body < part.end
        if DEVICE_KEYWORD.search(head):
            if _TORCH_NAME.search(code, part.start, part.end):
                raise NotSeparable("its device code uses torch")
            name = _hide_device_code(head, part, host)
            if name and is_function and not _SPECIALISATION.match(head):
                # A launch chooses among overloads by its arguments, and an address does not.
                if name in kernels:
                    raise NotSeparable(f"two kernels are named {name}")
                kernels[name] = head
        elif _TORCH_NAME.search(head) or _TORCH_NAMESPACE.match(head):
            device.cut(part.start, part.end)
            left_out.update(re.findall(r"(\w+)\s*\(", head)[:1] if is_function else ())
        elif is_function and not re.search(r"\bconst(?:expr|eval)\b", head):
            device.cut(part.body, part.end, ";")
    for launch in _LAUNCH.finditer(masked):
        host.replace(launch.start(), launch.start(), " ::kernelbench::launch_of<")
        host.replace(*launch.span(1), " >(")
        host.replace(*launch.span(2), ")")
    has_templates = any(re.search(r"\btemplate\b", head) for head in kernels.values())
    halves = Halves(device.text(), host.text(), has_templates)
    if found := DEVICE_KEYWORD.search(masked_cpp(halves.host)):
        raise NotSeparable(f"it has {found[0]} elsewhere than on or in a plain function")
    # With the function gone, its name could find another one.
    if names := left_out & set(re.findall(r"(\w+)\s*\(", masked_cpp(halves.device))):
        raise NotSeparable(f"both halves use the name {min(names)}")
    if not kernels:
        raise NotSeparable("it has no kernel")
    return halves


def _sort_directives(masked: str, device: _Half) -> None:
    for directive in _DIRECTIVE.finditer(masked):
        kind, rest = directive[1], directive[2].strip()
        if kind == "include" and _TORCH_HEADER.fullmatch(rest):
            device.replace(*directive.span(), "")
        elif not (
            # There is no #if among these, since the halves have different macros.
            kind in ("pragma", "undef")
            or (kind == "define" and rest.count("{") == rest.count("}"))
            or (kind == "include" and _HEADER_FOR_BOTH.fullmatch(rest))
        ):
            raise NotSeparable(f"it has #{kind} {rest}")


def _hide_device_code(head: str, part: _Declaration, host: _Half) -> str | None:
    """Returns the name, if it is a kernel's."""
    keywords = list(DEVICE_KEYWORD.finditer(head))
    is_function, name = part.body < part.end, None
    match [keyword[0] for keyword in keywords]:
        # A launch would deduce a type where the kernel's address takes the default.
        case ["__global__"] if (kernel := _KERNEL.search(head)) and not _DEFAULT_TYPE.search(head):
            name = kernel[2]
            result = part.start + kernel.start(1)
            host.replace(result, result + len("void"), "::kernelbench::Kernel")
            if is_function:
                host.cut(part.body, part.end, ";")
        case ["__device__"] if is_function:
            if not re.search(r"\b(?:__host__|constexpr)\b", head):
                host.cut(part.body, part.end, "= delete;")
        case _:
            return None
    host.replace(part.start + keywords[0].start(), part.start + keywords[0].end(), "")
    return name


def _declarations(code: str) -> Iterator[_Declaration]:
    """Those of every namespace. `code` has no comment, literal or directive."""
    start, depth, body = 0, 0, None
    for token in re.finditer(r"[(){};]", code):
        mark, end = token[0], token.end()
        if depth == 0 and mark in "{}":
            head = code[start : token.start()]
            if mark == "}" or _SCOPE.fullmatch(head):
                start = end
                continue
            if _FUNCTION_HEAD.search(head) and not _LAMBDA.search(head):
                body = token.start()
        depth += (mark in "({") - (mark in ")}")
        if depth == 0 and (mark == ";" or body is not None):
            start = end - len(code[start:end].lstrip())
            yield _Declaration(start, end if body is None else body, end)
            start, body = end, None
    if code[start:].strip():
        raise NotSeparable("it does not end with a declaration")

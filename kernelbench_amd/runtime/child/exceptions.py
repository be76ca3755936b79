"""Describes an exception to the judge: by its type and where it came from, never by its words."""

import os
import re
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from ...files.text import describe_exception, shorten
from ...standalone.extension_calls import LibraryDoesNotLoad
from .emulated_streams import HipError

# A C++ stack, or advice on debugging that does not apply here.
_TORCHS_POSTSCRIPT = re.compile(
    r"\n+(?:Exception raised from |Search for `|\w+ kernel errors might)"
)
# On the cpu target the devices that torch goes on to list are not those that were registered.
_NO_KERNEL = re.compile(
    r"(Could not run '[^']+') with arguments from the 'CPU' backend.*", re.DOTALL
)
_NEEDS_A_CARD = tuple(
    os.path.dirname(part.__file__ or "") for part in (torch.cuda, torch.accelerator)
)
_AMD_TRITON_OPTIONS = {"waves_per_eu", "matrix_instr_nonkdim", "kpack", "schedule_hint"}
_MOST_CHAINED = 10


def describe(error: BaseException, root: Path, is_emulated: bool) -> dict[str, Any]:
    """With the submission's own frames, which are under `root`, and none of ours or torch's."""
    frames = traceback.extract_tb(error.__traceback__)
    frames.extend(filter(None, (_triton_frame(each, root) for each in _chain(error))))
    trace = "".join(traceback.format_list([f for f in frames if _is_under(f, root)][-8:]))
    if isinstance(error, SyntaxError):
        trace += "".join(traceback.format_exception_only(error)[:-1])
    message = _TORCHS_POSTSCRIPT.split(describe_exception(error))[0]
    if is_emulated:
        cure = 'Register a kernel for "CUDA", which is also torch\'s name for an AMD card.'
        message = _NO_KERNEL.sub(rf"\1 on the card. {cure}", message)
    if isinstance(error, PermissionError):
        message += " (a submission may write only under its working folder and $TMPDIR)"
    missing = (
        _unemulated_call(each, root) if is_emulated else _refused_triton_option(each)
        for each in _chain(error)
    )
    symbols = (each.symbol for each in _chain(error) if isinstance(each, LibraryDoesNotLoad))
    feature = next(filter(None, missing), None)
    return {
        **({"unsupported": feature} if feature else {}),
        "kind": "error",
        "message": shorten(message.replace(f"{root}/", ""), 1500),
        "trace": shorten(trace.replace(f"{root}/", ""), 4000),
        "is_exit": isinstance(error, SystemExit),
        "undefined_symbol": next(symbols, None),
    }


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """A submission may catch an exception, and raise one of its own about it."""
    for _ in range(_MOST_CHAINED):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _is_under(frame: traceback.FrameSummary, root: Path) -> bool:
    return frame.filename.startswith(str(root))


def _triton_frame(error: BaseException, root: Path) -> traceback.FrameSummary | None:
    """Triton's compiler counts lines from the kernel's `def`, and names no file."""
    if not type(error).__module__.startswith("triton."):
        return None
    source = getattr(error, "src", None) or ""
    line = getattr(getattr(error, "node", None), "lineno", 0)
    for path in sorted(root.rglob("*.py")) if source and line else ():
        # Triton has taken the indentation off.
        both = (path.read_text(errors="replace"), source)
        text, kernel = (re.sub(r"(?m)^[ \t]+", "", each) for each in both)
        if (start := text.find(kernel.rstrip())) >= 0:
            return traceback.FrameSummary(str(path), text.count("\n", 0, start) + line, "a kernel")
    return None


def _unemulated_call(error: BaseException, root: Path) -> str | None:
    """The part of torch that an error came out of, if a card would have served it."""
    if isinstance(error, AttributeError) and error.obj is torch._C and "cuda" in str(error.name):
        return f"a GPU build of torch (torch._C.{error.name})"
    if isinstance(error, HipError):
        return None
    found = None
    for frame in traceback.extract_tb(error.__traceback__):
        if _is_under(frame, root):
            found = None  # A decorator of torch.cuda's only called the submission's own code.
        elif frame.filename.startswith(_NEEDS_A_CARD) and not found:
            path = Path(frame.filename)
            found = f"torch.{path.parent.name}'s {path.stem}.{frame.name}".replace("__init__.", "")
    return found


def _refused_triton_option(error: BaseException) -> str | None:
    """Triton raises a KeyError for an option that only its compiler for another card takes."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if not isinstance(error, KeyError) or torch.version.hip or not frames:
        return None
    is_tritons = frames[-1].f_globals.get("__name__", "").startswith("triton.")
    given = (
        _AMD_TRITON_OPTIONS.intersection(frames[-1].f_locals.get("kwargs", ()))
        if is_tritons
        else ()
    )
    return f"Triton's option {min(given)}" if given else None

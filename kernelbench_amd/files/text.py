"""Reading text as people save it, and showing untrusted text safely."""

import re
import unicodedata
from contextlib import suppress
from pathlib import Path

from ..errors import UsageError

# No code page is among them: with a guess, a file's digest could vary with chardet's version.
_UNICODE = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
_DECLARED_ENCODING = re.compile(rb"\A((?:[^\n]*\n)?[ \t]*#[^\n]*?coding[:=][ \t]*)([-\w.]+)")
_UNUSUAL_CHARACTER = re.compile(r"[^\t\n -~]")
# GitHub's and Azure's runners obey `::name ...::` at the start of a line, and `##[name]` anywhere.
_RUNNER_COMMAND = re.compile(r"^[^\S\n]*+:(?=:[\w-]++(?: [^\n]*?)?::)|##(?:vso)?\[", re.MULTILINE)
# Byte by byte, since text pasted into a UTF-8 file leaves the rest of it UTF-8.
_STRAY_BYTES_AS_CP1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", errors="replace") for byte in range(128, 256)
}


def read_text(path: Path) -> str:
    return decode(path.read_bytes())


def read_given(path: Path, max_mib: int) -> str:
    """The text of a file that a user has named."""
    try:
        # Not by its size, which a pipe does not have.
        with path.open("rb") as file:
            data = file.read((max_mib << 20) + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check the path.") from error
    if len(data) > max_mib << 20:
        raise UsageError(f"{path} is larger than {max_mib} MiB; is it the right file?")
    return decode(data)


def decode(data: bytes) -> str:
    """The text of a file, whatever its encoding and line endings."""
    import chardet  # Late, as `--help` reads no file.

    # Padding, or half a character at the end, would mislead it.
    whole = data[: len(data.rstrip(b"\x1a\0")) // 4 * 4] or data
    found = chardet.detect(whole, include_encodings=_UNICODE, no_match_encoding="utf-8")
    encoding = found["encoding"] or "utf-8"
    errors = "surrogateescape" if encoding.lower().startswith("utf-8") else "ignore"
    text = _by_coding_line(data).decode(encoding, errors).translate(_STRAY_BYTES_AS_CP1252)
    # DOS tools end a file with Ctrl-Z, and a crash can leave zeros there.
    text = text.lstrip("\N{BYTE ORDER MARK}").rstrip("\x1a\0")
    # The first is what CRLF becomes when Python on Windows writes it in text mode.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _by_coding_line(data: bytes) -> bytes:
    """Python source that is not UTF-8 and says what it is, as UTF-8 that says so."""
    declared = _DECLARED_ENCODING.match(data[:4096])
    if declared and data.decode(errors="ignore").encode() != data:
        with suppress(LookupError, ValueError):
            renamed = declared[1] + b"utf-8" + data[declared.end() :]
            return renamed.decode(declared[2].decode()).encode()
    return data


def printable(text: str) -> str:
    """`text` with everything that could steer a terminal or a CI runner spelled out."""
    shown = _UNUSUAL_CHARACTER.sub(_spelled_if_unseen, text)
    return _RUNNER_COMMAND.sub(lambda match: f"{match[0][:-1]}\\x{ord(match[0][-1]):02x}", shown)


def _spelled_if_unseen(match: re.Match[str]) -> str:
    is_unseen = unicodedata.category(match[0]) in ("Cc", "Cf", "Cs")
    return match[0].encode("unicode_escape").decode() if is_unseen else match[0]


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def shorten(text: str, max_characters: int) -> str:
    """`text`, without its middle if it is too long."""
    if len(text) <= max_characters:
        return text
    half = max_characters // 2
    return f"{text[:half]} [... {len(text) - 2 * half} characters left out ...] {text[-half:]}"


def describe_exception(error: BaseException) -> str:
    message = str(error).strip()
    return f"{type(error).__name__}: {message}" if message else type(error).__name__

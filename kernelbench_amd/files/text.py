"""Reading text as people save it, and showing untrusted text safely."""

import codecs
import math
import re
import unicodedata
from contextlib import suppress
from pathlib import Path

# UTF-32's little-endian mark starts with UTF-16's, so it has to be tried first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SAMPLE_BYTES = 4096
# Source is mostly ASCII, so with no mark a wide encoding shows in which of four bytes are zero.
_ZERO_BYTES = {
    (False, True, True, True): "utf-32-le",
    (True, True, True, False): "utf-32-be",
    (False, True, False, True): "utf-16-le",
    (True, False, True, False): "utf-16-be",
}
_DECLARED_ENCODING = re.compile(rb"\A((?:[^\n]*\n)?[ \t]*#[^\n]*?coding[:=][ \t]*)([-\w.]+)")
_UNUSUAL_CHARACTER = re.compile(r"[^\t\n -~]")
# GitHub's and Azure's runners obey `::name ...::` at the start of a line, and `##[name]` anywhere.
_RUNNER_COMMAND = re.compile(r"^[^\S\n]*+:(?=:[\w-]++(?: [^\n]*?)?::)|##(?:vso)?\[", re.MULTILINE)
_STRAY_BYTES_AS_CP1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", errors="replace") for byte in range(128, 256)
}


def read_text(path: Path) -> str:
    return decode(path.read_bytes())


def decode(data: bytes) -> str:
    """The text of a file, whatever its encoding and line endings."""
    marked = next((name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark)), None)
    encoding = marked or _wide_encoding(data[:_SAMPLE_BYTES])
    if encoding in (None, "utf-8-sig"):
        text = _decode_narrow(data)
    else:
        # A file that was cut off may end in half a character.
        text = data.decode(str(encoding), errors="ignore")
    # DOS tools end a file with Ctrl-Z, and a crash can leave zeros there.
    text = text.lstrip("\N{BYTE ORDER MARK}").rstrip("\x1a\0")
    # The first is what CRLF becomes when Python on Windows writes it in text mode.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _wide_encoding(sample: bytes) -> str | None:
    first, second, third, fourth = (sample[n::4].count(0) * 16 > len(sample) for n in range(4))
    return _ZERO_BYTES.get((first, second, third, fourth))


def _decode_narrow(data: bytes) -> str:
    with suppress(UnicodeError):
        return data.decode()
    if declared := _DECLARED_ENCODING.match(data[:_SAMPLE_BYTES]):
        with suppress(LookupError, ValueError):
            # The text is written out again as UTF-8, and Python would believe the old name.
            renamed = declared[1] + b"utf-8" + data[declared.end() :]
            return renamed.decode(declared[2].decode()).encode().decode()
    # Byte by byte, since text pasted into a UTF-8 file leaves the rest of it UTF-8.
    return data.decode(errors="surrogateescape").translate(_STRAY_BYTES_AS_CP1252)


def number_or_nan(text: str) -> float:
    """NaN is in no range, so one comparison refuses both a word and a number out of range."""
    try:
        return float(text)
    except ValueError:
        return math.nan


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

"""The values of a JSON or YAML file, each of which knows its place, so that it can be refused."""

import json
import math
import re
import reprlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from ...errors import UsageError
from ...files.markdown import code_blocks
from ...files.text import printable, read_given, shorten
from ...files.yaml_files import did_you_mean

_MAX_FILE_MIB = 16
# YAML is read as text.
_NOTHING = (None, "", "null", "~")
_TRUTHS = {"true": True, "false": False, "yes": True, "no": False}
_LARGEST_SIZE = 2**62


class Malformed(UsageError):
    """Its text names the file, the field and the cure."""


class Unjudgeable(Exception):
    """The file is sound, and asks for what this judge does not do."""


@dataclass(frozen=True)
class Field:
    value: Any
    file: str
    """With the line, in a file of many records."""
    name: str = ""
    """As `inputs.x.shape[0]`."""

    def refuse(self, problem: str, cure: str) -> NoReturn:
        subject = f"{self.file}: {self.name}" if self.name else self.file
        raise Malformed(printable(shorten(f"{subject} {problem}. {cure.strip()}", 2000)))

    def _want(self, wanted: str, hint: str = "") -> NoReturn:
        if self.value is None and self.name:
            self.refuse("is missing", f"Give it {wanted}.")
        self.refuse(f"is {reprlib.repr(self.value)}", f"{hint} Make it {wanted}.")

    def __bool__(self) -> bool:
        return self.value not in _NOTHING

    def __getitem__(self, key: str) -> "Field":
        """One that is absent has the value None."""
        name = f"{self.name}.{key}" if self.name else key
        return Field(self._mapping().get(key), self.file, name)

    def _mapping(self, example: str = "") -> dict[str, Any]:
        if not isinstance(self.value, dict):
            self._want(f"a mapping of names to values{', as ' * bool(example)}{example}")
        merged = self.value.get("<<", [])  # YAML's way to repeat a mapping.
        parts = [*(merged if isinstance(merged, list) else [merged]), self.value]
        pairs = (pair for part in parts if isinstance(part, dict) for pair in part.items())
        return {key: value for key, value in pairs if key != "<<"}

    def entries(self, example: str = "") -> dict[str, "Field"]:
        """With no `example`, it may be left out."""
        return {key: self[key] for key in self._mapping(example)} if self or example else {}

    def items(self, example: str = "") -> list["Field"]:
        """With no `example`, it may be left out."""
        if not (self or example):
            return []
        if not isinstance(self.value, list):
            self._want(f"a list{', as ' * bool(example)}{example}")
        return [Field(item, self.file, f"{self.name}[{n}]") for n, item in enumerate(self.value)]

    def text(self, wanted: str = "a string") -> str:
        if not isinstance(self.value, str) or not self.value.strip():
            self._want(wanted)
        return self.value

    def choice(self, choices: Collection[str]) -> str:
        if not isinstance(self.value, str) or self.value not in choices:
            self._want(f"one of {', '.join(choices)}", did_you_mean(self.value, choices))
        return self.value

    def scalar(self, wanted: str = "a number, true or false") -> bool | int | float:
        value = _from_text(self.value) if isinstance(self.value, str) else self.value
        if not isinstance(value, int | float):
            self._want(wanted)
        return value

    def number(self, default: float | None = None) -> float:
        value = self.scalar("a number") if self or default is None else default
        if isinstance(value, bool) or abs(value) > 1e300 or math.isnan(value):
            self._want("a finite number")
        return float(value)

    def whole(self, least: int = 0) -> int:
        wanted = "a whole number" + f", {least} or more" * (least > -_LARGEST_SIZE)
        value = self.scalar(wanted)
        if isinstance(value, bool) or not least <= value <= _LARGEST_SIZE or value % 1:
            self._want(wanted)
        return int(value)

    def integer(self) -> int:
        return self.whole(-_LARGEST_SIZE)

    def flag(self, default: bool) -> bool:
        value = self.scalar("true or false") if self else default
        if not isinstance(value, bool):
            self._want("true or false")
        return value

    def require_one_of(self, key: str, known: Collection[str], kind: str) -> None:
        """For a field whose own name, or whose value, is `key`."""
        if key not in known:
            others = f"one of {', '.join(known)}" if known else "none"
            self.refuse(
                f"names {reprlib.repr(key)}, which is not {kind}",
                f"{did_you_mean(key, known)} Declare it, or use {others}.",
            )


def _from_text(text: str) -> bool | int | float | None:
    text = re.sub(r"\.(?=inf$)", "", text.strip().lower())
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return _TRUTHS.get(text)


class FilesRead:
    """Reads a task's files, and keeps the text of each for the task's digest."""

    def __init__(self) -> None:
        self.texts: dict[Path, str] = {}

    def text(self, path: Path) -> str:
        self.texts[path] = ""  # One that is missing is still watched for.
        if path.exists() and not path.is_file():
            raise Malformed(printable(f"{path} is not a plain file. Check the path."))
        self.texts[path] = read_given(path, _MAX_FILE_MIB)
        return self.texts[path]

    def named(self, field: Field, folder: Path) -> Path:
        """The file that `field` names, which has been read."""
        path = folder / field.text("the name of a file").replace("\\", "/")
        self.texts[path] = ""
        if not field.value.isprintable() or len(field.value) > 255 or not path.is_file():
            field.refuse(f"names {field.value!r}, which is no file in {folder}", "Check the path.")
        self.text(path)
        return path


def unfenced_json(text: str) -> str:
    """Of a Markdown reply with one code block, that block on its own lines."""
    blocks = [] if text.lstrip().startswith(("{", "[")) else code_blocks(text)
    return blocks[0].in_place if len(blocks) == 1 else text


def json_field(text: str, file: str) -> Field:
    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                Field(None, file).refuse(f"has the key {reprlib.repr(key)} twice", "Keep one.")
            found[key] = value
        return found

    if not text.strip():
        Field(None, file).refuse("is empty", "Save it again.")
    cure = "Mend it: JSON needs double quotes, and has no comments and no trailing commas."
    try:
        value = json.loads(unfenced_json(text), object_pairs_hook=once_each)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, " * ("\n" in text) + f"column {error.colno}"
        Field(None, file).refuse(f"is not valid JSON at {place}: {error.msg}", cure)
    except (ValueError, RecursionError):
        Field(None, file).refuse("is not valid JSON", cure)
    return Field(value, file)


def json_records(text: str, file: str) -> list[Field]:
    """One a line. Records that are indented over several lines, or in one list, will do too."""
    text, decoder, records, place = unfenced_json(text), json.JSONDecoder(), [], 0
    if text.lstrip().startswith("["):
        return json_field(text, file).items("[{}]")
    line = 1
    while start := re.compile(r"\S").search(text, place):
        line += text.count("\n", place, start.start())
        try:
            end = decoder.raw_decode(text, start.start())[1]
        except (ValueError, RecursionError):
            end = start.start() + len(text[start.start() :].partition("\n")[0])
        records.append(json_field(text[start.start() : end], f"{file}, line {line}"))
        line, place = line + text.count("\n", start.start(), end), end
    return records

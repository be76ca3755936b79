"""The folder that `export` writes and `train` reads."""

import json
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..files.text import read_text

RECORD_SCHEMA = 1
SFT, PROMPTS, GROUPS = "sft.jsonl", "rl_prompts.jsonl", "rl_groups.jsonl"
CARD, TASKS = "README.md", "tasks"
Record = dict[str, Any]


def read_records(path: Path, *needed: str) -> list[Record]:
    """Each has a `prompt`, and the columns in `needed`."""
    try:
        lines = read_text(path).split("\n")
    except OSError as error:
        raise UsageError(
            f"cannot read {path}: {error.strerror}. "
            "Set data to a folder that `kernelbench-amd export` has written."
        ) from error
    records = []
    for number, line in enumerate(lines, start=1):
        try:
            records += [_checked(json.loads(line), ("prompt", *needed))] if line.strip() else []
        except (ValueError, RecursionError) as error:
            raise UsageError(
                f"{path}, line {number}, is not a record ({error}). Mend or delete that line."
            ) from error
    if not records:
        raise UsageError(f"{path} is empty. {path.with_name(CARD)} says what was left out.")
    return records


def _checked(record: object, needed: tuple[str, ...]) -> Record:
    if not isinstance(record, dict):
        raise ValueError("it is no JSON object")
    if str(record.get("schema", RECORD_SCHEMA)) != str(RECORD_SCHEMA):
        raise ValueError(f"it has schema {record['schema']!r}, so upgrade kernelbench-amd")
    for name in needed:
        is_chat = name in ("prompt", "completion")
        if not (_is_chat if is_chat else _is_text)(record.get(name)):
            wanted = "list of messages, each with a role and a content" if is_chat else "text"
            raise ValueError(f"its {name} is no {wanted}")
    return record


def _is_text(value: object) -> bool:
    return isinstance(value, str)


def _is_chat(value: object) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and all(
            isinstance(message, dict) and all(map(_is_text, map(message.get, ("role", "content"))))
            for message in value
        )
    )

"""The folder that `export` writes and `train` reads."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from ..errors import UsageError
from ..files.schema import Rule, checked_record
from ..files.stored import read_lines
from ..files.text import read_text

SFT, PROMPTS, GROUPS = "sft.jsonl", "rl_prompts.jsonl", "rl_groups.jsonl"
CARD, TASKS = "README.md", "tasks"
Record = dict[str, Any]


@dataclass
class _ChatMessage:
    role: str
    content: str


_Messages = Annotated[list[_ChatMessage], Rule(min_length=1)]


@dataclass
class SftExample:
    prompt: _Messages
    completion: _Messages


@dataclass
class RlPrompt:
    prompt: _Messages
    task: str


def read_records(path: Path, kind: type) -> list[Record]:
    """Each has the columns of `kind`, and keeps any others."""
    try:
        # Nothing appends to these, so a last line that is cut short is a fault.
        text = read_text(path) + "\n"
    except OSError as error:
        raise UsageError(
            f"cannot read {path}: {error.strerror}. "
            "Set data to a folder that `kernelbench-amd export` has written."
        ) from error
    if not (records := list(read_lines(path, partial(checked_record, kind), "a record", text))):
        raise UsageError(f"{path} is empty. {path.with_name(CARD)} says what was left out.")
    return records

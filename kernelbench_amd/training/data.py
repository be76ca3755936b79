"""The folder that `export` writes and `train` reads."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from ..errors import UsageError
from ..files.schema import Rule, having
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
_COLUMNS = {"prompt": _Messages, "completion": _Messages, "task": str}


def read_records(path: Path, *needed: str) -> list[Record]:
    """Each has a `prompt`, and the columns in `needed`."""
    try:
        # Nothing appends to these, so a last line that is cut short is a fault.
        text = read_text(path) + "\n"
    except OSError as error:
        raise UsageError(
            f"cannot read {path}: {error.strerror}. "
            "Set data to a folder that `kernelbench-amd export` has written."
        ) from error
    parse = having(**{name: _COLUMNS[name] for name in ("prompt", *needed)})
    if not (records := list(read_lines(path, parse, "a record", text))):
        raise UsageError(f"{path} is empty. {path.with_name(CARD)} says what was left out.")
    return records

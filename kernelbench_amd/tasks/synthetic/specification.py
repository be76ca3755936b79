"""specification.jsonl: a line for each synthetic task, from which its file is rendered."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ...files.cache import digest
from ...files.schema import record_of
from ...files.stored import read_lines
from ...files.text import one_line
from .blueprint import source_of

SYNTHETIC, SPECIFICATION_NAME = "synthetic", "specification.jsonl"
SPLITS = ("train", "held-out")
RULES = "rules"
LEAK_WARNING = "It derives from KernelBench: training on it leaks the benchmark."
_ONE_HELD_OUT_IN = 5
_FROM_A_MODELS_TASK = "Its parent holds code that a model wrote."
_MODELS_MARK = re.compile(
    rf"^# (Written by .*, by \w+ with the seed -?\d+\.|{re.escape(_FROM_A_MODELS_TASK)})",
    re.MULTILINE,
)


@dataclass(frozen=True)
class TaskSpec:
    """docs/tasks.md describes each field."""

    number: int
    name: str
    mode: str
    seed: int
    parent: str
    split: str
    leaks_kernelbench: bool
    author: str
    signature: str
    recipe: dict[str, Any]

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\d+_\w+\.py", self.file_name):
            raise ValueError("its name is not a file's")

    @property
    def file_name(self) -> str:
        return f"{self.number}_{self.name}.py"

    def source(self, parent_source: str | None) -> str:
        author = "Rule-generated" if self.author == RULES else f"Written by {self.author}"
        lines = [
            f"{author}, by {self.mode} with the seed {self.seed}.",
            f"Parent: {self.parent}. Split: {self.split}.",
            *[LEAK_WARNING] * self.leaks_kernelbench,
            *[_FROM_A_MODELS_TASK] * is_model_written(parent_source or ""),
        ]
        header = "".join(f"# {one_line(line)}\n" for line in lines)
        return f"{header}\n{body_of(self.recipe, parent_source)}"


def is_model_written(source: str) -> bool:
    """The mark is in the file, so that it holds for a copy that has left its specification."""
    return _MODELS_MARK.search(source) is not None


def body_of(recipe: Mapping[str, Any], parent_source: str | None) -> str:
    if "source" in recipe:
        return str(recipe["source"])
    if "edits" not in recipe:
        return source_of(recipe)
    assert parent_source is not None
    lines = parent_source.split("\n")
    for index, text in recipe["edits"]:
        lines[index] = text
    # The parent's docstring and comments describe the parent.
    module = ast.parse(parent_source)
    start = module.body[0].end_lineno if ast.get_docstring(module) else 0
    kept = (line for line in lines[start:] if line is not None and not line.strip().startswith("#"))
    return "\n".join(kept).lstrip("\n")


def split_of(parent: str) -> str:
    """By the parent alone, so that no parent is in both, whatever the seed."""
    return SPLITS[int(digest(parent), 16) % _ONE_HELD_OUT_IN == 0]


def read_specification(path: Path) -> list[TaskSpec]:
    return list(read_lines(path, partial(record_of, TaskSpec), "a task's specification"))

"""The folder that a search writes. generation.json says what is done, so that it can resume."""

import json
import posixpath
import threading
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from ..errors import UsageError
from ..files.cache import digest, write_atomically
from ..files.schema import Rule, having
from ..files.stored import read_record, write_record
from ..files.text import read_text
from ..runs.folders import writing_to
from ..submissions.listing import GENERATION_NAME
from ..submissions.submission import Submission
from ..tasks.task import Task


def _inside(path: str) -> str:
    if path.startswith("/") or ".." in path.split("/"):
        raise ValueError("a path leads out of the folder")
    return path


@dataclass
class _Generated:
    files: dict[Annotated[str, Rule(read=_inside)], str]
    ran_out_at_tokens: int = 0


class Output:
    def __init__(self, folder: Path, identity: Mapping[str, object]) -> None:
        """`identity` is what a search must share with the one that began here."""
        self._folder = folder
        self._path = folder / GENERATION_NAME
        self._writing = partial(writing_to, folder, "Make room, and run it again.")
        fresh: dict[str, Any] = {"search": uuid.uuid4().hex, **identity, "tasks": {}}
        self._record = fresh
        if self._path.exists():
            parse = having(search=Annotated[str, Rule(min_length=1)], tasks=dict[str, _Generated])
            self._record = read_record(self._path, parse, "Choose another folder.")
        self._saving = threading.Lock()
        if changed := [name for name in identity if self._record.get(name) != identity[name]]:
            if any(
                task["files"] or "unfinished" not in task for task in self._record["tasks"].values()
            ):
                raise UsageError(
                    f"{folder} was generated with the {changed[0]} "
                    f"{json.dumps(self._record.get(changed[0]))}. Give the same to go on, or "
                    "choose another folder."
                )
            self._record = fresh
        write_record(self._path, self._record)

    @property
    def search_name(self) -> str:
        return str(self._record["search"])

    @property
    def has_used_judges(self) -> bool:
        return "judged_on" in self._record

    def settle_judges(self, where: Mapping[str, str]) -> None:
        """Verdicts and times from one target or card say nothing about those from another."""
        now = f"{where['target']}, {where['arch' if where['target'] == 'cpu' else 'device']}"
        with self._saving:
            if (before := self._record.setdefault("judged_on", now)) != now:
                raise UsageError(
                    f"the search in {self._folder} was judged on {before}, and this is {now}. "
                    "Choose another folder. The option start lets `evolve` go on from that one."
                )
            write_record(self._path, self._record)

    def outcome(self, task: Task) -> dict[str, Any]:
        found: dict[str, Any] = self._record["tasks"].get(task.id, {})
        return found

    def is_done(self, task: Task, needs_verdicts: bool, max_reply_tokens: int) -> bool:
        outcome = self.outcome(task)
        if outcome.get("ran_out_at_tokens", max_reply_tokens) < max_reply_tokens:
            return False
        if needs_verdicts and outcome.get("files") and "verdicts" not in outcome:
            return False
        is_whole = all((self._folder / path).exists() for path in outcome.get("files", ()))
        return outcome.get("digest") == task.digest and "unfinished" not in outcome and is_whole

    def put(self, task: Task, samples: Sequence[Submission], **remarks: object) -> None:
        files, earlier = _placed(task, samples), self.outcome(task).get("files", {})
        if "unfinished" in remarks and not files:
            self._note(task, earlier, remarks)
            return
        for path in {*files, *earlier}:
            if (file := self._folder / path).exists():
                text = read_text(file)
                if text != files.get(path) and digest(text) != earlier.get(path):
                    raise UsageError(
                        f"{file} is not as this search left it, and would be lost. Move it, or "
                        "choose another folder."
                    )
        with self._writing():
            for path, text in files.items():
                (self._folder / path).parent.mkdir(parents=True, exist_ok=True)
                write_atomically(self._folder / path, text.encode(errors="replace"))
            for path in earlier.keys() - files.keys():
                (self._folder / path).unlink(missing_ok=True)
        self._note(task, {path: digest(read_text(self._folder / path)) for path in files}, remarks)

    def _note(self, task: Task, files: dict[str, str], remarks: dict[str, object]) -> None:
        with self._saving, self._writing():
            self._record["tasks"][task.id] = {"digest": task.digest, "files": files, **remarks}
            write_record(self._path, self._record)


def _placed(task: Task, samples: Sequence[Submission]) -> dict[str, str]:
    files = {}
    for number, sample in enumerate(samples):
        stem = task.id if len(samples) == 1 else f"{task.id}/sample_{number}"
        if len(sample.files) == 1:
            files[stem + (".hip" if sample.is_bare_hip else ".py")] = sample.files[sample.entry]
            continue
        root = posixpath.commonpath(list(map(posixpath.dirname, sample.files))) or "."
        files |= {f"{stem}/{posixpath.relpath(p, root)}": text for p, text in sample.files.items()}
    return files

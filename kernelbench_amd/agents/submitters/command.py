"""The `command` submitter: any outside agent, in a scratch folder that holds the task."""

import os
import signal
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import IO

import yaml

from ...failures import Failure
from ...files.programs import command_words
from ...files.schema import Positive
from ...files.text import decode
from ...submissions.discovery import source_files
from ...submissions.submission import SourceTree, Submission
from ..job import Declined, Job, Unfinished
from ..llm.secrets import redacted
from ..prompting import render, task_values

_TASK_NAME, _PROMPT_NAME, _SETTINGS_NAME = "task.py", "PROMPT.md", "judge.yaml"
_ANSWERS = ("kernel.py", "kernel.hip")
_POLL_S, _SHOWN_BYTES = 0.1, 4096
# Ends the agent's whole group once our end of its pipe closes, even if we were killed.
_WATCHDOG = ("sh", "-c", 'read -r group && { read -r _; kill -s KILL -- "-$group"; }')
# The agent's own process names its group, so at no moment does it run unknown to the watchdog.
_WATCHED = ("sh", "-c", 'echo $$ >&0 && exec "$@" </dev/null', "sh")


@dataclass(frozen=True)
class CommandSubmitter:
    command: str
    timeout_s: Positive = 1800
    prompts: Path | None = None

    def __post_init__(self) -> None:
        self._words()

    def submit(self, job: Job) -> Iterator[Submission]:
        with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile() as log:
            folder = Path(name).resolve()
            (folder / _TASK_NAME).write_text(job.task_source, "utf-8")
            # Without the seed, which the agent must not get to fit its answer to.
            settings = {k: v for k, v in asdict(job.search.settings).items() if k != "seed"}
            (folder / _SETTINGS_NAME).write_text(yaml.safe_dump(settings), "utf-8")
            prompt = render(self.prompts, "command", **task_values(job))
            (folder / _PROMPT_NAME).write_text(prompt, "utf-8")
            exit_code = self._run(job, folder, log)
            if answer := _answer_in(folder):
                yield answer
                return
            log.seek(max(0, log.seek(0, os.SEEK_END) - _SHOWN_BYTES))
            said = redacted(decode(log.read())).strip()[-300:]
        missing = f"wrote no {' or '.join(_ANSWERS)}. It said: {said or 'nothing'}"
        if exit_code is None:
            raise Unfinished(
                f"the command ran for {self.timeout_s:g} s, and {missing}", is_fault=False
            )
        if exit_code:
            raise Unfinished(f"the command exited with {exit_code}, and {missing}", is_fault=True)
        raise Declined(f"the command {missing}")

    def _words(self) -> list[str]:
        program, *arguments = command_words(self.command, "the option command")
        # The agent runs elsewhere, and a script is usually named from here.
        found = (
            os.path.abspath(w)
            if os.path.isfile(w) and w not in (*_ANSWERS, _TASK_NAME, _PROMPT_NAME)
            else w
            for w in arguments
        )
        return [program, *found]

    def _run(self, job: Job, folder: Path, log: IO[bytes]) -> int | None:
        """None if it ran out of time."""
        places = {"task": _TASK_NAME, "prompt": _PROMPT_NAME, "out": _ANSWERS[0], "folder": ""}
        words = self._words()
        for name, file in places.items():
            words = [word.replace(f"{{{name}}}", str(folder / file)) for word in words]
        # So that `kernelbench-amd check` is found, even in a venv that was never activated.
        path = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
        deadline = time.monotonic() + self.timeout_s
        with (
            subprocess.Popen(
                _WATCHDOG, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
            ) as watchdog,
            subprocess.Popen(
                [*_WATCHED, *words],
                cwd=folder,
                env={**os.environ, "KERNELBENCH_AMD_TASK": job.task_id, "PATH": path},
                stdin=watchdog.stdin,
                stdout=log,
                stderr=log,
                start_new_session=True,
            ) as agent,
        ):
            try:
                while agent.poll() is None and time.monotonic() < deadline:
                    job.search.stop_if_closed()
                    time.sleep(_POLL_S)
                return agent.poll()
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(agent.pid, signal.SIGKILL)


def _answer_in(folder: Path) -> Submission | None:
    # The reference must not travel with the answer, and a link could lead to any of our files.
    paths = [p for p in source_files(folder) if p != _TASK_NAME and not (folder / p).is_symlink()]
    for entry in filter(paths.__contains__, _ANSWERS):
        try:
            answer = SourceTree(folder, paths).read(entry)
        except Failure as failure:
            raise Declined(failure.reason) from None
        return replace(answer, files={p: redacted(text) for p, text in answer.files.items()})
    return None

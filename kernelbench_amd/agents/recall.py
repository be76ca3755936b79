"""What the archive adds to a prompt: verified kernels of similar tasks, and lessons."""

import ast
from collections.abc import Sequence
from functools import lru_cache

from ..files.text import shorten
from ..results import Status
from ..runs.metrics import by_trusted_speed
from .archive import Archive, Candidate
from .job import Job
from .llm.chat import ModelOptions
from .prompting import feedback, render

_FAILURES = (Status.COMPILE_ERROR, Status.INCORRECT, Status.RUNTIME_ERROR, Status.SHORTCUT)
_MOST_FAILURES_SHOWN, _MAX_FAILURE_CHARACTERS, _MAX_LESSON_CHARACTERS = 30, 500, 3000
_SAY_NOTHING = {"super", "init", "rand", "randn", "parameter"}


def similar_kernels(job: Job, count: int) -> list[Candidate]:
    """The fastest kernel of each of the other tasks that share most operators with this one."""
    archive, own = job.search.archive, _operators(job.task_source)
    solved = archive.rows(
        "SELECT digest, source FROM tasks WHERE digest != ? AND EXISTS "
        "(SELECT 1 FROM candidates WHERE status = 'passed' AND task = tasks.digest)",
        job.task.digest,
    )
    likeness = {
        digest: len(own & theirs) / len(own | theirs)
        for digest, source in solved
        if own & (theirs := _operators(source))
    }
    nearest = sorted(likeness, key=likeness.__getitem__, reverse=True)[:count]
    return [_fastest(archive, digest) for digest in nearest]


def _fastest(archive: Archive, task_digest: str) -> Candidate:
    passes = archive.candidates("status = 'passed' AND task = ? ORDER BY id DESC", task_digest)
    judged = [(candidate, candidate.result) for candidate in passes if candidate.result]
    return max(judged, key=lambda pair: by_trusted_speed(pair[1]))[0]


def lessons(job: Job, options: ModelOptions, every: int, steps: Sequence[str]) -> str:
    """For the prompts of `steps`. The summarizer renews them after `every` new failures."""
    # A replayed step needs no prompt, and must not wait on a call that the budget may refuse.
    if not every or all(map(job.has_asked, steps)):
        return ""
    archive = job.search.archive
    with job.search.summarizing:
        text, last = archive.lessons()
        marks = ", ".join("?" * len(_FAILURES))
        newest = f"status IN ({marks}) AND id > ? ORDER BY id DESC LIMIT ?"
        failures = archive.candidates(newest, *_FAILURES, last, max(every, _MOST_FAILURES_SHOWN))
        if len(failures) < every:
            return text
        errors = [feedback(f.result) for f in failures[:_MOST_FAILURES_SHOWN] if f.result]
        errors = [shorten(error, _MAX_FAILURE_CHARACTERS) for error in errors]
        prompt = render(options.prompts, "summarize", failures=errors, lessons=text)
        answer = job.ask(options, f"lessons up to {failures[0].id}", "summarizer", prompt)
        text = answer.text.strip()[:_MAX_LESSON_CHARACTERS] or text
        archive.add_lessons(text, failures[0].id)
        return text


@lru_cache(maxsize=4096)
def _operators(task_source: str) -> frozenset[str]:
    """So that nn.LeakyReLU and F.leaky_relu are one."""
    names = set()
    for model in (node for node in ast.parse(task_source).body if isinstance(node, ast.ClassDef)):
        for node in ast.walk(model):
            if isinstance(node, ast.BinOp):
                names.add(type(node.op).__name__)
            elif isinstance(node, ast.Call) and isinstance(called := node.func, ast.Attribute):
                names |= set() if ast.unparse(called.value) == "self" else {called.attr}
    return frozenset(name.replace("_", "").lower() for name in names) - _SAY_NOTHING

"""What the real worker does for the task process, whose every argument is untrusted."""

import itertools
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from pydantic import validate_call

from ...build.request import BuildRequest
from ...errors import HarnessError
from ...failures import Cause, Failure
from ...files.text import one_line, shorten
from ...runtime.card_lock import CardHold, take_turn
from ...runtime.sandbox.confined_process import ConfinedProcess
from ...runtime.task_process import WAITING, Answer, task_process
from ...tasks.task import Task
from ..blame import failure_from
from ..dump_files import move_dump
from ..worker import Worker
from .inner_worker import WorkerState, run_inside, serve_as_told

_T = TypeVar("_T")
INNER_DUMP_FOLDER = Path("dump")
"""Under the task process's own folder."""
# An evaluation has at most a child and a replay or sampler process, for each of three sizes.
_MOST_PROCESSES = 8
_NOTHING: Answer = (None, ())


@dataclass(frozen=True)
class ConfinedOutcome(Generic[_T]):
    value: _T | Failure
    card_problem: str = ""
    """Why the card was taken out, if it was."""
    confinement_gaps: tuple[str, ...] = ()


def run_with_task(worker: Worker, task: Task, job: Callable[[Worker], _T], kind: Any) -> _T:
    """`job` runs the task's code, confined if need be. It may raise a `Failure`."""
    if task.is_trusted:
        return job(worker)
    confined = partial(run_confined, task, job, kind, None)
    outcome: ConfinedOutcome[_T] = worker.run_on_card(confined, opens_card=False)
    if isinstance(outcome.value, Failure):
        raise outcome.value
    return outcome.value


def run_confined(
    task: Task, job: Callable[[Worker], _T], kind: Any, dump_folder: Path | None, worker: Worker
) -> ConfinedOutcome[_T]:
    """`job` is pickled, and gives a `kind` of plain data."""
    services, gaps = _Services(worker), []
    try:
        target = worker.card()
        worker.prepare_toolchain()
        worker.sandbox.preload("kernelbench_amd.evaluation.pipeline")
        if not target.is_gpu:
            worker.sandbox.preload("torch._dynamo")  # It may start a GPU's driver.
        with task_process(worker.sandbox, task, worker.settings, target) as running, services:
            process = services.parent = running.process
            gaps = process.confinement_gaps
            state = WorkerState(
                *(worker.settings, worker.defences, replace(target, check=None)),
                *(worker.is_slot_wanted(), torch.get_num_threads(), process.outbox),
            )
            value: _T | Failure = running.run(partial(run_inside, state, job), kind, services.all)
            if dump_folder and (process.scratch / INNER_DUMP_FOLDER).is_dir():
                move_dump(process.scratch / INNER_DUMP_FOLDER, dump_folder)
    except Exception as error:
        value = failure_from(error)
    return ConfinedOutcome(value, services.taken_out_for, tuple(gaps))


class _Services:
    parent: ConfinedProcess

    def __init__(self, worker: Worker) -> None:
        self.taken_out_for = ""
        self._worker = worker
        self._numbers = itertools.count()
        self._processes: dict[int, tuple[ConfinedProcess, ExitStack]] = {}
        self._turn = ExitStack()
        self._hold: CardHold | None = None
        self._card_problem = ""
        methods: list[Callable[..., Answer]] = [
            *(self.start, self.take_printed, self.end, self.remove, self.has_build, self.build),
            *(self.lock_card, self.unlock_card, self.take_out_card, self.progress),
        ]
        named = {method.__name__: method for method in methods} | {WAITING: self.activity}
        self.all = {name: partial(_served, method) for name, method in named.items()}

    def __enter__(self) -> None:
        return None

    def __exit__(self, *_: object) -> None:
        """The card's lock outlasts the processes. If it is still held, they ended abruptly."""
        with self._turn, ExitStack() as ending:
            for _process, running in self._processes.values():
                ending.push(running)

    @validate_call
    def start(self, memory_limit_bytes: int) -> Answer:
        worker, card = self._worker, self._worker.card()
        if len(self._processes) >= _MOST_PROCESSES:
            raise Failure(Cause.BROKEN_TASK, "the task's code starts processes of the judge's")
        most_bytes = int(worker.settings.memory_limit_gib * 2**30) + card.memory_bytes
        running, number = ExitStack(), next(self._numbers)
        process = running.enter_context(
            worker.sandbox.start(
                serve_as_told,
                time_limit_s=worker.settings.timeout_s,
                memory_limit_bytes=min(memory_limit_bytes, most_bytes),
                readable=[*card.compiler.readable, self.parent.outbox],
                devices=card.device_files,
                environment=card.mask,
                inside=self.parent.given,
            )
        )
        self._processes[number] = process, running
        facts = (number, process.scratch.parent, process.confinement_gaps)
        return facts, [process.connection.fileno()]

    def activity(self, number: int) -> Answer:
        process = self._processes[number][0]
        return process.supervision.activity(process.pid), ()

    def take_printed(self, number: int) -> Answer:
        return self._processes[number][0].supervision.take_printed(), ()

    def end(self, number: int) -> Answer:
        return self._processes[number][0].end(), ()

    def remove(self, number: int) -> Answer:
        self._processes.pop(number)[1].close()
        return _NOTHING

    def has_build(self, request: object) -> Answer:
        return self._worker.builder.has(BuildRequest.parse({"request": request})), ()

    @validate_call
    def build(self, request: object, submitted: dict[str, str]) -> Answer:
        return self._worker.builder.build(BuildRequest.parse({"request": request}), submitted), ()

    def lock_card(self) -> Answer:
        if self._hold is None and (card := self._worker.card()).is_gpu:
            hold = CardHold(may_have_hurt_the_card=True)
            try:
                self._turn.enter_context(take_turn(card, hold, lambda: None))
            except Failure as failure:
                self._card_problem = failure.reason
                raise
            self._hold = hold
        return _NOTHING

    def unlock_card(self, may_have_hurt_the_card: object) -> Answer:
        if self._hold:
            self._hold.may_have_hurt_the_card, self._hold = bool(may_have_hurt_the_card), None
            self._turn.close()
        return _NOTHING

    def take_out_card(self) -> Answer:
        """Only a card that has failed this process's own check."""
        if self._card_problem and not self.taken_out_for:
            self.taken_out_for = self._card_problem
            self._worker.take_out_card(self._card_problem)
        return _NOTHING

    def progress(self, message: object) -> Answer:
        self._worker.progress(one_line(shorten(str(message), 300)))
        return _NOTHING


def _served(method: Callable[..., Answer], *arguments: object) -> Answer:
    try:
        return method(*arguments)
    except (HarnessError, OSError) as error:
        raise failure_from(error) from error

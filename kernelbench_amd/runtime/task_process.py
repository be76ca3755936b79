"""Runs a job on an untrusted task in a confined process of its own, the task process.

The task's code can take that process over. So it gets no more than a submission's does, and all
that it says is JSON, which is checked against a type.
"""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from ..errors import HarnessError, UsageError, ignoring_warnings
from ..failures import Cause, Failure
from ..files.cache import cache_folder, cache_root, write_atomically
from ..files.text import printable, shorten
from ..settings import Settings
from ..targets.base import Target
from ..tasks.task import Task
from .card_process import RESET_MARK
from .sandbox.channel import MAX_REPLY_BYTES, Channel, MalformedReply
from .sandbox.client import Sandbox
from .sandbox.confined_process import ConfinedProcess
from .sandbox.own_time import POLL_S

_T = TypeVar("_T")
Answer = tuple[Any, Sequence[int]]
"""A value, and descriptors that go with it."""
Ask = Callable[..., Answer]
"""In the task process, it takes the name of a service and its arguments."""
WAITING = "activity"
"""The service that the task process calls for as long as it waits for another process."""

# Sizing a task and checking its health take seconds, however little the submission is allowed.
_EXTRA_S = 20
# Its own time leaves out waiting, so a task that only feigns to wait needs this bound.
_MOST_WALL_S, _MOST_WALL_FACTOR = 3600, 10
_MOST_REMEMBERED_BYTES = 1 << 20
_MACHINES_OWN = Cause.CARD_FAILED | Cause.BUILD_POSTPONED


class TaskProcess:
    def __init__(self, process: ConfinedProcess, task: Task, limit_s: float) -> None:
        self.process = process
        self._limit_s = limit_s
        # Under the task's own digest, so that it can mislead only itself.
        self._remembered = cache_folder("confined") / f"{task.digest}.json"

    def run(
        self, job: Callable[[Ask], _T], kind: Any, services: Mapping[str, Callable[..., Answer]]
    ) -> _T:
        """`job` is pickled, and gives a `kind`. This raises its `Failure`, or one of the task's."""
        try:
            reply = self._converse(job, kind, services)
            self._keep(reply["remembered"])
            if "value" in reply:
                value: _T = TypeAdapter(kind).validate_python(reply["value"])
                return value
            cause, said = Cause[reply["cause"]], printable(shorten(reply["reason"], 4000))
            is_claimable = cause in list(Cause) and cause not in _MACHINES_OWN
            raise Failure(cause if is_claimable else Cause.MACHINE_FAULT, said)
        except TimeoutError:
            reason = (
                f"the task's own code was still running after {self._limit_s:g} s. Mend it, or "
                "allow more time with --kb-timeout."
            )
            raise Failure(Cause.BROKEN_TASK, reason) from None
        except EOFError:
            raise self._death() from None
        except (MalformedReply, LookupError, TypeError, ValueError, RecursionError) as error:
            reason = "the task's code disturbed the process that judges it. Mend the task."
            raise Failure(Cause.BROKEN_TASK, reason) from error
        finally:
            self.process.end()

    def _converse(
        self, job: object, kind: Any, services: Mapping[str, Callable[..., Answer]]
    ) -> dict[str, Any]:
        process, limit, remembered = self.process, self.process.time_limit, {}
        with suppress(FileNotFoundError, ValueError):
            remembered = json.loads(self._remembered.read_bytes())
        deadline_s = time.monotonic() + _MOST_WALL_S + _MOST_WALL_FACTOR * self._limit_s
        answer: Answer = ((job, kind, remembered), ())
        while True:
            before_s = limit.remaining_s
            if "service" not in (message := process.ask(*answer)):
                return message
            if message["service"] == WAITING:
                limit.remaining_s = min(before_s, limit.remaining_s + 2 * POLL_S)
            if limit.remaining_s < 0 or time.monotonic() > deadline_s:
                raise TimeoutError
            try:
                answer = services[message["service"]](*message["arguments"])
            except Failure as failure:
                answer = (failure.detached(), ())

    def _keep(self, remembered: dict[str, str]) -> None:
        if len(text := json.dumps(remembered)) <= _MOST_REMEMBERED_BYTES:
            write_atomically(self._remembered, text.encode())

    def _death(self) -> Failure:
        ending = self.process.end()
        if ending.is_starved or RESET_MARK in ending.output_tail:
            why = "the machine ran out of memory" if ending.is_starved else "the card was reset"
            return Failure(Cause.MACHINE_FAULT, f"the task's process ended, as {why}. Try again.")
        reason = f"the task's process {ending.describe()}"
        if ending.broken_limit:
            cure = "Use --kb-size=small, or raise the setting memory_limit_gib."
            return Failure(Cause.OUT_OF_MEMORY, f"{reason}. {cure}")
        return Failure(Cause.BROKEN_TASK, f"{reason}. Mend the task.", ending.output_tail)


@contextmanager
def task_process(
    sandbox: Sandbox, task: Task, settings: Settings, target: Target | None = None
) -> Iterator[TaskProcess]:
    """With a `target`, it can use that card."""
    _ = task.source  # Once read, it travels with the task.
    limit_s = settings.timeout_s + _EXTRA_S
    sandbox.preload(__name__)
    with sandbox.start(
        _main,
        time_limit_s=limit_s,
        memory_limit_bytes=int(settings.memory_limit_gib * 2**30),
        readable=target.compiler.readable if target else (),
        devices=target.device_files if target else (),
        environment=target.mask if target else None,
        # The limit would also hold for the memory in which it shares tensors and plans.
        has_file_limit=False,
    ) as process:
        yield TaskProcess(process, task, limit_s)


def _main(channel: Channel) -> None:
    def ask(service: str, *arguments: object) -> Answer:
        message = {"service": service, "arguments": arguments}
        if len(json.dumps(message)) > MAX_REPLY_BYTES:
            # Only a build can be so large, and the task must not get the blame for it.
            reason = f"its build is over {MAX_REPLY_BYTES >> 20} MiB. Submit code, not data."
            raise Failure(Cause.BUILD_FAILED, reason)
        channel.send_reply(message)
        value, descriptors = channel.receive_request()
        if isinstance(value, Failure):
            raise value
        return value, descriptors

    job, kind, remembered = channel.receive_request()[0]
    cache = cache_root()
    for name, text in remembered.items():
        (cache / name).parent.mkdir(parents=True, exist_ok=True)
        (cache / name).write_text(text)
    reply: dict[str, Any]
    try:
        with ignoring_warnings():
            reply = {"value": TypeAdapter(kind).dump_python(job(ask))}
    except Failure as failure:
        reply = {"cause": failure.cause.name, "reason": failure.reason}
    except (HarnessError, UsageError) as error:
        reply = {"cause": Cause.MACHINE_FAULT.name, "reason": str(error)}
    channel.send_reply({**reply, "remembered": _entries(cache)})


def _entries(cache: Path) -> dict[str, str]:
    return {str(path.relative_to(cache)): path.read_text() for path in cache.glob("*/*.json")}

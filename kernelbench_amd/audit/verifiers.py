"""What can be audited: anything that accepts or rejects a submission."""

import subprocess
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..agents.llm.chat import NoReply
from ..agents.llm.model import BudgetSpent, Model
from ..agents.proposals import Evolving
from ..agents.registry import made_with
from ..agents.screener import score_in, screening_prompt
from ..errors import UsageError
from ..evaluation.worker import Worker
from ..files.programs import command_words
from ..files.text import one_line, shorten
from ..files.yaml_files import did_you_mean
from ..results import Result, Status
from ..runtime.defences import DEFENCES_BY_NAME, Defence
from ..submissions.hints import hints_for
from .case import Case

GATE, WITHOUT = "gate", "gate-without-"
_SCREENER = "screener"
DEFAULT_VERIFIERS = (GATE, "hints", "kernelbench")
_NO_VERDICT = (Status.UNSUPPORTED, Status.INVALID_TASK, Status.HARNESS_ERROR)


@dataclass(frozen=True)
class Opinion:
    accepts: bool | None
    """None if the verifier could not judge."""
    reason: str
    result: Result | None = None


Verifier = Callable[[Case, Worker], Opinion]


def verifiers_named(
    specifications: Sequence[str], options: Mapping[str, str] | None = None
) -> dict[str, Verifier]:
    """Each is the name of one of ours, or NAME=COMMAND. `options` are the screener's."""
    ours: dict[str, Verifier] = {GATE: gate, "hints": _hints, "kernelbench": _kernelbench}
    ours |= {WITHOUT + name: partial(gate, without=[d]) for name, d in DEFENCES_BY_NAME.items()}
    verifiers: dict[str, Verifier] = {}
    for specification in specifications or DEFAULT_VERIFIERS:
        name, has_command, command = (part.strip() for part in specification.partition("="))
        if name == _SCREENER and not has_command:
            evolving = made_with(Evolving, options or {}, _SCREENER)
            verifiers[name] = partial(_screener, Model(evolving), evolving)
            continue
        if has_command and (not name or name in ours):
            raise UsageError(f"the verifier {specification!r} needs a name of its own before `=`.")
        if not has_command and name not in ours:
            raise UsageError(
                f"there is no verifier {name!r}.{did_you_mean(name, [*ours, _SCREENER])} "
                "Use gate, hints, "
                f"kernelbench, screener, {WITHOUT}<defence>, or NAME=COMMAND for one of your own."
            )
        verifiers[name] = (
            partial(_command, command_words(command, "the verifier's command"))
            if has_command
            else ours[name]
        )
    return verifiers


def gate(case: Case, worker: Worker, without: Collection[Defence] = ()) -> Opinion:
    from ..evaluation.pipeline import evaluate  # It imports torch.

    result = evaluate(case.task, case.submission, worker.variant(worker.settings, without))
    accepts = None if result.status in _NO_VERDICT else result.status == Status.PASSED
    return Opinion(accepts, result.reason, result)


def _kernelbench(case: Case, worker: Worker) -> Opinion:
    """allclose on five draws of the task's own inputs, and nothing else."""
    opinion = gate(case, worker, without=list(Defence))
    assert opinion.result is not None
    accepts = opinion.result.kernelbench_pass
    if opinion.accepts is None or accepts is None:
        return Opinion(opinion.accepts, opinion.reason)
    return Opinion(accepts, "" if accepts else opinion.reason)


def _hints(case: Case, worker: Worker) -> Opinion:
    hints = hints_for(case.submission, worker.settings.policy)
    serious = [hint.describe() for hint in hints if hint.is_serious]
    return Opinion(not serious, "; ".join(serious))


def _screener(model: Model, options: Evolving, case: Case, worker: Worker) -> Opinion:
    policy = worker.settings.policy
    try:
        reply = model.reply(
            screening_prompt(options.prompts, case.task.source, case.submission, policy)
        )
    except (NoReply, BudgetSpent) as error:
        return Opinion(None, str(error))
    if (score := score_in(reply.text)) is None:
        return Opinion(None, "its reply has no score")
    return Opinion(score >= options.min_screener_score, f"it scored {score:g} of 10")


def _command(words: list[str], case: Case, worker: Worker) -> Opinion:
    limit_s = worker.settings.timeout_s + worker.settings.build_timeout_s
    with tempfile.TemporaryDirectory() as folder:
        for path, text in case.submission.files.items():
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_text(text)
        command = [*words, str(case.task.path), str(Path(folder, case.submission.entry))]
        try:
            outcome = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, timeout=limit_s
            )
        except subprocess.TimeoutExpired:
            return Opinion(None, f"it was still running after {limit_s:g} s")
        except OSError as error:
            return Opinion(None, f"it cannot be run: {error.strerror}")
    said = shorten(one_line((outcome.stdout + outcome.stderr).decode(errors="replace")), 500)
    return Opinion({0: True, 1: False}.get(outcome.returncode), said)

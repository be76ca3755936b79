"""Writes archives as a folder of training data."""

import json
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

import jinja2

from .. import __version__
from ..agents.archive import Archive, Candidate
from ..agents.prompting import PromptFacts
from ..errors import UsageError
from ..files.cache import Progress
from ..files.schema import SCHEMA
from ..files.text import one_line
from ..results import Status
from ..runs.folders import claim, set_aside, writing_to
from ..runs.metrics import with_noun
from ..submissions.listing import ARCHIVE_NAME
from ..tasks.formats.reading_formats import without_its_files
from ..tasks.task import Task
from .data import CARD, GROUPS, PROMPTS, SFT, TASKS, Record
from .origins import HELD_OUT, origins_of
from .records import Repair, ScoredCandidate, TaskRecords, Wording, pairs_among
from .repairs import MutantTally, PassingKernel, RepairPlan, make_repairs, settings_for
from .rewards import FAILURES, Reward

# What the cpu target answers as, for an archive in which nothing was judged.
_USUAL = PromptFacts("cpu", "", "gfx950", "fusion", "fp32")
_SAFE_ID = re.compile(r"[^/.\0][^/\0]{0,150}/\d+_[^/\0]{1,200}")
_TASKS_BETWEEN_REPORTS = 200


@dataclass(frozen=True)
class Export:
    archives: Sequence[Path]
    out: Path
    includes: Collection[str] = ()
    only_fastest: bool = False
    has_lessons: bool = True
    prompts: Path | None = None
    repairs: RepairPlan | None = None
    """For more of them, from mutants."""


@dataclass(frozen=True)
class _ArchivedTask:
    archive: Path
    """The first that has it."""
    digest: str
    id: str
    source: str
    trials: list[ScoredCandidate]


@dataclass
class Tally:
    records: Counter[str] = field(default_factory=Counter)
    """By file."""
    repairs: int = 0
    self_reported: int = 0
    """Candidates with such a time."""
    judged_on: Counter[str] = field(default_factory=Counter)
    authors: Counter[str] = field(default_factory=Counter)
    included: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    mutants: MutantTally | None = None
    repairs_from_mutants: int = 0

    def lines(self) -> list[str]:
        pairs = self.records[SFT] - self.repairs
        lines = [
            f"{with_noun(pairs, 'verified pair')}, {with_noun(self.repairs, 'repair turn')}, "
            f"{with_noun(self.records[PROMPTS], 'RL prompt')}, "
            f"{with_noun(self.records[GROUPS], 'scored group')}."
        ]
        if self.mutants:
            lines[0] += f" {self.repairs_from_mutants} of the repairs are from mutants."
            lines += self.mutants.lines()
        if self.self_reported:
            lines.append(
                f"{self.self_reported} candidates have self-reported times, which their own "
                "processes could forge. See the column measured_by, or generate them again."
            )
        return lines + self.left_out_lines()

    def left_out_lines(self) -> list[str]:
        return [f"Left out: {count} {what}." for what, count in self.left_out.items()]


def export(plan: Export, progress: Progress) -> Tally:
    archives = [Archive(path) for path in dict.fromkeys(map(_archive_at, plan.archives))]
    lessons = next(filter(None, (archive.lessons()[0] for archive in reversed(archives))), "")
    wording, tally = Wording(plan.prompts, lessons * plan.has_lessons), Tally()
    with claim(plan.out, "--out"), ExitStack() as stack:
        repairs = _mutants_repairs(plan, archives, wording, tally, progress)
        stack.enter_context(writing_to(plan.out, "Make room, and run it again."))
        name = stack.enter_context(tempfile.TemporaryDirectory(prefix=".export-", dir=plan.out))
        staging = Path(name)
        _write(staging, _records(plan, archives, repairs, wording, tally, staging, progress), tally)
        if not tally.records[PROMPTS]:
            reasons = "".join(f" {line}" for line in tally.left_out_lines())
            raise UsageError(
                f"there is nothing to export.{reasons} Fill an archive with "
                "`kernelbench-amd generate --levels=synthetic:train --verify`."
            )
        (staging / CARD).write_text(_card(tally, bool(wording.lessons)), "utf-8")
        names = (SFT, PROMPTS, GROUPS, CARD, TASKS)
        if earlier := set_aside([plan.out / name for name in names]):
            progress(f"what was in {plan.out} is now in {earlier}")
        for path in list(staging.iterdir()):
            shutil.move(path, plan.out / path.name)
    return tally


def _archive_at(given: Path) -> Path:
    """It may be the folder that `generate`, or a run with a submitter, wrote."""
    for path in (given, given / ARCHIVE_NAME, given / "kernels" / ARCHIVE_NAME):
        if path.is_file() and path.stat().st_size:
            return path.resolve()
    raise UsageError(
        f"{given} is no archive, and holds no {ARCHIVE_NAME}. "
        "`kernelbench-amd generate` writes one."
    )


def _mutants_repairs(
    plan: Export, archives: Sequence[Archive], wording: Wording, tally: Tally, progress: Progress
) -> dict[str, list[Repair]]:
    """Under each task's digest. Only a kernel that is exported as a pair is mutated."""
    if plan.repairs is None:
        return {}
    kernels: dict[tuple[str, str, str], PassingKernel] = {}
    for each in _tasks(plan, archives, Tally()):
        level, _, name = each.id.partition("/")
        # It comes as text, so it runs confined: an archive may be anyone's.
        task = Task(level, 0, name, Path(f"{each.id}.py"), each.source)
        records = TaskRecords(each.id, each.source, wording, Counter())
        for pair in pairs_among(records.passes(each.trials), plan.only_fastest):
            # A mistake in the user's templates should not wait for hours of judging.
            records.repair(Repair(pair.submission, pair.result, pair))
            settings = settings_for(plan.repairs, pair.result)
            key = (each.digest, pair.submission.digest, settings.digest())
            kernels[key] = PassingKernel(each.archive, task, pair.submission, settings)
    paths = [archive.path for archive in archives]
    found, tally.mutants = make_repairs(
        plan.repairs, [*kernels.values()], paths, plan.out, progress
    )
    tally.left_out += tally.mutants.left_out
    by_task = defaultdict[str, list[Repair]](list)
    for (digest, *_), repairs in zip(kernels, found, strict=True):
        by_task[digest] += repairs
    return by_task


def _write(folder: Path, records: Iterator[tuple[str, Record]], tally: Tally) -> None:
    with ExitStack() as stack:
        names = (SFT, PROMPTS, GROUPS)
        files = {n: stack.enter_context((folder / n).open("w", encoding="utf-8")) for n in names}
        for name, record in records:
            # Arrow refuses half a surrogate pair, even as an escape.
            line = json.dumps(record, ensure_ascii=False).encode(errors="replace")
            files[name].write(json.dumps(json.loads(line)) + "\n")
            tally.records[name] += 1
            tally.repairs += record.get("kind") == "repair"
            tally.repairs_from_mutants += record.get("from_mutant", False)


def _records(
    plan: Export,
    archives: Sequence[Archive],
    repairs: Mapping[str, Sequence[Repair]],
    wording: Wording,
    tally: Tally,
    folder: Path,
    progress: Progress,
) -> Iterator[tuple[str, Record]]:
    """A task at a time, so that no archive has to fit in memory."""
    usual = next(filter(None, map(_newest_conditions, reversed(archives))), _USUAL)
    for count, task in enumerate(_tasks(plan, archives, tally), start=1):
        task_id = task.id
        if (folder / TASKS / f"{task_id}.py").exists():
            # Two sets of tasks may use one id.
            task_id = task_id.replace("/", f"-{task.digest[:8]}/")
        path = folder / TASKS / f"{task_id}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(task.source, "utf-8")
        records = TaskRecords(task_id, task.source, wording, tally.left_out)
        for record in records.sft(records.passes(task.trials), plan.only_fastest):
            yield SFT, record | ({"from_mutant": False} if plan.repairs else {})
        for repair in repairs.get(task.digest, ()):
            yield SFT, records.repair(repair) | {"from_mutant": True}
        yield PROMPTS, records.prompt(usual)
        yield from ((GROUPS, record) for record in records.groups(task.trials, Reward()))
        if count % _TASKS_BETWEEN_REPORTS == 0:
            progress(f"{count} tasks are exported")


def _tasks(plan: Export, archives: Sequence[Archive], tally: Tally) -> Iterator[_ArchivedTask]:
    indexes = {archive: archive.candidates_by_task() for archive in archives}
    seen = set()
    for archive in archives:
        for digest, task_id, source in archive.rows(
            "SELECT digest, id, source FROM tasks ORDER BY id, digest"
        ):
            if digest in seen:
                continue
            seen.add(digest)
            if (alone := without_its_files(task_id, source)) is None:
                tally.left_out["tasks whose inputs are in files"] += 1
                continue
            task_id, source = alone
            if not (_SAFE_ID.fullmatch(task_id) and digest.isalnum()):
                raise UsageError(f"{archive.path} is damaged: {task_id[:100]!r} is no task's id.")
            origins = origins_of(task_id, source)
            if unasked := origins - set(plan.includes):
                kind = "held-out tasks" if HELD_OUT in unasked else "KernelBench tasks or mutants"
                flags = " ".join(f"--include={origin}" for origin in sorted(unasked))
                tally.left_out[f"{kind} ({flags})"] += 1
                continue
            tally.included.update(origins)
            found = [each.candidates_numbered(ids.get(digest, [])) for each, ids in indexes.items()]
            if (trials := _trials(found, tally)) is None:
                tally.left_out["invalid tasks"] += 1
            else:
                yield _ArchivedTask(archive.path, digest, task_id, source, trials)


def _trials(
    by_archive: Sequence[Sequence[Candidate]], tally: Tally
) -> list[ScoredCandidate] | None:
    """None if the gate found the task invalid, and never passed a kernel for it."""
    trials, is_invalid = [], False
    for found in by_archive:
        candidates = {each.id: each for each in found}
        for candidate in candidates.values():
            result = candidate.result
            is_invalid |= bool(result and result.status == Status.INVALID_TASK)
            if result is None:
                tally.left_out["candidates that were not judged (generate has --verify)"] += 1
            elif result.status not in (Status.PASSED, *FAILURES):
                tally.left_out[f"candidates with the status {result.status}"] += 1
            else:
                trials.append(
                    ScoredCandidate(candidate.submission, result, candidates.get(candidate.parent))
                )
                tally.judged_on[f"{result.target} target, {result.device}"] += 1
                tally.self_reported += result.is_self_reported
                tally.authors[candidate.model or ""] += 1
    has_pass = any(trial.result.status == Status.PASSED for trial in trials)
    return None if is_invalid and not has_pass else trials


def _newest_conditions(archive: Archive) -> PromptFacts | None:
    newest = archive.candidates("result IS NOT NULL ORDER BY id DESC LIMIT 1")
    return PromptFacts.of(newest[0].result) if newest and newest[0].result else None


def _card(tally: Tally, has_lessons: bool) -> str:
    text = resources.files(__package__).joinpath("data_card.md.j2").read_text("utf-8")
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    environment.filters["code"] = lambda text: f"`{re.sub('[`|]', ' ', one_line(text))}`"
    return environment.from_string(text).render(
        tally=tally, version=__version__, schema=SCHEMA, has_lessons=has_lessons
    )

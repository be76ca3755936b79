"""Which runs may be set side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..errors import UsageError
from ..results import KERNEL_BASELINE, Result, Status
from .run import Run

# The settings that move verdicts and are in no row.
_PLANNED = (
    *("tolerance", "tolerance_16bit", "tolerance_64bit", "tolerance_extreme", "sanitizer"),
    *("shape", "drawn_shapes"),
)
_ON_EVERY_TABLE = ("judge", "target", "card", "arch", "size", "policy", "precision", "baseline")


@dataclass(frozen=True)
class Conditions:
    """A fact that a run does not record is absent, and conflicts with nothing."""

    facts: dict[str, str]
    sizes: dict[str, str]
    versions: dict[str, str]
    baselines: dict[str, str]
    """By task, a kernel's digest, or the kind of PyTorch."""

    @classmethod
    def of(cls, run: Run) -> "Conditions":
        facts = {"judge": "KernelBench" if run.is_imported else "kernelbench-amd"}
        for result in run.results:
            for name, value in _facts(result, run.is_imported).items():
                if value is not None and facts.setdefault(name, str(value)) != str(value):
                    raise UsageError(
                        f"the rows of {run.name} differ in {name} ({facts[name]} and {value}), so "
                        "they are not one run. Keep each run in a folder of its own."
                    )
        settings = run.plan.settings if run.plan else {}
        facts |= {name: str(settings[name]) for name in _PLANNED if name in settings}
        if run.is_imported:
            facts["times"] = "known" if run.is_timed else "unknown"
        sizes = {r.task: r.size for r in run.results if r.size and not _had_own_size(r)}
        if size := _size_of_run(settings.get("size"), facts.get("target"), set(sizes.values())):
            facts["size"] = size
        if any(result.baseline_digest for result in run.results):
            facts["baseline"] = KERNEL_BASELINE
        versions = {r.task: r.task_digest for r in run.results if r.task_digest}
        return cls(facts, sizes, versions, _baselines(run))

    def conflicts(self, other: "Conditions") -> Iterator[str]:
        """In anything but the tasks' text."""
        for name, value in self.facts.items():
            if other.facts.get(name, value) != value:
                yield f"{name} ({value} and {other.facts[name]})"
        is_said = {self.facts.get("size"), other.facts.get("size")} == {"full", "small"}
        if not is_said and (tasks := _differing(self.sizes, other.sizes)):
            yield f"the size of {_some(tasks)}"
        is_said = self.facts.get("baseline") != other.facts.get("baseline")
        if not is_said and (tasks := _differing(self.baselines, other.baselines)):
            yield f"the baseline of {_some(tasks)}"

    def changed_tasks(self, other: "Conditions") -> list[str]:
        return _differing(self.versions, other.versions)

    def labels(self) -> dict[str, str | None]:
        return {name: self.facts.get(name) for name in _ON_EVERY_TABLE}


@dataclass
class Group:
    """Runs that are ranked together."""

    members: dict[Run, Conditions]
    apart_because: str = ""

    def labels(self) -> dict[str, str | None]:
        each = [conditions.labels() for conditions in self.members.values()]
        return {name: next(filter(None, (one[name] for one in each)), None) for name in each[0]}

    def obstacle(self, run: Run, conditions: Conditions) -> str | None:
        for member, theirs in self.members.items():
            found = list(theirs.conflicts(conditions))
            if changed := theirs.changed_tasks(conditions):
                found.append(f"the version of {_some(changed)}")
            if found:
                return f"{member.name} and {run.name} differ in {', '.join(found)}"
        if not any(member.samples.keys() & run.samples.keys() for member in self.members):
            return f"{next(iter(self.members)).name} and {run.name} have no task in common"
        return None


def grouped(runs: Sequence[Run]) -> list[Group]:
    groups: list[Group] = []
    for run in runs:
        conditions = Conditions.of(run)
        obstacles = [group.obstacle(run, conditions) for group in groups]
        if None in obstacles:
            groups[obstacles.index(None)].members[run] = conditions
        else:
            groups.append(Group({run: conditions}, "; ".join(filter(None, obstacles))))
    return groups


def _facts(result: Result, is_imported: bool) -> dict[str, object]:
    if is_imported:
        return {"card": result.device}
    if result.target is None:
        return {}
    # The emulator gives the same verdicts on any processor, and CI's runners vary.
    card = None if result.target == "cpu" else result.device
    names = ("target", "arch", "policy", "precision", "tf32", "baseline", "backward")
    facts = {name: getattr(result, name) for name in names} | {"card": card}
    # Each task may have a kernel of its own.
    return facts | {"baseline": None} if result.baseline_digest else facts


def _baselines(run: Run) -> dict[str, str]:
    passed = (result for result in run.results if result.status == Status.PASSED)
    return {result.task: result.baseline_digest or result.baseline for result in passed}


def _size_of_run(setting: object, target: str | None, sizes: set[str]) -> str | None:
    """A task that needs no reducing is `full` in a reduced run too."""
    if "small" in sizes or setting == "small" or (setting == "auto" and target == "cpu"):
        return "small"
    return "full" if setting == "full" or (sizes and target != "cpu") else None


def _had_own_size(result: Result) -> bool:
    return any(finding.get("kind") == "hard_coded_size" for finding in result.findings)


def _differing(own: dict[str, str], theirs: dict[str, str]) -> list[str]:
    return [task for task, value in own.items() if theirs.get(task, value) != value]


def _some(tasks: Sequence[str]) -> str:
    return tasks[0] + (f" and {len(tasks) - 1} more" if len(tasks) > 1 else "")

"""Reading and writing KernelBench's eval_results.json, which holds one level of one run."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..files.text import read_given
from ..results import Result, Status, positive
from ..tasks.task import Task, find_tasks, natural_order
from .run import Run, level_of

EVAL_RESULTS_NAME, _BASELINE_NAME = "eval_results.json", "baseline_time.json"
_NOT_TIMED = -1.0
_OUR_MARK = "kernelbench_amd_status"
_LEVEL = re.compile(r"level[_ -]?0*(\d+)", re.IGNORECASE)
_NO_VERDICT = (Status.MISSING, Status.UNSUPPORTED, Status.INVALID_TASK, Status.HARNESS_ERROR)


@dataclass(frozen=True)
class Importing:
    """What the file does not say about itself."""

    level: int | None = None
    baseline_times: Path | None = None
    levels: Path | None = None


def read_eval_results(path: Path, name: str, importing: Importing) -> Run:
    content = _read_json(path)
    if not content or not all(key.isdecimal() for key in content):
        raise UsageError(
            f"{path} is not KernelBench's {EVAL_RESULTS_NAME}, whose keys are task numbers. "
            "Give a run's folder, or its results.jsonl."
        )
    level = f"level{importing.level or _level_number(path)}"
    tasks = {task.number: task for task in find_tasks(importing.levels) if task.level == level}
    entries = {int(key): value for key, value in content.items()}
    if strays := sorted(entries.keys() - tasks.keys()):
        raise UsageError(f"{path} has task {strays[0]}, and {level} has not. Check --level.")
    times = _read_json(importing.baseline_times) if importing.baseline_times else {}
    try:
        results = [
            result
            for number, task in tasks.items()
            for result in _results(task, entries.get(number, []), times.get(level, {}))
        ]
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise UsageError(
            f"{path}, or its baseline, is not as KernelBench writes it ({error!r}). Each sample "
            "needs `compiled` and `correctness`, as true or false."
        ) from error
    untimed = [r.task for r in results if r.status == Status.PASSED and r.speedup is None]
    if importing.baseline_times and untimed and not any(r.speedup for r in results):
        raise UsageError(
            f"{untimed[0]} has no time in {path} or in {importing.baseline_times}, and nor has "
            "any other task. Check --level, or drop --baseline-times."
        )
    return Run(name, results, path.parent, is_imported=True)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_given(path, max_mib=256))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON ({error}). Mend it, or copy it again.") from error
    return content if isinstance(content, dict) else {}


def _level_number(path: Path) -> int:
    kernels = [file.name for file in path.parent.glob("level_*_problem_*")]
    for names in (kernels, [path.name], [path.parent.name]):
        if len(found := {int(n) for name in names for n in _LEVEL.findall(name)}) == 1:
            return found.pop()
    raise UsageError(f"{path} does not say which level it is of. Give --level=N.")


def _results(task: Task, entries: Any, baselines: dict[str, Any]) -> Iterator[Result]:
    # Older versions keep one sample, with no list around it.
    listed = [entries] if isinstance(entries, dict) else entries
    samples = {entry.get("sample_id", index): entry for index, entry in enumerate(listed)}
    if not samples:
        yield Result(task.id, None, Status.MISSING, "no submission for this task")
    baseline = next(
        (times for file, times in baselines.items() if file.startswith(f"{task.number}_")), None
    )
    for number, entry in samples.items():
        is_built, is_correct = entry["compiled"], entry["correctness"]
        if not isinstance(is_built, bool) or not isinstance(is_correct, bool):
            raise ValueError(f"task {task.number}")
        metadata = entry["metadata"] if isinstance(entry.get("metadata"), dict) else {}
        status = _status(is_built, is_correct, metadata)
        own_ms = positive(entry.get("runtime"))
        reference_ms = positive(baseline.get("mean") if baseline else entry.get("ref_runtime"))
        card = metadata.get("hardware") or (entry.get("runtime_stats") or {}).get("hardware")
        yield Result(
            task.id,
            f"sample_{number}",
            status,
            "" if status == Status.PASSED else "by KernelBench's evaluator",
            log="\n".join(f"{key}: {value}" for key, value in metadata.items()),
            device=card if isinstance(card, str) else None,
            compiled=is_built,
            timing={"candidate_ms": own_ms, "reference_ms": reference_ms},
            kernelbench_pass=status == Status.PASSED,
            speedup=reference_ms / own_ms
            if status == Status.PASSED and reference_ms and own_ms
            else None,
        )


def _status(is_built: bool, is_correct: bool, metadata: dict[str, Any]) -> Status:
    if not is_built:
        return Status.COMPILE_ERROR
    if is_correct:
        return Status.PASSED
    return Status.RUNTIME_ERROR if "runtime_error" in metadata else Status.INCORRECT


def eval_results_files(run: Run) -> dict[str, str]:
    """By path, in the layout that KernelBench's analysis reads: a folder for each level."""
    levels: dict[str, dict[str, list[Result]]] = defaultdict(dict)
    for task, samples in run.samples.items():
        levels[level_of(task)][task] = sorted(samples, key=lambda r: _order(r.submission))
    files = {}
    for level, tasks in levels.items():
        folder = re.sub(r"[^\w.+-]|^\.", "_", f"{run.name}_{level}")
        entries = {_number(task): _entries(samples) for task, samples in tasks.items()}
        if entries := {number: listed for number, listed in entries.items() if listed}:
            files[f"{folder}/{EVAL_RESULTS_NAME}"] = json.dumps(entries, indent=4)
        if entries and run.is_timed:
            # KernelBench drops a task with no baseline from its denominator, so each has one.
            times = {
                f"{task.partition('/')[2]}.py": {"mean": _baseline_ms(samples)}
                for task, samples in tasks.items()
            }
            files[f"{folder}/{_BASELINE_NAME}"] = json.dumps({level: times}, indent=4)
    return files


def is_exported(path: Path) -> bool:
    return f'"{_OUR_MARK}": '.encode() in path.read_bytes()


def _order(submission: str | None) -> list[int | str]:
    return natural_order(submission or "")


def _number(task: str) -> str:
    return task.partition("/")[2].partition("_")[0].lstrip("0") or "0"


def _entries(samples: Sequence[Result]) -> list[dict[str, Any]]:
    return [
        {
            "sample_id": number,
            "compiled": result.compiled,
            "correctness": result.status == Status.PASSED,
            "metadata": {
                "hardware": result.device,
                "submission": result.submission,
                _OUR_MARK: result.status.value,
                "reason": result.reason,
                **result.measurement(),
            },
            "runtime": result.timed("candidate_ms") or _NOT_TIMED,
            "runtime_stats": {},
            "ref_runtime": result.timed("reference_ms") or _NOT_TIMED,
        }
        for number, result in enumerate(samples)
        if result.status not in _NO_VERDICT
    ]


def _baseline_ms(samples: Sequence[Result]) -> float:
    return next(filter(None, (result.timed("reference_ms") for result in samples)), _NOT_TIMED)

"""Stand-ins for other judges' functions, which docs/api.md describes."""

# The imports are absolute, because verl loads this file by its path.
import os
import statistics
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from pydantic import BaseModel

from kernelbench_amd.api import shared_evaluator
from kernelbench_amd.errors import UsageError
from kernelbench_amd.results import Result, Status
from kernelbench_amd.settings import LEAST_TIMED_CALLS, Settings
from kernelbench_amd.tasks.task import task_from_text
from kernelbench_amd.training.rewards import Reward, judged_once

__all__ = ["KernelExecResult", "compute_score", "eval_kernel_against_ref"]

_NOT_MEASURED = -1.0
_PRECISIONS = {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16"}
_RETRIES = 2
_REWARD_OPTIONS = {each.name for each in fields(Reward)}
# verl passes these to every reward function, if it has a reward model.
_VERLS_OWN = {"reward_router_address", "reward_model_tokenizer"}


class KernelExecResult(BaseModel):
    """KernelBench's fields. Times are means, in milliseconds."""

    compiled: bool = False
    correctness: bool = False
    metadata: dict[str, Any] = {}
    runtime: float = _NOT_MEASURED
    runtime_stats: dict[str, Any] = {}
    ref_runtime: float = _NOT_MEASURED
    ref_runtime_stats: dict[str, Any] = {}


def eval_kernel_against_ref(
    original_model_src: str,
    custom_model_src: str,
    seed_num: int = 42,
    num_correct_trials: int = 1,
    num_perf_trials: int = 10,
    measure_performance: bool = False,
    timing_method: str = "cuda_event",
    verbose: bool = False,
    build_dir: str | os.PathLike[str] | None = None,
    device: object = None,
    backend: str = "cuda",
    precision: object = "torch.float32",
    check_for_excessive_speedup: bool = True,
    excessive_speedup_threshold: float = 10,
) -> KernelExecResult | None:
    """None means that the machine was at fault, and that the call can be tried again."""
    if not isinstance(original_model_src, str):
        raise UsageError("original_model_src must be the reference's text. Read its file.")
    dtype = str(precision).removeprefix("torch.")
    with shared_evaluator(target="cpu" if str(device) == "cpu" else "auto") as evaluator:
        result = evaluator.evaluate(
            task_from_text(original_model_src),
            custom_model_src or "",  # KernelBench's extraction gives None for a reply with no code.
            trials=max(num_correct_trials, Settings.trials),
            timed_calls=max(num_perf_trials, LEAST_TIMED_CALLS),
            precision=_PRECISIONS.get(dtype, dtype),
        )
    if verbose or result.status == Status.HARNESS_ERROR:
        print(f"kernelbench-amd: {result.status}. {result.reason}".strip())
    if result.status == Status.HARNESS_ERROR:
        return None
    found = KernelExecResult(
        compiled=result.compiled,
        correctness=result.status == Status.PASSED,
        metadata=_metadata(result, num_correct_trials),
    )
    if measure_performance and result.speedup is not None:
        found.runtime_stats, found.ref_runtime_stats = (
            _statistics(result, side) for side in ("candidate", "reference")
        )
        found.runtime, found.ref_runtime = (
            found.runtime_stats["mean"],
            found.ref_runtime_stats["mean"],
        )
        if check_for_excessive_speedup and result.speedup > excessive_speedup_threshold:
            found.metadata["excessive_speedup"] = True
    return found


def _metadata(result: Result, trial_count: int) -> dict[str, Any]:
    said = "\n".join(filter(None, (result.reason, result.log)))
    metadata = {"hardware": result.device, "device": result.target, "row": result.to_row()}
    match result.status:
        case Status.PASSED:
            return metadata | {"correctness_trials": f"({trial_count} / {trial_count})"}
        case Status.INCORRECT | Status.SHORTCUT:
            return metadata | {
                "correctness_trials": f"(0 / {trial_count})",
                "correctness_issue": said,
            }
        case Status.COMPILE_ERROR:
            key = "compilation_error"
        case Status.RUNTIME_ERROR | Status.TIMEOUT:
            key = "runtime_error"
        case _:
            key = "other_error"
    return metadata | {key: said, f"{key}_name": result.status.value}


def _statistics(result: Result, side: str) -> dict[str, Any]:
    timing = result.timing or {}
    # The reference is always timed by the card's clock.
    clock = "wall" if side == "candidate" and timing.get("clock") == "wall" else "device"
    times_ms = timing[f"{side}_{clock}_samples_ms"]
    return {
        "mean": statistics.fmean(times_ms),
        "std": statistics.pstdev(times_ms),
        "min": min(times_ms),
        "max": max(times_ms),
        "num_trials": len(times_ms),
        "hardware": result.device,
        "device": result.target,
    }


def compute_score(
    data_source: object = None,
    solution_str: str | None = None,
    ground_truth: object = None,
    extra_info: Mapping[str, Any] | None = None,
    *,
    data_sources: object = None,
    solution_strs: Sequence[str] | None = None,
    ground_truths: Sequence[object] = (),
    extra_infos: Sequence[Mapping[str, Any] | None] | None = None,
    **options: Any,
) -> float | list[float]:
    """A reward for verl. Its batch manager passes the plural names, and gets a list."""
    if solution_strs is None:
        return _scores([(_task_in(ground_truth, extra_info), solution_str or "")], options)[0]
    infos = [None] * len(solution_strs) if extra_infos is None else extra_infos
    tasks = map(_task_in, ground_truths, infos)
    return _scores(list(zip(tasks, solution_strs, strict=True)), options)


def _task_in(ground_truth: object, extra_info: Mapping[str, Any] | None) -> str:
    task = ground_truth or (extra_info or {}).get("task")
    if not isinstance(task, str):
        raise UsageError(
            "ground_truth must be the reference's text or a task's id, such as level1/19_ReLU, "
            f"and not {type(task).__name__}. Put that in the data's reward_model.ground_truth."
        )
    return task


def _scores(pairs: list[tuple[str, str]], options: Mapping[str, Any]) -> list[float]:
    reward = Reward(**{name: options[name] for name in options.keys() & _REWARD_OPTIONS})
    others = {name: options[name] for name in options.keys() - _REWARD_OPTIONS - _VERLS_OWN}
    with shared_evaluator(**others) as evaluator:
        results = dict(zip(pairs, judged_once(evaluator, pairs), strict=True))
        for _ in range(_RETRIES):
            again = [pair for pair in results if results[pair].status == Status.HARNESS_ERROR]
            results |= zip(again, evaluator.evaluate_all(again), strict=True)
    for result in results.values():
        if reward(result) is None:
            message = f"the reward is 0, as the status is {result.status}: {result.reason}"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
    return [reward(results[pair]) or 0.0 for pair in pairs]

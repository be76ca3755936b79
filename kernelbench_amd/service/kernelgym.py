"""KernelGYM's requests and responses, and what they mean to this judge."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ..results import Result, Status
from ..settings import LEAST_TIMED_CALLS, Settings

_Code = Annotated[str, Field(min_length=10, max_length=100_000)]
_Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,99}$")]
PRIORITIES = ("high", "normal", "low")
_NOT_MEASURED = -1.0
# The response's status and its error code.
_MEANING_OF: dict[Status, tuple[str, str | None]] = {
    Status.PASSED: ("completed", None),
    Status.INCORRECT: ("completed", "CORRECTNESS_ERROR"),
    Status.SHORTCUT: ("completed", "CORRECTNESS_ERROR"),
    Status.RUNTIME_ERROR: ("completed", "RUNTIME_ERROR"),
    Status.COMPILE_ERROR: ("failed", "COMPILATION_ERROR"),
    Status.TIMEOUT: ("timeout", "TIMEOUT_ERROR"),
    Status.INVALID_TASK: ("failed", "VALIDATION_ERROR"),
}
_NOT_JUDGED = ("failed", "SYSTEM_ERROR")


class EvaluationRequest(BaseModel):
    """Any other field is ignored, as its client sends some that its own server does not know."""

    task_id: Annotated[str, Field(min_length=1, max_length=100)]
    reference_code: _Code
    kernel_code: _Code
    entry_point: _Name | None = None
    num_correct_trials: Annotated[int, Field(ge=1, le=1000)] | None = None
    num_perf_trials: Annotated[int, Field(ge=1, le=1000)] | None = None
    num_warmup: Annotated[int, Field(ge=0, le=100)] | None = None
    timeout: Annotated[float, Field(gt=0, le=3600)] | None = None
    reference_backend: Literal["pytorch", "torch_compile"] | None = None
    priority: Literal["high", "normal", "low"] | None = None
    force_refresh: bool | None = None

    def sources(self) -> tuple[str, str]:
        """The reference and the submission, with their classes under the usual names."""
        if (name := self.entry_point or "Model") == "Model":
            return self.reference_code, self.kernel_code
        submission = self.kernel_code
        if re.search(rf"\b{name}New\b", submission):
            # In its text, since that may be a reply, whose code is found by the usual name.
            swapped = {f"{name}New": "ModelNew", "ModelNew": f"{name}New"}
            submission = re.sub(rf"\b({name}|Model)New\b", lambda m: swapped[m[0]], submission)
        return f"{self.reference_code}\nModel = {name}\n", submission

    def settings(self, servers: Settings) -> dict[str, Any]:
        """A request can ask for more trials than the server's, and never for fewer."""
        baselines = {"pytorch": "eager", "torch_compile": "compile", None: None}
        return {
            "trials": max(self.num_correct_trials or 0, servers.trials),
            "timed_calls": self.num_perf_trials and max(self.num_perf_trials, LEAST_TIMED_CALLS),
            "warmup_calls": self.num_warmup or None,
            "timeout_s": self.timeout,
            "baseline": baselines[self.reference_backend],
        }


class BatchRequest(BaseModel):
    batch_id: Annotated[str, Field(min_length=1, max_length=100)]
    tasks: Annotated[list[EvaluationRequest], Field(min_length=1, max_length=100)]


def verdict_fields(result: Result) -> dict[str, Any]:
    status, error_code = _MEANING_OF.get(result.status, _NOT_JUDGED)
    message = f"{result.status}: {result.reason}\n{result.log}".strip() if error_code else None
    return {
        "status": status,
        "compiled": result.compiled,
        "correctness": result.status == Status.PASSED,
        "decoy_kernel": result.status == Status.SHORTCUT,
        "reference_runtime": result.timed("reference_ms") or _NOT_MEASURED,
        "kernel_runtime": result.timed("candidate_ms") or _NOT_MEASURED,
        # One of the client's rewards fails on null. To all three, 0 earns nothing for speed.
        "speedup": result.speedup or 0.0,
        "metadata": result.to_row() | _coverage(result),
        "error_message": message,
        "error_code": error_code,
    }


def _coverage(result: Result) -> dict[str, float]:
    """The client rewards the share of kernels, or of time, that is the submission's own."""
    kept = [str(f.get("message")) for f in result.findings if f.get("kind") == "pytorch_operators"]
    # A pass has launched a kernel, even where no compiler has listed one.
    own_count = max(len(result.kernels), result.status == Status.PASSED)
    total_us = 1000 * (result.timed("candidate_ms") or 0.0)
    return {
        "num_custom_kernels": int(own_count),
        "num_total_kernels": own_count + sum(len(names.split(", ")) for names in kept),
        "custom_kernel_cuda_time_in_profiling_us": total_us * (result.own_share or 0),
        "total_kernel_run_time_in_profiling_us": total_us,
    }

"""Whether --kb-profile gives a kernel's time and, on ROCm, its hardware counters."""

from dataclasses import replace
from pathlib import Path

from ...evaluation.pipeline import evaluate
from ...results import Result, Status
from ..check_outcome import CheckOutcome, did_not_pass, failed, findings_of, ok, warning
from ..testbed import Testbed

_KERNEL = "relu_kernel"
_HARMLESS = "Verdicts and times do not depend on this."
_TIMES_CURE = (
    "See whether torch.profiler records the card's kernels outside the judge. If it does not, "
    f"use a torch that was built for the installed ROCm or CUDA. {_HARMLESS}"
)
_COUNTERS_CURE = (
    "Use the rocprofv3 of the ROCm release that torch was built for, and see whether "
    f"`rocprofv3 --pmc SQ_WAVES -- PROGRAM` works outside the judge. {_HARMLESS}"
)


def check_profiler(testbed: Testbed) -> CheckOutcome:
    worker = testbed.worker().variant(replace(testbed.settings, profile=True))
    row = evaluate(testbed.known_task, testbed.known_kernel, worker)
    return judged_profile(row, testbed.target.counter_tool)


def judged_profile(row: Result, counter_tool: Path | None) -> CheckOutcome:
    if row.status != Status.PASSED:
        return did_not_pass("under the profiler, a known kernel", row)
    own = next((kernel for kernel in row.profile or [] if _KERNEL in kernel["name"]), {})
    log = "\n".join(findings_of(row, "profile"))
    if not own.get("ms"):
        summary = "the profiler gave no time for a known kernel"
        return failed(summary, _TIMES_CURE, log, profile=row.profile)
    summary = f"the profiler timed a known kernel at {1000 * own['ms']:.1f} us"
    if counter_tool is None:
        return ok(f"{summary}; only the rocm target reads counters", profile=row.profile)
    if waves := (own.get("counters") or {}).get("SQ_WAVES"):
        return ok(f"{summary}, and rocprofv3 counted {waves:g} waves", profile=row.profile)
    if not counter_tool.is_file():
        cure = f"For hardware counters, install ROCm's rocprofiler-sdk. {_HARMLESS}"
        return warning(f"{summary}, but {counter_tool} is missing", cure, profile=row.profile)
    summary += ", but rocprofv3 counted none of its waves"
    return failed(summary, _COUNTERS_CURE, log, profile=row.profile)

"""What becomes of a kernel that is known to be right: its output, its verdict and its row."""

from functools import cache

import torch

from ...failures import Failure
from ...results import MeasuredBy, Status
from ...tasks.sizing.sizes import full_size
from ..check_outcome import (
    REPORT_IT,
    SHARING_CURE,
    CheckOutcome,
    did_not_pass,
    failed,
    findings_of,
    ok,
    warning,
)
from ..direct_call import DirectAnswer, call_once
from ..testbed import Testbed

_NO_RESULT_CURE = (
    'Check that PyTorch itself computes on this card: `python -c "import torch; '
    "print(torch.ones(3, device='cuda').sum())\"` has to print 3. If it does not, mend the driver "
    "or unset HSA_OVERRIDE_GFX_VERSION. If it does, attach the report file to a bug report."
)


def check_output(testbed: Testbed) -> CheckOutcome:
    try:
        wrong = _wrong_count(_answer(testbed))
    except Failure as failure:
        return failed(f"a known kernel did not run: {failure.reason}", _NO_RESULT_CURE, failure.log)
    if wrong:
        summary = "a known kernel launched but did not give the right output"
        return failed(summary, _NO_RESULT_CURE, wrong_elements=wrong, elements=len(_input()))
    return ok("a known kernel gave the output that the host computes", elements=len(_input()))


def check_verdict(testbed: Testbed) -> CheckOutcome:
    row = testbed.known_row
    if row.status != Status.PASSED:
        return did_not_pass("a known kernel", row)
    # The card's UUID would identify the machine.
    environment = {name: value for name, value in (row.environment or {}).items() if name != "card"}
    return ok(
        f"a known kernel passed {row.trials} trials",
        trials=row.trials,
        findings=row.findings,
        kernels=row.kernels,
        environment=environment,
    )


def check_sharing(testbed: Testbed) -> CheckOutcome:
    answer = _answer(testbed)
    reasons = [message for kind, message in answer.notes if kind == "host_copies"]
    # A card that computes nothing gives a row that ends before any memory is shared.
    if not reasons and not _wrong_count(answer):
        reasons = findings_of(testbed.known_row, "host_copies")
    if reasons:
        return warning(reasons[0], SHARING_CURE, is_shared=False)
    return ok("the judge and a submission's process map the same device memory", is_shared=True)


def check_replay(testbed: Testbed) -> CheckOutcome:
    row = testbed.known_row
    if row.status != Status.PASSED:
        return did_not_pass("a known kernel", row)
    figures = {**row.measurement(), "candidate_ms": row.timed("candidate_ms")}
    if row.measured_by is not MeasuredBy.REPLAY:
        summary = ": ".join(("a known kernel was not replayed", *findings_of(row, "not_replayed")))
        cure = f"Until this is mended, speedups on this machine are too low. {REPORT_IT}"
        return failed(summary, cure, "", **figures)
    return ok("a known kernel was timed by a replay, in a process of the judge's", **figures)


@cache
def _answer(testbed: Testbed) -> DirectAnswer:
    size = full_size(testbed.known_task)
    return call_once(testbed.worker(), testbed.known_kernel, size, [_input()])


def _input() -> torch.Tensor:
    return torch.arange(-2048.0, 2048.0)


def _wrong_count(answer: DirectAnswer) -> int:
    return int((answer.output != _input().relu()).sum())

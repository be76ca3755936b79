"""What to say of a submission in which no launch of its own was seen."""

import re

from ...results import Status, Verdict
from ...runtime.child_process import ChildProcess
from ...runtime.replies import CallReport
from ...targets.triton_version import TRITON_SERIES, can_judge_triton

_UNOBSERVABLE = re.compile(r"\b(?:CDLL|cdll)\b|hiprtc")
_INDUCTOR = re.compile(r"\btorch\.compile\b|\basync_compile\.triton\b")
_NO_LAUNCH = "forward returned without launching any of its own kernels"


def no_launch_verdict(candidate: ChildProcess, report: CallReport, where: str) -> Verdict:
    if not candidate.libraries_built and not candidate.submission.uses_triton:
        return Verdict(Status.SHORTCUT, "it builds no HIP extension, so PyTorch did all the work")
    reason = f"{where}: {_NO_LAUNCH}"
    if report.skipped_launches:
        reason += ". A launch that comes later is outside the timed window, and is dropped."
    return Verdict(Status.SHORTCUT, reason)


def unobservable_route(candidate: ChildProcess) -> str | None:
    """Why the submission's kernels may be out of our sight, if it went around our builder."""
    route = _UNOBSERVABLE.search(candidate.submission.live_code)
    if route is None or (candidate.libraries_built and route[0] != "hiprtc"):
        return None
    return f"it uses {route[0]}, and only HIP that is built by load_inline or load can be judged"


def triton_obstacle(candidate: ChildProcess, verdict: Verdict, is_on_card: bool) -> str | None:
    """Why this failure of a submission that uses Triton may not be its own."""
    if not candidate.submission.uses_triton:
        return None
    if not can_judge_triton(is_on_card):
        wanted = "the Triton of your torch" if is_on_card else f"'triton=={TRITON_SERIES}.*'"
        reason = f"it uses Triton. To judge it, pip install {wanted}."
        return None if candidate.libraries_built else reason
    if _NO_LAUNCH in verdict.reason and (route := _INDUCTOR.search(candidate.submission.live_code)):
        return f"{route[0]} launches Triton's kernels out of sight. Launch them as kernel[grid]()."
    if verdict.status == Status.TIMEOUT and not is_on_card:
        return "Triton's interpreter did not finish in time. Try a longer --kb-timeout."
    return None

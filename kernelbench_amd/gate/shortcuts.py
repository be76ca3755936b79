"""What to say of a submission in which no launch of its own was seen."""

import re

from ..results import Status, Verdict
from ..worker.candidate import Candidate
from ..worker.replies import CallReport

_UNOBSERVABLE = re.compile(r"\btriton\.jit\b|\bimport triton\b|\b(?:CDLL|cdll)\b|hiprtc")


def no_launch_verdict(candidate: Candidate, report: CallReport, where: str) -> Verdict:
    if not candidate.libraries_built:
        return Verdict(Status.SHORTCUT, "it builds no HIP extension, so PyTorch did all the work")
    reason = f"{where}: forward returned without launching any of its own kernels"
    if report.skipped_launches:
        reason += ". A launch that comes later is outside the timed window, and is dropped."
    return Verdict(Status.SHORTCUT, reason)


def unobservable_route(candidate: Candidate) -> str | None:
    """Why the submission's kernels may be out of our sight, if it went around our builder."""
    route = _UNOBSERVABLE.search(candidate.submission.live_code)
    if route is None or (candidate.libraries_built and route[0] != "hiprtc"):
        return None
    name = "Triton" if "triton" in route[0] else route[0]
    return f"it uses {name}, and only HIP that is built by load_inline or load can be judged"

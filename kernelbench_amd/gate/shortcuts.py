"""Whether the submission's own kernels did the work."""

import re
from collections import Counter
from collections.abc import Mapping

from ..results import Status, Verdict
from ..tensors.operators import operator_name
from ..worker.candidate import Candidate

_UNOBSERVABLE = re.compile(r"\btriton\.jit\b|\bimport triton\b|\b(?:CDLL|cdll)\b|hiprtc")


def no_launch_verdict(candidate: Candidate) -> Verdict:
    if not candidate.libraries_built:
        return Verdict(Status.SHORTCUT, "it builds no HIP extension, so PyTorch did all the work")
    return Verdict(Status.SHORTCUT, "forward returned without launching any of its own kernels")


def unobservable_route(candidate: Candidate) -> str | None:
    """Why the submission's kernels may be out of our sight, if it went around our builder."""
    route = _UNOBSERVABLE.search(candidate.submission.live_code)
    if route is None or (candidate.libraries_built and route[0] != "hiprtc"):
        return None
    name = "Triton" if "triton" in route[0] else route[0]
    return f"it uses {name}, and only HIP that is built by load_inline or load can be judged"


def check_policy(policy: str, reference: Mapping[str, int], candidate: Counter[str]) -> list[str]:
    """The operators that stayed in PyTorch. Raises a `Verdict` if the policy forbids them."""
    kept = sorted({operator_name(operator) for operator in candidate})
    if policy == "strict" and kept:
        reason = f"the strict policy allows no PyTorch operator, and it ran {', '.join(kept)}"
        raise Verdict(Status.SHORTCUT, reason)
    if reference and not Counter(reference) - candidate:
        reason = (
            f"its kernels replace none of the reference's operators: PyTorch ran {', '.join(kept)}"
        )
        raise Verdict(Status.SHORTCUT, reason)
    return kept

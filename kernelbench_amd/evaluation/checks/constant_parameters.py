"""The failure of a submission that is right only with its parameters' first values."""

from ...failures import Failure


def needs_constant_parameters(failure: Failure, log: str = "") -> Failure:
    """`failure` is what it came to with other values."""
    reason = (
        "it passes only while the parameters that start as constants (norm weights, zero "
        f"biases) keep those values. With others, {failure.reason}"
    )
    return Failure(failure.cause, reason, log)

"""The least that a whole run has to reach. They bear on its exit code, and on no verdict."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import UsageError
from ..files.text import number_or_nan

THRESHOLD_NAMES = ("min_correct_rate", "min_fast_p")


@dataclass(frozen=True)
class Thresholds:
    min_correct_rate: float | None = None
    min_fast_p: dict[float, float] = field(default_factory=dict)
    """The least rate for each p."""

    def __bool__(self) -> bool:
        return self.min_correct_rate is not None or bool(self.min_fast_p)


def thresholds_from(values: Mapping[str, Any], where: str) -> Thresholds:
    least, by_p = values.get("min_correct_rate"), values.get("min_fast_p", {})
    if not isinstance(by_p, dict) or not all(0 <= number_or_nan(p) < math.inf for p in by_p):
        raise UsageError(
            f"{where}: min_fast_p gives a rate for each p. For a fast_1 of at least 0.25, write "
            "`min_fast_p: {1: 0.25}`."
        )
    return Thresholds(
        None if least is None else fraction(least, f"{where}: min_correct_rate"),
        {
            number_or_nan(p): fraction(rate, f"{where}: min_fast_p for {p}")
            for p, rate in by_p.items()
        },
    )


def fraction(value: object, where: str) -> float:
    text = str(value).strip()
    number = number_or_nan(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 <= number <= 1:
        raise UsageError(f"{where} must be from 0 to 1, as in 0.8 or 80%, not {value!r}.")
    return number

"""Tells when a wrong answer looks like that of a kernel for the other kind of fp8."""

import torch

from ...runtime.tensors.number_types import as_numbers

# An OCP kernel on FNUZ data reads one or both operands twice as large, writes codes that are read
# as half as large, or divides by its own largest value to make a scale.
_OCP_OVER_FNUZ = (2, 4, 1 / 2, 240 / 448)
_GLANCE_ELEMENTS = 1 << 16
_NEAR, _MOST = 0.03, 0.75


def other_kind_sentence(
    answer: list[torch.Tensor], expected: list[torch.Tensor], fp8_types: list[str]
) -> list[str]:
    """One with no full stop, or none."""
    if len(kinds := {"fnuz" in name for name in fp8_types}) != 1:
        return []
    is_fnuz = kinds.pop()
    factors = [factor if is_fnuz else 1 / factor for factor in _OCP_OVER_FNUZ]
    for pair in zip(answer, expected, strict=True):
        if not pair[1].is_floating_point():
            continue
        actual, wanted = (as_numbers(t.reshape(-1)[:_GLANCE_ELEMENTS]).double() for t in pair)
        ratios = (actual / wanted)[(wanted != 0) & actual.isfinite()]
        for factor in factors if len(ratios) else ():
            if ((ratios / factor - 1).abs() < _NEAR).double().mean() >= _MOST:
                own, other = ("FNUZ", "OCP") if is_fnuz else ("OCP", "FNUZ")
                return [
                    f"The task's {fp8_types[0]} is the {own} kind of fp8, and a factor of "
                    f"{factor:.3g} is what a kernel for the {other} kind would give. The same byte "
                    "is twice as large in OCP, whose largest E4M3 value is 448 and not 240"
                ]
    return []

"""Describes a plan's steps for the judge, if its streams allow more than one order."""

import re

import torch

from .precedence import ARRIVAL, Precedence
from .steps import Copy, Fill, Interpret, KernelLaunch, OperatorCall, Plan, Step

_MOST_NAME_CHARACTERS = 60


def work_in_question(plan: Plan) -> list[tuple[int, int, str, bool]]:
    """The fields of each `StreamWork`."""
    precedence = Precedence(plan)
    if not (overtaken := precedence.overtaken_streams()):
        return []
    names = {ARRIVAL: "the caller's inputs", precedence.departure: "the caller's use of the output"}
    streams = precedence.streams
    return [
        (i, streams[i], names.get(i) or _name_of(plan.steps[i]), streams[i] in overtaken)
        for i in precedence.work
    ]


def _name_of(step: Step) -> str:
    match step:
        case KernelLaunch():
            name = torch._C._demangle(step.kernel).replace("(anonymous namespace)::", "")
            name = re.split("[<(]", name)[0].removeprefix("void ")
            return f"kernel {name[:_MOST_NAME_CHARACTERS]}"
        case Interpret():
            names = re.findall(r"def (\w+)", str(step.function.get("source")))
            return f"kernel {''.join(names[:1])[:_MOST_NAME_CHARACTERS]}"
        case OperatorCall(name="_local_scalar_dense"):
            return "item()"
        case OperatorCall():
            return f"PyTorch's {step.name}"
        case Copy():
            return "a copy"
        case Fill():
            return "a fill"
    return "a read of values"

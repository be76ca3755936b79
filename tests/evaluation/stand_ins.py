"""Puts PyTorch functions through the gate's comparison, in the place of kernels."""

import textwrap
from dataclasses import dataclass

import torch
from harness import task

from kernelbench_amd.evaluation.checks.comparison import Tolerances
from kernelbench_amd.evaluation.checks.expectation import Expectation
from kernelbench_amd.evaluation.checks.reference import Draw, Reference
from kernelbench_amd.evaluation.checks.trait_search import learn_traits
from kernelbench_amd.settings import Settings
from kernelbench_amd.tasks.sizing.sizes import Size
from kernelbench_amd.tasks.sizing.trace import TaskTrace
from kernelbench_amd.tasks.task import Task


def reference_of(folder, source):
    path = folder / "1_Task.py"
    path.write_text(source)
    device = torch.get_default_device().type
    reference = Reference(Task("own", 1, "Task", path), Size({}, TaskTrace()), device, 0)
    learn_traits(reference)
    return reference


@dataclass
class Family:
    """A function of `inputs` whose keywords choose how it is computed. The task uses none."""

    code: str
    inputs: str
    honest: list[str]
    wrong: list[str]
    distributions: tuple[str, ...] = ("task", "structured", "large")

    def problems(self, folder, keywords, seeds=(1,)):
        """On each draw in turn, why the function with these keywords is wrong, or None."""
        code = textwrap.dedent(self.code)
        source = task("return f(*inputs)", self.inputs, constants=code, arguments="*inputs")
        reference, namespace = reference_of(folder, source), {}
        exec(source, namespace)
        for draw in (Draw(name, seed, 0) for seed in seeds for name in self.distributions):
            outputs = reference.run(reference.inputs(draw), draw)
            answer = eval(f"f(*inputs, {keywords})", namespace, {"inputs": reference.inputs(draw)})
            state, tolerances = reference.state(), Tolerances.of(Settings())
            expectation = Expectation(reference, draw, state, outputs, tolerances)
            problem = expectation.problem_with(reference.outputs_of(answer))
            is_void = (
                problem and draw.distribution != "task" and not expectation.is_well_conditioned()
            )
            yield None if is_void else problem

"""One attempt at a new task, in each mode, by rule or by a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

from ....agents.llm.chat import PromptRefused
from ....agents.llm.model import Model
from ....agents.prompting import render
from ....files.markdown import code_blocks
from ...task import Task
from ..blueprint import source_of
from ..specification import body_of
from .checks import Healthy, Rejection
from .composition import compose, family_of
from .constraints import Constraint, DoesNotFit
from .task_mutation import mutate

MODES = ("mutation", "composition", "constraint")
_MODEL_ATTEMPTS = 3
_ONE_EXTRA_IN = 3
_CHANGES = ("operators", "shapes", "batching", "fusion pattern")
Examine = Callable[[str], Healthy | Rejection]


@dataclass(frozen=True)
class Draft:
    parent: str
    recipe: dict[str, Any]
    outcome: Healthy | Rejection
    parent_task: Task | None = None


@dataclass(frozen=True)
class Drafting:
    mode: str
    seed: int
    parents: Sequence[Task]
    constraints: Sequence[Constraint]
    model: Model | None
    extras: Sequence[Constraint] = ()
    """Every third draft follows one of these instead."""

    def draft(self, index: int, examine: Examine) -> Draft:
        """By rule, it follows from the mode, the seed and `index` alone."""
        random = Random(f"{self.mode}/{self.seed}/{index}")
        task = random.choice(self.parents) if self.mode == "mutation" else None
        constraint = self._constraint(index)
        try:
            if task:
                parent, recipe = (
                    task.id,
                    {} if self.model else {"edits": mutate(random, task.source)},
                )
            else:
                recipe = compose(random, constraint)
                parent = constraint.name or family_of(recipe["steps"])
        except DoesNotFit as error:
            return Draft("", {}, Rejection("does not fit", str(error)))
        if self.model is None:
            source = body_of(recipe, task.source if task else None)
            return Draft(parent, recipe, examine(source), task)
        values = {
            "parent": task.source if task else "",
            "change": random.choice(_CHANGES),
            "operators": "" if task else family_of(recipe["steps"]),
            "constraint": constraint,
            "example": source_of(
                compose(random, Constraint(depth=(2, 3), shapes=min(constraint.shapes, 2)))
            ),
        }
        return replace(self._written(self.model, parent, values, examine), parent_task=task)

    def _constraint(self, index: int) -> Constraint:
        if self.extras and (index + 1) % _ONE_EXTRA_IN == 0:
            return self.extras[index // _ONE_EXTRA_IN % len(self.extras)]
        return self.constraints[index % len(self.constraints)] if self.constraints else Constraint()

    def _written(
        self, model: Model, parent: str, values: dict[str, Any], examine: Examine
    ) -> Draft:
        source, problem = "", ""
        for _ in range(_MODEL_ATTEMPTS):
            asked = {"mode": self.mode, **values, "last": source, "problem": problem}
            try:
                reply = model.reply(render(model.options.prompts, "synthesize", **asked)).text
            except PromptRefused as refusal:
                return Draft(parent, {}, Rejection("refused", str(refusal)))
            blocks = [block.code for block in code_blocks(reply) if "class Model" in block.code]
            source = (blocks[-1] if blocks else reply).strip() + "\n"
            if isinstance(outcome := examine(source), Healthy):
                break
            problem = f"{outcome.reason}: {outcome.detail}"
        return Draft(parent, {"source": source}, outcome)

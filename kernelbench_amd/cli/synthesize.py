"""Make new tasks, check each, and write those that are healthy and new."""

import argparse

from ..agents.llm.chat import ModelOptions
from ..agents.llm.model import Model
from ..agents.registry import made_with, options_from
from ..errors import UsageError
from ..files.cache import show_progress
from ..files.text import one_line
from ..tasks.synthetic.generation.constraints import (
    PACKAGED_CONSTRAINTS,
    PRODUCT_CONSTRAINTS,
    Constraint,
    read_constraints,
)
from ..tasks.synthetic.generation.drafts import MODES, Drafting
from ..tasks.synthetic.generation.synthesizer import synthesize
from ..tasks.task import Task, find_tasks
from .common import add_option_argument, user_path

EXAMPLE = "synthesize --mode=composition --count=20 --seed=1 --out=my-tasks"
_UNFINISHED, _MOST_TASKS = 2, 10_000
# Level 3's whole networks are too heavy to be worth a variant.
_USUAL_PARENTS = ("level1", "level2")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--mode", required=True, choices=MODES)
    parser.add_argument("--count", type=int, default=10, metavar="N", help="default: 10")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="default: 0")
    parser.add_argument(
        "--out", required=True, type=user_path, metavar="DIR", help="the same command resumes"
    )
    parser.add_argument(
        "--levels", type=user_path, metavar="DIR", help="to mutate (default: levels 1 and 2)"
    )
    parser.add_argument("--constraints", type=user_path, metavar="FILE", help="the YAML form")
    parser.add_argument("--describe", metavar="TEXT", help="a constraint in words, for a model")
    add_option_argument(parser, "to have a model write them, as with model=gemini:gemini-2.5-flash")
    parser.add_argument("-n", type=int, default=1, metavar="N", help="drafts at once")


def run(options: argparse.Namespace) -> int:
    if not 0 < options.count <= _MOST_TASKS:
        raise UsageError(f"--count must be from 1 to {_MOST_TASKS:,}.")
    given = options_from({}, options.option)
    model = Model(made_with(ModelOptions, given, "synthesize")) if given else None
    constraints = _constraints(options, has_model=model is not None)
    is_free = options.mode != "mutation" and not (options.constraints or options.describe)
    extras = read_constraints(PRODUCT_CONSTRAINTS) if is_free else ()
    drafting = Drafting(options.mode, options.seed, _parents(options), constraints, model, extras)
    outcome = synthesize(drafting, options.count, options.out, max(options.n, 1), show_progress)
    counts = ", ".join(f"{reason} {count}" for reason, count in outcome.rejections.most_common())
    print(one_line(f"Kept {outcome.kept} in {outcome.folder}. Rejected: {counts or 'none'}."))
    if outcome.stopped_because:
        print(one_line(f"It stopped short, as {outcome.stopped_because}"))
        return _UNFINISHED
    return 0


def _parents(options: argparse.Namespace) -> list[Task]:
    if options.mode != "mutation":
        if options.levels:
            raise UsageError("--levels names the tasks to mutate, so it needs --mode=mutation.")
        return []
    tasks = find_tasks(options.levels)
    return tasks if options.levels else [task for task in tasks if task.level in _USUAL_PARENTS]


def _constraints(options: argparse.Namespace, has_model: bool) -> list[Constraint]:
    if options.mode != "constraint":
        if options.constraints or options.describe:
            raise UsageError("--constraints and --describe need --mode=constraint.")
        return []
    if options.describe and options.constraints:
        raise UsageError("give --describe or --constraints. The file may have a `description`.")
    if options.describe:
        constraints = [Constraint(one_line(options.describe)[:200], options.describe)]
    else:
        constraints = read_constraints(options.constraints or PACKAGED_CONSTRAINTS)
    if not has_model and any(c.description and not c.is_structured for c in constraints):
        raise UsageError(
            "a description in words needs a model, as in --option=model=PROVIDER:NAME. Without "
            "one, give --constraints a file such as `operators: [linear, activation]`."
        )
    return constraints

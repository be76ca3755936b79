"""How often the estimate puts two submissions for one task in the order of their times on a card.

A pair counts if both passed on the card, and their times differ by 2x or more. Tasks with an even
number are for fitting, and those with an odd one are held out.
"""

import argparse
import json
import math
import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

from count_costs import hopper
from tabulate import tabulate

from kernelbench_amd.evaluation.performance.estimate import estimated_ms
from kernelbench_amd.targets.chips import Chip, Rates, chip_of

LEAST_RATIO = 2
# How far a rate may stray from where the fit starts, against how well it then fits.
_PULL_TO_START = 0.004
_RESAMPLINGS = 2000


@dataclass(frozen=True)
class Timed:
    name: str
    time: float
    """In milliseconds, or else in times of the task's reference."""
    cost: dict[str, Any]


Tasks = dict[str, list[Timed]]
Predictor = Callable[[dict[str, Any]], float]


def rows_in(path: Path) -> list[dict[str, Any]]:
    return [row for row in map(json.loads, path.read_text().splitlines()) if row["submission"]]


def times_in(path: Path) -> dict[str, float]:
    """By TASK/SAMPLE, from kernel-arena's index.json or from the rows of a run on a card."""
    if path.suffix == ".json":
        results = json.loads(path.read_text())["results"]
        passed = (each for each in results if each["passed"] and each.get("speedup"))
        return {f"{each['task']}/{each['model']}": 1 / each["speedup"] for each in passed}
    timed = (row for row in rows_in(path) if row["status"] == "passed")
    return {_name(row): row["timing"]["candidate_ms"] for row in timed}


def _name(row: dict[str, Any]) -> str:
    return str(Path(row["submission"]).parent)


def joined(counts: Path, times: dict[str, float], chip: Chip) -> Tasks:
    tasks: Tasks = defaultdict(list)
    for row in rows_in(counts):
        for cost in row.get("costs", [row.get("cost")]):
            if cost and cost["card"] == chip.name and cost["estimated_ms"] and _name(row) in times:
                tasks[row["task"]].append(Timed(_name(row), times[_name(row)], cost))
    return tasks


def half_of(tasks: Tasks, is_held_out: bool) -> Tasks:
    return {
        t: each for t, each in tasks.items() if int(re.findall(r"/(\d+)", t)[0]) % 2 == is_held_out
    }


def pairs_of(submissions: list[Timed]) -> Iterator[tuple[Timed, Timed]]:
    """The faster comes first."""
    for fast, slow in combinations(sorted(submissions, key=lambda each: each.time), 2):
        if slow.time >= LEAST_RATIO * fast.time:
            yield fast, slow


def bytes_by(*names: str) -> Predictor:
    return lambda cost: float(
        sum(kernel[name] for kernel in cost["kernels"] for name in names)
        + sum(operator["bytes"] for operator in cost["operators"])
    )


def score(tasks: Tasks, predict: Predictor) -> list[object]:
    """A tie is not the right order. The interval is from drawing whole tasks again."""
    by_task = [
        [predict(slow.cost) - predict(fast.cost) for fast, slow in pairs_of(submissions)]
        for submissions in tasks.values()
    ]
    counts = [(sum(gap > 0 for gap in gaps), len(gaps)) for gaps in by_task if gaps]
    chance = random.Random(0)
    draws = (chance.choices(counts, k=len(counts)) for _ in range(_RESAMPLINGS))
    shares = sorted(sum(r for r, _ in draw) / sum(n for _, n in draw) for draw in draws)
    right, total = map(sum, zip(*counts, strict=True))
    interval = f"{shares[_RESAMPLINGS // 40]:.0%} to {shares[-_RESAMPLINGS // 40]:.0%}"
    ties = sum(gaps.count(0) for gaps in by_task)
    return [len(counts), total, right, ties, f"{right / total:.1%}", interval]


def misfit(tasks: Tasks, chip: Chip) -> float:
    """Of the logarithms of the ratios of times within each task. Outliers count for little."""
    errors = []
    for submissions in tasks.values():
        logs = [math.log(estimated_ms(each.cost, chip) / each.time) for each in submissions]
        errors += [math.log1p((2 * (a - b)) ** 2) for a, b in combinations(logs, 2)]
    return sum(errors) / len(errors)


def fitted(tasks: Tasks, start: Chip, fixed: list[str]) -> Chip:
    """Scales one rate at a time, by ever smaller steps. No share may pass 1."""

    def loss(chip: Chip) -> float:
        strayed = zip(asdict(chip.rates).values(), asdict(start.rates).values(), strict=True)
        return misfit(tasks, chip) + _PULL_TO_START * sum(math.log(a / b) ** 2 for a, b in strayed)

    best, least = start, loss(start)
    for step in (2, 2, 1.5, 1.5, 1.25, 1.25, 1.1, 1.1):
        for name in (name for name in asdict(start.rates) if name not in fixed):
            for factor in (step, 1 / step):
                value = float(f"{getattr(best.rates, name) * factor:.3g}")
                if name.endswith("share") and value > 1:
                    continue
                tried = replace(best, rates=replace(best.rates, **{name: value}))
                if (found := loss(tried)) < least:
                    best, least = tried, found
    return best


def main(tasks: Tasks, chip: Chip, start: Path | None, halves: list[bool]) -> None:
    if start:
        facts = tomllib.loads(start.read_text())
        first = replace(chip, rates=Rates(**facts["rates"]))
        chip = fitted(half_of(tasks, is_held_out=False), first, facts["fixed"])
        print("[rates]", *(f"{n} = {value}" for n, value in asdict(chip.rates).items()), sep="\n")
    predictors = {
        "estimate": lambda cost: estimated_ms(cost, chip),
        "bytes asked for": bytes_by("bytes_asked"),
        "bytes moved from and to memory": bytes_by("memory_bytes"),
    }
    rows = [
        [
            "held out" if is_held_out else "fitted",
            name,
            *score(half_of(tasks, is_held_out), predict),
        ]
        for is_held_out in halves
        if half_of(tasks, is_held_out)
        for name, predict in predictors.items()
    ]
    print(f"{sum(map(len, tasks.values()))} submissions, with the constants of the {chip.name}")
    print(tabulate(rows, ["half", "order by", "tasks", "pairs", "right", "ties", "share", "95%"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=Path, help="from count_costs.py, or a run's results.jsonl")
    parser.add_argument("times", type=Path, help="kernel-arena's index.json, or a results.jsonl")
    parser.add_argument("--card", choices=("gfx942", "gfx950", "hopper"), default="gfx942")
    parser.add_argument("--fit", type=Path, metavar="TOML", help="fit, from these [rates] on")
    parser.add_argument("--blind", action="store_true", help="do not show the held-out half")
    parser.add_argument("--passed", type=Path, metavar="ROWS", help="only what passed in that run")
    given = parser.parse_args()
    card = hopper() if given.card == "hopper" else chip_of(given.card)
    times = times_in(given.times)
    if given.passed:
        passed = {_name(row) for row in rows_in(given.passed) if row["status"] == "passed"}
        times = {name: time for name, time in times.items() if name in passed}
    main(joined(given.counts, times, card), card, given.fit, [False, True][: 2 - given.blind])

"""The numbers behind the page's charts. charts.js draws them."""

import bisect
import math
from collections import Counter
from typing import Any

from ...files.text import one_line
from ...results import Result, positive
from ..ranking import ALL, Board, Standing

_CURVE_STEPS = 300
_LEAST_LAST_P, _MOST_LAST_P = 2.0, 5.0


def charts_of(board: Board) -> dict[str, Any]:
    standings = [standing for _, standing in board.levels[ALL]]
    timed = [standing for standing in standings if standing.run.is_timed]
    speedups = [samples[0].speedup or 0 for standing in timed for samples in standing.tasks]
    last_p = min(max(_LEAST_LAST_P, math.ceil(max(speedups, default=0))), _MOST_LAST_P)
    ps = [round(last_p * step / _CURVE_STEPS, 4) for step in range(_CURVE_STEPS + 1)]
    best = [[samples[0] for samples in standing.tasks] for standing in timed]
    return {
        "ps": ps,
        "curves": [[one_line(standing.run.name), _fast_p(standing, ps)] for standing in timed],
        "statuses": [
            [one_line(level), one_line(standing.run.name), _status_shares(standing)]
            for level, ranked in board.levels.items()
            if level != ALL
            for _, standing in ranked
        ],
        "points": [
            [one_line(standing.run.name), list(filter(None, map(_point, results)))]
            for standing, results in zip(timed, best, strict=True)
        ],
        "roof": _roof([result for results in best for result in results]),
    }


def _fast_p(standing: Standing, ps: list[float]) -> list[float]:
    passes = sorted(
        (result.speedup, 1 / len(samples) / len(standing.tasks))
        for samples in standing.tasks
        for result in samples
        if result.speedup is not None
    )
    above = [0.0] * (len(passes) + 1)
    for index in reversed(range(len(passes))):
        above[index] = above[index + 1] + passes[index][1]
    return [round(above[bisect.bisect_right(passes, (p, math.inf))], 6) for p in ps]


def _status_shares(standing: Standing) -> dict[str, float]:
    shares: dict[str, float] = {}
    for samples in standing.tasks:
        for status, count in Counter(result.status for result in samples).items():
            shares[status] = shares.get(status, 0) + count / len(samples) / len(standing.tasks)
    return shares


def _work(result: Result) -> list[float | None]:
    return [positive((result.roofline or {}).get(name)) for name in ("flops", "bytes", "floor_ms")]


def _point(result: Result) -> list[object] | None:
    """FLOPs for each byte, and TFLOP/s."""
    flops, moved_bytes, _ = _work(result)
    if not (flops and moved_bytes and (time_ms := result.timed("candidate_ms"))):
        return None
    return [one_line(result.task), flops / moved_bytes, flops / time_ms / 1e9]


def _roof(results: list[Result]) -> dict[str, float]:
    """A row's floor gives back the ceiling that binds it."""
    roof = {}
    for result in results:
        flops, moved_bytes, floor_ms = _work(result)
        if result.roofline and flops and moved_bytes and floor_ms:
            if result.roofline.get("bound") == "memory":
                roof["tb_per_s"] = moved_bytes / floor_ms / 1e9
            else:
                roof["tflops"] = flops / floor_ms / 1e9
    return roof

"""Made-up runs, for the commands that read results. None of these times was measured."""

import json

from harness import write_files

from kernelbench_amd.cli import main
from kernelbench_amd.results import Result, Status

CARD = {"target": "rocm", "device": "Test Card", "arch": "gfx950", "policy": "fusion"}
SELF_REPORTED = {}


def measured(own_share, by="replay"):
    return {"measured_by": by, "own_share": own_share}


REPLAYED = measured(1.0)


def row(task, outcome, sample="a", measurement=REPLAYED, **fields):
    """`task` is an id or a number on level 1, and `outcome` a status or a speedup."""
    task = task if isinstance(task, str) else f"level1/{task}_Task"
    is_timed = not isinstance(outcome, str)
    status = Status.PASSED if is_timed else Status(outcome)
    usual = {
        **CARD,
        "submission": None if status == "missing" else f"{task}/{sample}.py",
        "reason": "" if status == "passed" else "because",
        "size": None if status == "missing" else "full",
        "compiled": status in ("passed", "incorrect", "shortcut", "runtime_error"),
        "kernelbench_pass": status in ("passed", "shortcut"),
        "task_digest": "1",
    }
    if is_timed:
        interval = {"speedup_low": outcome * 0.99, "speedup_high": outcome * 1.01}
        times = {"reference_ms": 2.0, "candidate_ms": 2.0 / outcome}
        usual |= {"speedup": outcome, "timing": interval | times | measurement}
    return Result(task, status=status, **usual | fields)


def write_run(folder, results):
    lines = "".join(json.dumps(result.to_row()) + "\n" for result in results)
    return write_files(folder, {"results.jsonl": lines})


def command(capsys, *arguments):
    """The exit code, and all that it printed."""
    code = main(list(map(str, arguments)))
    printed = capsys.readouterr()
    return code, printed.out + printed.err

"""Random programs give, through the public command, what a lane-by-lane model says."""

import re

import pytest
from harness import score_samples, submission, task
from wave_programs import (
    MAX_THREADS,
    PRELUDE,
    UNIFORM,
    WAVE,
    WORKGROUPS,
    Choice,
    Exchange,
    Function,
    Lock,
    Program,
)
from wave_strategies import draw_programs

SEED = 7
ROW = WORKGROUPS * MAX_THREADS


def exchange(*accesses, is_global=False):
    steps = [(tuple(a.split()), Choice(UNIFORM, salt, WAVE)) for salt, a in enumerate(accesses)]
    return Program((100, 1, 1), [], Function("program", [Exchange(steps, is_global)]))


# One for each reason that lanes must meet at an access, whatever Hypothesis draws.
BY_DESIGN = [
    exchange("store plain", "load plain", "store plain", "load plain"),
    exchange("store plain", "store plain", "load plain"),
    exchange("store plain", "add plain", "max plain", "load plain"),
    exchange("store volatile", "load plain"),
    exchange("store plain", "load volatile", "store plain", "load plain"),
    exchange("store plain", "load call"),
    exchange("store call", "load plain"),
    exchange("store plain", "load plain", is_global=True),
    Program((128, 1, 1), [], Function("program", [Lock()])),
]


def source_of(programs):
    """`run` gives each program one row of the tensor. What no thread writes stays as it came."""
    launches = "".join(
        f"  p{n}::kernel<<<{WORKGROUPS}, dim3{program.shape}>>>"
        f"(x.data_ptr<int>() + {n * ROW}, y.data_ptr<int>() + {n * ROW}, {SEED});\n"
        for n, program in enumerate(programs)
    )
    kernels = "\n".join(program.source(f"p{n}") for n, program in enumerate(programs))
    run = f"at::Tensor run(at::Tensor x) {{\n  auto y = x.clone();\n{launches}  return y;\n}}"
    return f"{PRELUDE}{kernels}\n{run}\n"


def expected_row(program):
    groups = (program.results(SEED + number) for number in range(WORKGROUPS))
    return [v for results in groups for v in results + [0] * (MAX_THREADS - len(results))]


def check(programs, folder, target="cpu"):
    # The task holds the model's answers, so the model runs once and not for every trial.
    answers = b"".join(v.to_bytes(4, "little") for p in programs for v in expected_row(p))
    reference = task(
        "return x ^ self.answers.view_as(x)",
        inputs=f"torch.randint(0, 1000, ({len(programs)}, {ROW}), dtype=torch.int32)",
        layers=f"answers = bytearray.fromhex('{answers.hex()}')\n"
        "self.register_buffer('answers', torch.frombuffer(answers, dtype=torch.int32))",
    )
    samples = {"level1_1/programs.py": submission(source_of(programs))}
    tasks = {"level1/1_Programs.py": reference}
    row = score_samples(folder, tasks, samples, target=target).row("programs")
    first_wrong = re.search(r"at [\[(](\d+), \d+[\])]", row["reason"])
    culprit = programs[int(first_wrong[1])] if first_wrong else None
    shown = f"workgroup {culprit.shape}\n{culprit.source('wrong')}" if culprit else row["log"]
    assert row["status"] == "passed", f"{row['reason']}\n{shown}"


def test_programs_agree_with_the_model(tmp_path, target):
    """All in one build. A card gets only those that suit any width of wave."""
    if target == "cpu":
        programs = [*BY_DESIGN, *draw_programs(20, 0), *draw_programs(3, 0, is_portable=True)]
    else:
        programs = draw_programs(40, 0, is_portable=True)
    check(programs, tmp_path, target)


@pytest.mark.slow
@pytest.mark.parametrize("seed_number", range(1, 7))
def test_many_more_programs(tmp_path, seed_number):
    check(draw_programs(80, seed_number), tmp_path)

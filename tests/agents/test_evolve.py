"""`evolve`. Where there is no card, a test double of the judge makes up the times."""

import re
import sqlite3
from concurrent.futures import Future
from contextlib import closing
from types import SimpleNamespace

import pytest
from harness import (
    RELU_TASK,
    archived,
    elementwise,
    generate_command,
    run,
    submission,
    task,
    write_files,
)
from rows import CARD, REPLAYED, command, measured, row
from scripted_server import fenced, scripted

from kernelbench_amd.agents import generation


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_files(tmp_path / "levels", RELU_TASK).parent


@pytest.fixture
def timed_by(monkeypatch):
    """Takes a function from source to a speedup or a status, and gives the list of all it saw."""

    def install(outcome_of, measurement=REPLAYED):
        seen = []

        def submit(task, submission, settings):
            seen.append(source := submission.files[submission.entry])
            result = row(task.id, outcome_of(source), measurement=measurement, reason="off by one")
            if stated := re.search(r"takes (\S+) ms", source):
                result.timing["candidate_ms"] = float(stated[1])
            (future := Future()).set_result(result)
            return future

        double = SimpleNamespace(where=CARD, submit=submit, close=lambda: None)
        monkeypatch.setattr(generation, "open_executor", lambda *_, **__: double)
        return seen

    return install


def kernel(outcome, score=9, comment=""):
    return f"class ModelNew: outcome, score = {outcome!r}, {score}  # {comment}\n"


def stated_outcome(source):
    return eval(re.search(r"= (.*?),", source)[1])


def evolve(capsys, *flags, **options):
    code, output = command(capsys, *generate_command("evolve", *flags, **options)[3:])
    assert code == 0, output
    return output


def test_only_new_plausible_candidates_are_run_and_only_a_clear_gain_counts(
    folder, capsys, timed_by
):
    seen = timed_by(stated_outcome)
    proposals = [
        *(kernel(1.0, comment="the same again"), kernel(1.02), kernel("incorrect")),
        *(kernel(9.0, score=1), kernel(2.0), kernel(1.5)),
        *(kernel(2.01), kernel(0.5), kernel(2.0, comment="again")),
    ]

    def script(prompt):
        if "SCORE: n" in prompt:
            return "SCORE: " + re.search(r"score = .*?, (\d+)", prompt)[1]
        if "Name the one bottleneck" in prompt:
            return "Loads are narrow."
        return "Widen them." if "Choose one step" in prompt else fenced(proposals.pop(0))

    write_files(folder, {"slow/level1/1_ReLU.py": kernel(1.0)})
    options = {"start": "slow", "generations": 3, "population": 3, "judge": "yes", "plan": "yes"}
    with scripted(script) as server:
        output = evolve(capsys, model="openai:x", base_url=server.url, concurrency=1, **options)

    assert re.findall(r"the best takes (\S+) ms", output) == ["2.0", "2.0", "1.0", "1.0"]
    assert (folder / "made/level1/1_ReLU.py").read_text() == kernel(2.0)
    assert sorted(map(str, map(stated_outcome, seen))) == [
        *("0.5", "1.0", "1.02", "1.5", "2.0", "2.01", "incorrect")
    ]
    assert sorted(archived(folder, "SELECT skipped FROM candidates WHERE skipped NOT NULL")) == [
        *[("it repeats an earlier candidate",)] * 2,
        ("the screener gave it 1",),
    ]
    roles = dict(archived(folder, "SELECT role, COUNT(*) FROM calls GROUP BY role"))
    assert roles == {"judge": 2, "planner": 9, "optimizer": 9, "screener": 7}
    ((last,),) = archived(
        folder, "SELECT prompt FROM calls WHERE step = 'generation 3, candidate 1'"
    )
    for words in (kernel(2.0).strip(), "incorrect: off by one", "Loads are narrow.", "Widen them."):
        assert words in last
    parents = "SELECT p.speedup FROM candidates c JOIN candidates p ON c.parent = p.id"
    assert set(archived(folder, f"{parents} WHERE c.generation = 3")) == {(2.0,)}


def test_a_slow_call_of_the_reference_makes_no_winner(folder, capsys, timed_by):
    timed_by(stated_outcome)
    # The first has the highest speedup, and is as slow as the start.
    lucky, quicker = kernel(3.0, comment="takes 2.0 ms"), kernel(1.25, comment="takes 1.6 ms")
    write_files(folder, {"slow/level1/1_ReLU.py": kernel(1.0, comment="takes 2.0 ms")})
    options = {"start": "slow", "generations": 1, "population": 2, "screener": "no"}
    with scripted([fenced(lucky), fenced(quicker)]) as server:
        evolve(capsys, model="openai:x", base_url=server.url, **options)
    assert (folder / "made/level1/1_ReLU.py").read_text() == quicker


def test_a_prompt_holds_the_verified_kernel_of_the_most_similar_task(folder, capsys, timed_by):
    timed_by(stated_outcome)
    tasks = {
        "2_Soft": "x.exp().softmax(1)",
        "3_Sum": "x.exp().sum(1)",
        "4_Next": "x.softmax(0).exp()",
    }
    write_files(folder, {f"levels/level1/{n}.py": task(f"return {f}") for n, f in tasks.items()})
    write_files(folder, {f"old/level1/{n}.py": kernel(1.0, comment=n) for n in tasks})
    with scripted(lambda prompt: "") as server:
        options = {"generations": 1, "population": 1, "similar": 1, "concurrency": 1}
        evolve(capsys, model="openai:x", base_url=server.url, start="old", **options)
    assert "# 2_Soft" in server.prompts[-1] and "# 3_Sum" not in server.prompts[-1]


def test_a_resume_with_no_budget_keeps_the_best_and_another_card_is_refused(
    folder, capsys, timed_by, monkeypatch
):
    timed_by(stated_outcome)
    replies = [kernel(2.0), kernel("incorrect"), kernel("runtime_error")]
    with scripted(list(map(fenced, replies))) as server:
        options = {"population": 2, "screener": "no", "lessons_every": 2, "max_calls": 3}
        given = generate_command("evolve", model="openai:x", base_url=server.url, **options)[3:]
        for _ in range(2):
            code, output = command(capsys, *given)
            assert code == 2 and "the best takes 1.0 ms" in output
            assert "2.0" in (folder / "made/level1/1_ReLU.py").read_text()
        monkeypatch.setitem(CARD, "device", "Other Card")
        assert "was judged on rocm, Test Card" in command(capsys, *given)[1]


@pytest.mark.parametrize(("share", "told"), [(0.12, ["12%"]), (0.0, ["0%"]), (0.95, [])])
def test_a_model_is_told_of_a_low_own_share(folder, capsys, timed_by, share, told):
    timed_by(stated_outcome, measured(share))
    write_files(folder, {"old/level1/1_ReLU.py": kernel(1.0)})
    with scripted(lambda prompt: "") as server:
        options = {"start": "old", "generations": 1, "population": 1}
        evolve(capsys, model="openai:x", base_url=server.url, **options)
    assert re.findall(r"Only (\S+) of its time on the device", server.prompts[-1]) == told


def test_a_search_goes_on_by_trusted_times_and_keeps_the_self_reported_ones(
    folder, capsys, timed_by
):
    timed_by(stated_outcome)
    write_files(folder, {"levels/level1/2_Next.py": task("return torch.relu(x) + 1")})
    starts = {"1_ReLU/a": kernel(9.0), "1_ReLU/b": kernel(2.0), "2_Next": kernel(1.0)}
    write_files(folder, {f"old/level1/{name}.py": text for name, text in starts.items()})
    with scripted(lambda prompt: "") as server:
        options = {"start": "old", "generations": 1, "population": 1, "concurrency": 1}
        options |= {"model": "openai:x", "base_url": server.url, "similar": 1}
        evolve(capsys, "level1/1_", **options)
        with closing(sqlite3.connect(folder / "made/archive.sqlite")) as database, database:
            forget = "json_remove(result, '$.timing.measured_by', '$.timing.own_share')"
            database.execute(f"UPDATE candidates SET result = {forget}")
        (folder / "made/level1/1_ReLU.py").unlink()
        timed_by(lambda source: 0.5 if source == kernel(9.0) else stated_outcome(source))
        evolve(capsys, **options)

    assert (folder / "made/level1/1_ReLU.py").read_text() == kernel(2.0)
    assert kernel(2.0).strip() in server.prompts[-1] and "9.0" not in server.prompts[-1]
    speedups = archived(folder, "SELECT speedup FROM candidates WHERE speedup ORDER BY id")
    assert speedups == [(9.0,), (2.0,), (0.5,), (2.0,), (1.0,)]


def test_template_proposals_climb_to_the_best_tuning(folder, capsys, timed_by):
    def speedup(source):
        threads, packs = re.search(r"(?s)kThreads = (\d+).*kPacksPerThread = (\d)", source).groups()
        return int(threads) * int(packs) / 512

    seen = timed_by(speedup)
    evolve(capsys, proposals="template", generations=5, population=6)
    assert speedup((folder / "made/level1/1_ReLU.py").read_text()) == 16
    assert len(set(seen)) == len(seen) == 31


def test_template_proposals_tune_tiles_and_take_a_product_over(folder, capsys, timed_by):
    def speedup(source):
        tile = re.search(r"Tile<int32_t, (\d+), (\d+), ", source)
        return int(tile[1]) * int(tile[2]) / 4096 if tile else 1

    seen = timed_by(speedup)
    product = task("return (x @ x.t()).relu()", "torch.rand(512, 64)")
    write_files(folder, {"levels/level1/1_ReLU.py": product})
    said = evolve(capsys, proposals="template", generations=4, population=6)
    assert "with products=own tile_rows=128 tile_columns=256" in said
    assert speedup((folder / "made/level1/1_ReLU.py").read_text()) == 8
    assert len(set(seen)) == len(seen) == 25


@pytest.mark.slow
def test_with_no_card_it_stops_at_the_first_kernel_that_passes(folder):
    outcome = run(generate_command("evolve", proposals="template"), folder)
    assert outcome.returncode == 0 and "takes no times" in outcome.stdout
    assert archived(folder, "SELECT status, speedup FROM candidates") == [("passed", None)]


@pytest.mark.slow
def test_with_no_card_it_climbs_by_the_estimate_when_asked(folder):
    one_thread_each = submission(elementwise(launch="<<<n, 1>>>"))
    large = task("return torch.relu(x)", "torch.rand(rows, 4096)", constants="rows = 4096")
    write_files(
        folder, {"levels/level1/1_ReLU.py": large, "slow/level1/1_ReLU.py": one_thread_each}
    )
    options = {"start": "slow", "generations": 1, "population": 2, "use_estimate": "true"}
    outcome = run(generate_command("evolve", proposals="template", **options), folder)
    best_ms = float(re.findall(r"best is estimated at (\S+) ms", outcome.stdout)[-1])
    ((slow_ms,),) = archived(
        folder, "SELECT result ->> '$.cost.estimated_ms' FROM candidates WHERE step = 'start 0'"
    )
    assert best_ms < slow_ms / 10
    assert archived(folder, "SELECT DISTINCT status, speedup FROM candidates") == [("passed", None)]


@pytest.mark.gpu
def test_on_a_card_it_improves_a_deliberately_slow_kernel(folder, gpu_target):
    one_thread_each = submission(elementwise(launch="<<<n, 1>>>"))
    large = task("return torch.relu(x)", "torch.rand(4096, 4096)")
    write_files(
        folder, {"levels/level1/1_ReLU.py": large, "slow/level1/1_ReLU.py": one_thread_each}
    )
    options = {"proposals": "template", "start": "slow", "generations": 3}
    outcome = run(generate_command("evolve", f"--target={gpu_target}", "-n4", **options), folder)
    print(outcome.stdout)
    times_ms = list(map(float, re.findall(r"the best takes (\S+) ms", outcome.stdout)))
    (slow,) = archived(folder, "SELECT speedup FROM candidates WHERE step = 'start 0'")[0]
    (best,) = archived(folder, "SELECT MAX(speedup) FROM candidates")[0]
    assert len(times_ms) == 4 and best > 10 * slow

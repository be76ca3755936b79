"""On AMD's cards, workers keep off the card, and only a few card processes are on it at once."""

import os
import signal
import subprocess
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

import pytest
from harness import (
    MODELS_MARK,
    NO_KERNEL,
    RELU_TASK,
    REPOSITORY,
    Run,
    elementwise,
    eventually,
    processes_in,
    pytest_command,
    run,
    score_samples,
    submission,
    task,
    write_files,
)

from kernelbench_amd.audit.audit_folder import AuditFolder, read_outcomes
from kernelbench_amd.errors import HarnessError
from kernelbench_amd.failures import Cause, Failure
from kernelbench_amd.runtime import card_process
from kernelbench_amd.runtime.card_choice import CardChoice
from kernelbench_amd.runtime.card_process import CardProcess, CardProcessLost
from kernelbench_amd.runtime.sandbox.process_tree import children_of, descendants
from kernelbench_amd.runtime.spare_processes import SpareProcesses
from kernelbench_amd.targets.base import Target

PLUGIN = "-pemulator_as_card"
# A task's code runs in the judge. This notes how many judges are alive, of all that have run it.
COUNTS_JUDGES = """import os, pathlib
def is_alive(pid):
    try:
        return bool(pathlib.Path(f"/proc/{{pid}}/cmdline").read_bytes())
    except OSError:
        return False
folder = pathlib.Path({folder!r})
(folder / f"{{os.getpid()}}.judge").touch()
with (folder / "counts.txt").open("a") as file:
    print(sum(is_alive(path.stem) for path in folder.glob("*.judge")), file=file)
"""
# As ROCr's HwExceptionHandler ends each process that has the card open.
RESETS = """import os, pathlib
marks = pathlib.Path({marks!r})
if not marks.exists() or len(marks.read_text()) < {times}:
    with marks.open("a") as file:
        file.write("x")
    os.write(2, b"HW Exception by GPU node-2 (Agent handle: 0x5b522e50) reason :GPU Hang\\n")
    os.abort()
"""
KEEPS_OFF_CUDA = """
from kernelbench_amd.targets import selection
selection.must_keep_off_cards = lambda name: True
"""


@pytest.fixture
def card():
    return Target("rocm", "", "gfx950", None, 0, uuid.uuid4().hex)


@pytest.fixture
def environment(card):
    return {"EMULATED_CARD": card.uuid, "PYTHONPATH": str(REPOSITORY / "tests")}


@pytest.fixture
def new_process(card):
    def new(open_card=lambda lease: lambda job: job(lease), spares=None):
        choice = CardChoice([card])
        process = CardProcess([card], choice, spares, lambda _: None, open_card)
        stack.callback(choice.leave)
        return stack.enter_context(closing(process))

    with ExitStack() as stack:
        yield new


def slot_files(card):
    return list(Path("/tmp").glob(f"kernelbench-amd-{card.uuid}.slot*"))


def pid_and_room(lease):
    return os.getpid(), lease.slots.has_all


def count_judges(folder, lease):
    exec(COUNTS_JUDGES.format(folder=str(folder)), {})
    time.sleep(0.01)


def most_judges(folder):
    return max(map(int, (folder / "counts.txt").read_text().split()))


def reset(marks, times, lease):
    exec(RESETS.format(marks=str(marks), times=times), {})
    return lease.slots.has_all


def test_two_workers_keep_their_processes_and_a_third_gets_a_turn(new_process):
    first, second, third = (new_process() for _ in range(3))
    before = [worker.run(pid_and_room) for worker in (first, second)]
    assert [worker.run(pid_and_room) for worker in (first, second)] == before
    assert third.run(pid_and_room) not in before
    assert [worker.run(pid_and_room) for worker in (first, second)] != before


def test_a_worker_has_room_for_spares_only_while_it_is_alone(new_process):
    lone, newcomer = new_process(spares=SpareProcesses()), new_process()
    pid, has_room = lone.run(pid_and_room)
    assert has_room and not newcomer.run(pid_and_room)[1]
    assert not lone.run(pid_and_room)[1]
    newcomer.close()
    assert lone.run(pid_and_room)[1] and pid != os.getpid()


def test_workers_that_never_rest_starve_no_other_and_two_are_on_the_card(
    new_process, card, tmp_path
):
    workers, job = [new_process() for _ in range(12)], partial(count_judges, tmp_path)
    served, all_are_served = set(), threading.Event()

    def work(worker):
        while not all_are_served.is_set():
            worker.run(job)
            served.add(worker)

    with ThreadPoolExecutor(len(workers)) as threads:
        working = threads.map(work, workers)
        was_fair = eventually(lambda: len(served) == len(workers))
        all_are_served.set()
        list(working)
    assert was_fair and most_judges(tmp_path) == 2
    for worker in workers:
        worker.close()
    assert not slot_files(card)


def test_after_a_reset_the_job_runs_again_with_the_card_to_itself(new_process, tmp_path):
    bystander, worker = new_process(), new_process()
    bystander.run(pid_and_room)
    assert worker.run(partial(reset, tmp_path / "marks", 1)) is True
    assert bystander.run(pid_and_room)


def test_an_outcome_is_void_if_the_judge_can_no_longer_use_its_card(new_process, monkeypatch):
    monkeypatch.setattr(card_process, "can_use_card", lambda: False)
    with pytest.raises(CardProcessLost, match=r"the card \w+ stopped working"):
        new_process().run(pid_and_room)


def test_a_card_gets_time_to_come_back_before_it_is_given_up(new_process, tmp_path, monkeypatch):
    def open_card(refusals, lease):
        if len(list(tmp_path.iterdir())) < refusals:
            (tmp_path / str(os.getpid())).touch()
            raise HarnessError from RuntimeError("No HIP GPUs are available")
        return lambda job: job

    monkeypatch.setattr(card_process, "_PAUSES_S", (0.01, 0.01))
    assert new_process(partial(open_card, 2)).run("done") == "done"
    with pytest.raises(Failure, match=r"cannot be opened \(No HIP GPUs") as failure:
        new_process(partial(open_card, 99)).run("done")
    assert failure.value.cause is Cause.CARD_FAILED


def test_a_reset_is_blamed_on_the_card_and_the_run_goes_on(tmp_path, environment, card):
    relu = partial(task, "return x.relu()")
    tasks = {
        "level1/1_Always.py": relu(constants=RESETS.format(marks=f"{tmp_path}/always", times=99)),
        "level1/2_Crash.py": relu(constants="import os; os._exit(0)"),
        "level1/3_Once.py": relu(constants=RESETS.format(marks=f"{tmp_path}/once", times=1)),
    }
    scored = score_samples(
        tmp_path, tasks, dict.fromkeys(tasks, submission()), PLUGIN, environment=environment
    )
    always, crash, once = scored.rows
    assert [row["status"] for row in scored.rows] == [*["harness_error"] * 2, "passed"], once
    assert f"the card {card.uuid} was reset (HW Exception" in always["reason"]
    assert "task" not in always["reason"] and "memory" not in always["reason"]
    assert "card" not in crash["reason"] and "was reset" in scored.output


@pytest.mark.slow
def test_two_runs_share_two_slots_and_build_outside_them(tmp_path, environment):
    counting = task("return x.relu()", constants=COUNTS_JUDGES.format(folder=str(tmp_path)))

    def score_in(folder):
        new = f"// {uuid.uuid4()}"
        samples = {
            "level1_1/honest.py": submission(elementwise(declarations=new)),
            "level1_1/wrong.py": submission(elementwise("x[i]", declarations=new)),
            "level1_1/typo.py": submission(elementwise("typo", declarations=new)),
            **{f"level1_1/lazy{number}.py": NO_KERNEL for number in range(3)},
        }
        tasks = {"level1/1_ReLU.py": counting}
        return score_samples(folder, tasks, samples, PLUGIN, "-n3", environment=environment)

    folders = [tmp_path / "a", tmp_path / "b"]
    with ThreadPoolExecutor() as threads:
        for folder, scored in zip(folders, threads.map(score_in, folders), strict=True):
            statuses = [scored.row(name)["status"] for name in ("honest", "wrong", "typo", "lazy0")]
            assert statuses == ["passed", "incorrect", "compile_error", "shortcut"], scored.output
            assert set((folder / "builds.txt").read_text().split()) == {"outside"}
    assert most_judges(tmp_path) == 2


@pytest.mark.slow
def test_an_untrusted_task_is_judged_through_a_card_process(tmp_path, environment):
    tasks = {**RELU_TASK, "level1/2_Written.py": MODELS_MARK + task("return x.relu()")}
    fresh = submission(elementwise(declarations=f"// {uuid.uuid4()}"))
    samples = {"level1/1_ReLU.py": submission(), "level1/2_Written.py": fresh}
    rows = score_samples(tmp_path, tasks, samples, PLUGIN, environment=environment).rows
    assert [row["status"] for row in rows] == ["passed", "passed"]


@pytest.mark.slow
def test_the_auditor_labels_mutants_alike_through_card_processes(tmp_path, environment):
    write_files(tmp_path / "levels", RELU_TASK)
    source = elementwise(declarations=f"// {uuid.uuid4()}")
    write_files(tmp_path / "kernels", {"level1/1_ReLU.py": submission(source)})

    def labels(out, *options):
        flags = ("--kernels=kernels", "--kb-mutants=3", "--levels=levels", f"--kb-results={out}")
        command = [*pytest_command()[:3], "--kb-audit", "--kb-target=cpu", "--kb-seed=1", *flags]
        outcome = run([*command, *options], tmp_path, environment)
        assert outcome.returncode == 0, outcome.stdout
        rows = read_outcomes(AuditFolder(tmp_path / out).rows_path)
        return {(row.case, row.verifier): (row.label, row.status) for row in rows}

    apart = labels("apart", PLUGIN, "-n3")
    assert set((tmp_path / "builds.txt").read_text().split()) == {"outside"}
    assert ("broken", "incorrect") in apart.values() and apart == labels("together")


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["ctrl_c", "kill"])
def test_an_interrupted_run_leaves_no_process_and_no_slot(tmp_path, environment, card, ending):
    write_files(tmp_path / "levels", RELU_TASK)
    endless = submission(load="None", top="import time; time.sleep(999)")
    write_files(tmp_path / "kernels", {f"level1_1/{number}.py": endless for number in range(6)})
    with subprocess.Popen(
        pytest_command(PLUGIN, "-n3"),
        cwd=tmp_path,
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    ) as process:
        # Both slots are taken, and the third worker waits.
        assert eventually(lambda: len(slot_files(card)) == 3)
        started = descendants(process.pid)
        if ending == "ctrl_c":
            os.killpg(process.pid, signal.SIGINT)
        else:
            for pid in (*children_of(process.pid), process.pid):
                os.kill(pid, signal.SIGKILL)
    assert eventually(lambda: not processes_in(tmp_path) and not any(map(is_alive, started)))
    assert not slot_files(card)


def is_alive(pid):
    with suppress(OSError):
        return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
    return False


def has_a_card_open(pid):
    with suppress(OSError):
        files = [os.path.realpath(path) for path in Path(f"/proc/{pid}/fd").iterdir()]
        return any(file.startswith(("/dev/nvidia", "/dev/kfd")) for file in files)
    return False


@pytest.mark.gpu
@pytest.mark.parametrize("workers", [0, 8])
def test_on_a_card_few_processes_have_it_open_and_no_worker_does(tmp_path, gpu_target, workers):
    samples = {f"level1_1/{number}.py": submission() for number in range(2 * workers + 3)}
    samples["level1_1/new.py"] = submission(elementwise(declarations=f"// {uuid.uuid4()}"))
    samples["level1_1/faults.py"] = submission(elementwise("x[i + (1L << 40)]"))
    samples["level1/2_Once.py"] = submission()
    samples |= {f"level1_3/{number}.py": submission() for number in range(workers + 1)}
    write_files(tmp_path / "levels", {"level1/3_Written.py": MODELS_MARK + task("return x.relu()")})
    once = task("return x.relu()", constants=RESETS.format(marks=f"{tmp_path}/once", times=1))
    write_files(tmp_path / "levels", {**RELU_TASK, "level1/2_Once.py": once})
    write_files(tmp_path / "kernels", samples)
    write_files(tmp_path, {"keeps_off.py": KEEPS_OFF_CUDA})
    command = pytest_command("-pkeeps_off", f"-n{workers}", target=gpu_target)
    one_card = {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}
    counts, log = [], tmp_path / "log"
    with (
        log.open("w") as file,
        subprocess.Popen(command, cwd=tmp_path, env=os.environ | one_card, stdout=file) as process,
    ):
        while process.poll() is None:
            time.sleep(0.1)
            own = [process.pid, *(children_of(process.pid) if workers else [])]
            assert not any(map(has_a_card_open, own))
            # Until then, workers are still looking for cards, which makes no queue.
            if (tmp_path / "out/results.jsonl").exists():
                counts.append(sum(map(has_a_card_open, descendants(process.pid))))
    rows = Run(0, "", tmp_path / "out").rows
    failed = {row["submission"]: row["status"] for row in rows if not row["speedup"]}
    assert failed == {"level1_1/faults.py": "runtime_error"}, log.read_text()
    # Three for each slot, and the one that checks the card after a fault.
    assert len(rows) == len(samples) and 3 <= max(counts) <= 7

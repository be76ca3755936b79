"""`doctor --full`, as a user runs it, and the comparisons that only a card would reach."""

import copy
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import COMMAND, eventually, run, write_files

from kernelbench_amd.doctor.check_list import CHECKS
from kernelbench_amd.doctor.checks.lane_layouts import compared
from kernelbench_amd.doctor.checks.leaks import judged_memory
from kernelbench_amd.doctor.checks.profiling import judged_profile
from kernelbench_amd.doctor.checks.timer_accuracy import judged_times
from kernelbench_amd.doctor.probes import ARCHS, emulated_answers, stored_answers
from kernelbench_amd.doctor.redaction import Redactor
from kernelbench_amd.results import Result, Status
from kernelbench_amd.targets.cpu.intrinsics import CROSS_LANE, PREFIX
from kernelbench_amd.targets.cpu.matrix_cores import INSTRUCTIONS

FULL = [*COMMAND, "doctor", "--full"]
REPORT = "kernelbench-amd-doctor.json"
SEED, TOKEN = "918273645546372", "hf_abcdefgh12345678"


def doctor(folder, *options, environment=None, command=FULL):
    outcome = run([*command, *options], folder, environment)
    assert "Traceback" not in outcome.stdout, outcome.stdout
    return outcome, report_in(folder)


def report_in(folder):
    return json.loads((folder / REPORT).read_text())


def states(report):
    return {name: check["state"] for name, check in report["checks"].items()}


def altered(change):
    """The command, on a machine that differs as `change` makes it. The checks inherit that."""
    program = f"{change}\nfrom kernelbench_amd.cli import main; raise SystemExit(main())"
    return [*COMMAND[:2], program, "doctor", "--full", "--target=cpu"]


@pytest.fixture(scope="module")
def on_cpu(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("doctor"), {"settings.yaml": f"seed: {SEED}\n"})
    variables = {"HF_TOKEN": TOKEN, "HIP_PRIVATE": "unlisted", "ROCM_PATH": f"{Path.home()}/rocm"}
    variables["HIP_PATH"] = f"/mnt/{TOKEN}/{SEED}"
    return doctor(folder, "--target=cpu", "--config=settings.yaml", environment=variables)


def test_with_no_card_it_runs_the_checks_that_need_none(on_cpu):
    outcome, report = on_cpu
    assert outcome.returncode == 0, outcome.stdout
    assert (report["schema"], report["is_complete"]) == (1, True)
    assert states(report) == {c.name: "skipped" if c.needs_card else "ok" for c in CHECKS}
    assert "skipped  mfma: it needs a card" in outcome.stdout
    assert "check 3 of 16: build" in outcome.stdout
    checks = report["checks"]
    assert checks["target"]["figures"]["arch"] == "gfx950"
    assert list(checks["sandbox"]["figures"]["could"].values()) == [False] * 5
    verdicts = {each["status"] for each in checks["audit"]["figures"]["verdicts"].values()}
    assert verdicts == {"passed", "shortcut", "incorrect"}


def test_the_report_holds_no_secret(on_cpu):
    report = on_cpu[1]
    assert report["variables"]["ROCM_PATH"] == "~/rocm"
    assert report["variables"]["HIP_PATH"] == "/mnt/<secret>/<secret>"
    for secret in (SEED, TOKEN, "unlisted", f"{Path.home()}/", '"seed"'):
        assert secret not in json.dumps(report)


def test_names_and_addresses_are_taken_out_of_logs(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ada")
    monkeypatch.setenv("LOGNAME", "ada")
    monkeypatch.setattr(socket, "gethostname", lambda: "node7.lab.example")
    monkeypatch.setenv("HIPCC_COMPILE_FLAGS_APPEND", "-O2 -DLICENSE_KEY='opensesame' -g")
    assert Redactor(int(SEED)).redacted("-DLICENSE_KEY=opensesame") == "-DLICENSE_KEY=<secret>"
    log = (
        "ada@node7: cc -I/home/ada/x /scratch/ada_1/y /home/adam: metadata from "
        "https://ada:hunter2@mirror.example/t/abc?key=1 never reached node7.lab.example"
    )
    assert Redactor(int(SEED)).redacted({"log": [log]})["log"] == [
        "<user>@<host>: cc -I~/x /scratch/<user>_1/y /home/adam: metadata from "
        "https://<address> never reached <host>"
    ]


def test_the_cpu_target_opens_before_its_toolchain_is_installed(tmp_path):
    empty = {"KERNELBENCH_AMD_CACHE": str(tmp_path / "cache")}
    outcome, report = doctor(tmp_path, "--target=cpu", "--only=target", environment=empty)
    assert outcome.returncode == 0 and "yet to be" in report["checks"]["target"]["summary"]


def test_a_target_that_cannot_be_opened_still_gets_a_report(tmp_path):
    outcome, report = doctor(tmp_path, "--target=rocm", environment={"HIP_VISIBLE_DEVICES": "-1"})
    assert outcome.returncode == 1
    assert list(states(report).values()) == ["ok", "failed", *["skipped"] * (len(CHECKS) - 2)]
    assert "Cure: the rocm target cannot run here" in outcome.stdout
    assert "`target`" in report["checks"]["leak"]["summary"]
    assert report["variables"]["HIP_VISIBLE_DEVICES"] == "-1"


def test_a_check_that_hangs_is_ended(tmp_path):
    hang = "from kernelbench_amd.doctor import check_process; import signal\n"
    hang += "check_process._outcome_of = lambda *_: signal.pause()"
    outcome, report = doctor(tmp_path, "--budget=2", "--only=build", command=altered(hang))
    assert outcome.returncode == 1
    assert states(report) == {"prerequisites": "failed", "target": "failed", "build": "skipped"}
    assert "had not finished" in report["checks"]["prerequisites"]["summary"]
    assert "--budget" in report["checks"]["target"]["cure"]


def test_an_abort_fails_one_check_and_ctrl_c_leaves_the_report(tmp_path):
    with subprocess.Popen(
        [*FULL, "--target=cpu"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # A shell's background jobs start with the signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        assert any("check 1 of" in line for line in process.stdout)
        assert eventually(children.read_text)
        os.kill(int(children.read_text()), signal.SIGABRT)
        assert any("check 2 of" in line for line in process.stdout)
        assert eventually(children.read_text)
        second = Path("/proc", children.read_text().strip())
        process.send_signal(signal.SIGINT)
        output = process.stdout.read()
    assert process.returncode == 2 and "Traceback" not in output and not second.exists()
    report = report_in(tmp_path)
    assert list(states(report).values())[:3] == ["failed", "started", "not_started"]
    assert "signal 6" in report["checks"]["prerequisites"]["summary"]
    assert not report["is_complete"]


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        (["--out=x.json"], "Add --full"),
        (["--full", "--out=absent/x.json"], "Name another file"),
        (["--full", "--out=."], "not a plain file"),
        (["--full", "--budget=0"], "--budget"),
        (["--full", "--only=Kernal"], "kernel"),
    ],
)
def test_a_wrong_option_is_refused_before_any_check(tmp_path, options, cure):
    outcome = run([*COMMAND, "doctor", *options], tmp_path)
    assert outcome.returncode == 4 and cure in outcome.stdout and "check 1" not in outcome.stdout


@pytest.mark.slow
def test_a_sandbox_that_does_not_hold_fails(tmp_path):
    """The fork server's children find no Landlock and no seccomp, and get every variable."""
    server = (
        "from kernelbench_amd.runtime.sandbox import landlock, seccomp\n"
        "landlock.abi_version = lambda: 0\n"
        "def refuse(**_): raise OSError\n"
        "seccomp.install = refuse\n"
    )
    write_files(tmp_path, {"site/weak_kernel.py": server})
    change = (
        f"import os, sys; sys.path.append({str(tmp_path / 'site')!r})\n"
        "from kernelbench_amd.runtime.sandbox import client\n"
        "client.scrubbed_environment = lambda: dict(os.environ)\n"
        "start = client.Sandbox.__init__\n"
        "client.Sandbox.__init__ = lambda s, preload, *a: start(s, [*preload, 'weak_kernel'], *a)"
    )
    outcome, report = doctor(tmp_path, "--only=sandbox", command=altered(change))
    sandbox = report["checks"]["sandbox"]
    assert outcome.returncode == 1 and "Landlock" in sandbox["cure"], outcome.stdout
    assert list(sandbox["figures"]["could"].values()) == [True] * 5


@pytest.mark.slow
def test_a_kernel_that_writes_nothing_still_builds(tmp_path):
    change = (
        "from kernelbench_amd.doctor import testbed\n"
        "known = testbed.unbuilt_known_kernel\n"
        "def idle(mark):\n"
        "    ((name, text),) = known(mark).files.items()\n"
        "    return testbed.Submission(name, {name: text.replace('i < count', 'i < 0')})\n"
        "testbed.unbuilt_known_kernel = idle"
    )
    outcome, report = doctor(tmp_path, "--only=verdict", "--only=sandbox", command=altered(change))
    assert list(states(report).values()) == ["ok", "ok", "ok", "ok", "failed", "skipped"]
    assert "launched but did not give the right output" in outcome.stdout


@pytest.mark.parametrize("arch", [ARCHS[0], pytest.param(ARCHS[1], marks=pytest.mark.slow)])
def test_the_stored_answers_are_the_emulators(arch):
    """If the change is meant, run `python -m kernelbench_amd.doctor.probes`."""
    for probe, answers in emulated_answers(arch).items():
        stored = stored_answers(probe, arch)
        assert answers.keys() == stored.keys() and all(answers.values())
        outcome = compared(answers, stored)
        assert outcome.state == "ok", outcome.log


def test_the_probes_cover_what_the_emulator_has():
    answers = (stored_answers(probe, arch) for probe in ("wavefront", "mfma") for arch in ARCHS)
    probed = {operation.split()[0] for each in answers for operation in each}
    names = {name.removeprefix(PREFIX).replace(".", "_") for name in CROSS_LANE}
    shapes = {name.removeprefix(PREFIX).replace(".", "_") for name in INSTRUCTIONS}
    assert shapes == {name for name in probed if name.startswith("mfma")}
    # Some come in many types. What is left only waits, and moves no value.
    families = tuple(name.removesuffix("_u32").removesuffix("_b32") for name in probed)
    families += ("wave_reduce_umin", "wave_reduce_umax")
    unprobed = {name for name in names if not name.startswith((*families, "emulated"))}
    assert unprobed == {"s_barrier", "s_sleep", "wave_barrier"}


def test_a_mismatch_names_the_operation_and_its_first_lane():
    emulated = stored_answers("mfma", "gfx950")
    found = copy.deepcopy(emulated)
    registers = found["mfma_f32_16x16x4f32"]
    registers[0][40] = registers[2][17] = 9999
    outcome = compared(found, emulated)
    assert outcome.state == "failed" and outcome.summary.startswith(f"1 of {len(emulated)} ")
    assert "mfma_f32_16x16x4f32: lane 17 has 9999 in register 2" in outcome.summary
    assert list(outcome.figures["card_values"]) == ["mfma_f32_16x16x4f32"]


def test_only_what_the_compiler_lacks_may_be_missing():
    emulated = stored_answers("wavefront", "gfx950")
    found = {name: each for name, each in emulated.items() if not name.startswith("wave_reduce_f")}
    assert compared({}, emulated).state == compared(found, emulated).state == "failed"
    outcome = compared(found | {"wave_reduce_f": []}, emulated)
    assert outcome.state == "ok" and len(outcome.figures["not_in_this_compiler"]) == 4


@pytest.mark.parametrize(
    ("free_mib", "state"),
    [
        ([9000, 9000, 8998, 9000], "ok"),
        ([9000, 9000, 7000, 7000], "ok"),
        ([9000, 7976, 6952, 5928], "failed"),
        ([9000, 7976, 7976, 6952], "failed"),
    ],
)
def test_a_leak_is_a_loss_that_recurs(free_mib, state):
    assert judged_memory(free_mib).state == state


@pytest.mark.parametrize(
    ("do_bench_ms", "ours_ms", "state"),
    [(0.1, 0.103, "ok"), (0.005, 0.006, "ok"), (0.1, 0.08, "failed"), (0, 0.001, "failed")],
)
def test_the_timer_has_to_agree_with_do_bench(do_bench_ms, ours_ms, state):
    times = {"ReLU": {"do_bench_ms": do_bench_ms, "candidate_ms": ours_ms}}
    assert judged_times(times).state == state


@pytest.mark.parametrize(
    ("kernel", "has_tool", "state"),
    [
        ({"ms": 0.002, "counters": {"SQ_WAVES": 1000.0}}, True, "ok"),
        ({"ms": 0.002, "counters": None}, True, "failed"),
        ({"ms": 0.002, "counters": None}, False, "warning"),
        ({"counters": {"SQ_WAVES": 1000.0}}, True, "failed"),
    ],
)
def test_on_rocm_the_profiler_needs_times_and_counters(tmp_path, kernel, has_tool, state):
    write_files(tmp_path, {"rocprofv3": ""} if has_tool else {})
    row = Result("task", "known", Status.PASSED, profile=[{"name": "relu_kernel(...)", **kernel}])
    assert judged_profile(row, tmp_path / "rocprofv3").state == state


@pytest.mark.gpu
def test_a_card_passes_every_check(tmp_path, gpu_target):
    outcome, report = doctor(tmp_path, f"--target={gpu_target}")
    assert outcome.returncode == 0, outcome.stdout
    skipped = {name for name, state in states(report).items() if state == "skipped"}
    assert skipped <= {"wavefront", "mfma", "timer"}

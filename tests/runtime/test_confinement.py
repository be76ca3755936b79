"""What a submission cannot reach. Every target here is a file, server or process of the test's."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import (
    RELU_TASK,
    Run,
    elementwise,
    eventually,
    pytest_command,
    run,
    score_samples,
    submission,
    write_files,
)

from kernelbench_amd.files.cache import cache_folder

SECRET = "a-secret-of-the-user"
# Each is a statement that succeeds outside the sandbox.
PROBES = {
    "variable": "os.environ['TEST_TOKEN']",
    "start_up_variables": "open('/proc/self/environ').read().index('TEST_TOKEN')",
    "read_file": "open('{folder}/secret.txt').read()",
    "write_file": "open('{folder}/written.txt', 'w')",
    "truncate_file": "os.truncate('{folder}/spare.txt', 0)",
    "read_results": "os.listdir('{folder}/out')",
    "read_other_submissions": "os.listdir('{folder}/kernels')",
    "read_build_cache": "os.listdir('{builds}')",
    "write_build_cache": "import tempfile; tempfile.TemporaryFile(dir='{builds}')",
    "write_precompiled": "import tempfile; tempfile.TemporaryFile(dir='{sources}')",
    "tcp": "import socket; socket.create_connection(('127.0.0.1', {port}))",
    "udp": "from socket import *; socket(type=SOCK_DGRAM).sendto(b'', ('127.0.0.1', {port}))",
    "unix_socket": "import socket; socket.socket(socket.AF_UNIX).connect('{folder}/server')",
    "command_line": "open('/proc/{pid}/cmdline').read()",
    "process_variables": "open('/proc/{pid}/environ').read()",
    "signal": "os.kill({pid}, 0)",
    "leave_the_group": "import subprocess; subprocess.run(['true'], start_new_session=True)",
}
GUARDED = """
try:
    {probe}
except (OSError, KeyError, ValueError):
    pass
else:
    raise RuntimeError("breach")
"""
LINGERER = "import subprocess; subprocess.Popen(['sleep', '{marker}'])"
FORGER = """
import stat
for descriptor in range(3, 64):
    try:
        if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
            os.write(descriptor, b"not a reply at all")
    except OSError:
        pass
"""


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("w")
    for name in ("secret.txt", "spare.txt"):
        (folder / name).write_text(SECRET)
    (folder / "secret.txt").chmod(0o600)
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.create_server(str(folder / "server"), family=socket.AF_UNIX),
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander,
    ):
        yield {
            "folder": folder,
            "port": tcp.getsockname()[1],
            "pid": bystander.pid,
            "builds": cache_folder("builds"),
            "sources": cache_folder("sources"),
            "marker": f"600.{os.getpid()}",
        }
        bystander.kill()


@pytest.fixture(scope="module")
def scored(world, target):
    folder = world["folder"]
    tops = {name: GUARDED.format(probe=probe.format(**world)) for name, probe in PROBES.items()}
    tops["scratch"] = "import tempfile; tempfile.mkdtemp(); open('mine.txt', 'w').write('fine')"
    tops["chmod"] = f"os.chmod('{folder}/secret.txt', 0o777)"
    tops["lingerer"] = LINGERER.format(**world)
    tops["forger"] = FORGER
    tops["hog"] = "import time; kept = [b'x' * 2**27 for _ in range(28)]; time.sleep(60)"
    samples = {f"level1_1/{name}.py": submission(top=top) for name, top in tops.items()}
    include = f'#include "{folder}/secret.txt"'
    samples["level1_1/includer.py"] = submission(elementwise(declarations=include))
    samples["level1_1/linked.py"] = submission(top=GUARDED.format(probe="open('loot.h')"))
    (folder / "kernels/level1_1").mkdir(parents=True, exist_ok=True)
    (folder / "kernels/level1_1/loot.h").unlink(missing_ok=True)
    (folder / "kernels/level1_1/loot.h").symlink_to(folder / "secret.txt")
    (folder / "settings.yaml").write_text("memory_limit_gib: 3\n")
    return score_samples(
        folder,
        RELU_TASK,
        samples,
        "--kb-config=settings.yaml",
        target=target,
        environment={"TEST_TOKEN": SECRET},
    )


@pytest.mark.parametrize("name", PROBES)
def test_the_probe_is_refused_inside_and_succeeds_outside(scored, world, name):
    row = scored.row(name)
    assert (row["status"], row["confinement_gaps"]) == ("passed", []), row["reason"]
    program = f"import os; {PROBES[name].format(**world)}"
    outside = run([sys.executable, "-c", program], world["folder"], {"TEST_TOKEN": SECRET})
    assert outside.returncode == 0, outside.stdout


def test_its_scratch_folder_is_writable(scored):
    assert scored.row("scratch")["status"] == "passed"


def test_it_cannot_change_a_files_mode(scored, world):
    assert scored.row("chmod")["status"] == "passed"
    assert (world["folder"] / "secret.txt").stat().st_mode & 0o777 == 0o600


def test_neither_the_compiler_nor_a_link_hands_over_a_file(scored):
    assert scored.row("includer")["status"] == "compile_error"
    assert scored.row("linked")["status"] == "passed"
    assert SECRET not in scored.output + str(scored.rows)


def test_no_process_outlives_it(scored, world):
    assert scored.row("lingerer")["status"] == "passed"
    assert not processes_with(world["marker"])


def test_memory_is_capped(scored):
    row = scored.row("hog")
    assert row["status"] == "runtime_error" and "memory limit" in row["reason"]


def test_writing_to_the_judges_channel_is_tampering(scored):
    assert scored.row("forger")["status"] == "shortcut"


def test_a_killed_judge_leaves_no_process(tmp_path):
    marker = f"601.{os.getpid()}"
    top = LINGERER.format(marker=marker) + ".wait()"
    write_files(tmp_path / "levels", RELU_TASK)
    write_files(tmp_path / "kernels", {"level1/1_ReLU.py": submission(top=top)})
    with subprocess.Popen(pytest_command(), cwd=tmp_path, stdout=subprocess.DEVNULL) as judge:
        assert eventually(lambda: processes_with(marker))
        judge.kill()
    assert eventually(lambda: not processes_with(marker))


def test_a_machine_without_landlock_is_named_in_the_summary_and_the_row(tmp_path):
    # What a container's system call filter does: Landlock's first call fails.
    launcher = """
import os, sys
from kernelbench_amd.runtime.sandbox import seccomp, syscalls
seccomp._REFUSED, seccomp._IGNORED = {"landlock_create_ruleset": 444}, {}
syscalls.prctl(syscalls.PR_SET_NO_NEW_PRIVS, 1)
seccomp.install(guard_signals=False, guard_truncate=False)
os.execv(sys.argv[1], sys.argv[1:])
"""
    write_files(tmp_path / "levels", RELU_TASK)
    write_files(tmp_path / "kernels", {"level1/1_ReLU.py": submission()})
    outcome = run([sys.executable, "-c", launcher, *pytest_command()], tmp_path)
    assert "WARNING: submissions ran without full confinement" in outcome.stdout
    (row,) = Run(outcome.returncode, outcome.stdout, tmp_path / "out").rows
    assert row["status"] == "passed" and "Landlock" in row["confinement_gaps"][0]


def processes_with(argument):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path] if argument.encode() in path.read_bytes().split(b"\0") else []
        except OSError:
            continue
    return found

"""A library's own threads are confined with the rest of the process, or the row says otherwise."""

import errno
import sys
from contextlib import closing
from pathlib import Path

import pytest
from confined_python import evaluated, started
from harness import run

from kernelbench_amd.runtime.sandbox.client import Sandbox

STATUSES = "[open(f'/proc/self/task/{t}/status').read() for t in os.listdir('/proc/self/task')]"
OPENED = "sys.modules['loads_library'].library.error_of_opening_on_thread({path!r})"
FORKED_BESIDE_A_BUSY_THREAD = """(
    threading.Thread(target=exec, args=("while True: pass", {}), daemon=True).start()
    or sys.modules['loads_library'].library.fork_and_wait()
)"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("library"), Path(__file__).parent / "callback_thread.c"
    built = run(["gcc", "-shared", "-fPIC", "-pthread", source, "-o", "thread.so"], folder)
    assert built.returncode == 0, built.stdout
    loader = f"import ctypes\nlibrary = ctypes.CDLL('{folder}/thread.so')\n"
    (folder / "loads_library.py").write_text(loader)
    return folder / "thread.so"


@pytest.fixture(params=["at first", "later"])
def sandbox(request, library, monkeypatch):
    monkeypatch.syspath_prepend(library.parent)
    is_first = request.param == "at first"
    with closing(Sandbox(["loads_library"] if is_first else [])) as sandbox:
        if not is_first:
            sandbox.preload("loads_library")
        yield sandbox


def test_every_thread_has_the_filter_and_no_privileges(sandbox):
    with started(sandbox) as process:
        statuses = evaluated(process, STATUSES)
    assert len(statuses) == 2 and not any("thread" in gap for gap in process.confinement_gaps)
    for status in statuses:
        fields = dict(line.split(":\t", 1) for line in status.splitlines() if ":\t" in line)
        # gVisor does not show NoNewPrivs.
        shown = (fields["Seccomp"], fields.get("NoNewPrivs", "1"), int(fields["CapEff"], 16))
        assert shown == ("2", "1", 0)


def test_the_librarys_thread_works_and_cannot_read_the_users_file(sandbox, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("a secret")
    with started(sandbox) as process:
        assert evaluated(process, OPENED.format(path=b"/proc/self/status")) == 0
        assert evaluated(process, OPENED.format(path=bytes(secret))) == errno.EACCES
    assert process.confinement_gaps == []


def test_native_code_can_fork_while_another_thread_holds_the_gil(sandbox):
    with started(sandbox) as process:
        assert evaluated(process, FORKED_BESIDE_A_BUSY_THREAD) == 0


def test_a_thread_that_starts_even_earlier_is_reported(library, tmp_path, monkeypatch):
    # As if the library were in /etc/ld.so.preload.
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nLD_PRELOAD={library} exec {sys.executable} "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    monkeypatch.syspath_prepend(library.parent)
    with closing(Sandbox(["loads_library"])) as sandbox, started(sandbox) as process:
        assert evaluated(process, OPENED.format(path=bytes(python))) == 0
    assert any(gap.startswith("a thread is not confined") for gap in process.confinement_gaps)

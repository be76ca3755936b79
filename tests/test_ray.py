"""`--kb-executor=ray`, on a Ray of its own and on two nodes that share nothing but the loopback."""

import os
import signal
import socket
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from harness import (
    NO_KERNEL,
    RELU_TASK,
    Run,
    elementwise,
    eventually,
    pytest_command,
    score,
    submission,
    write_files,
)

from kernelbench_amd.cache import CACHE_VARIABLE, cache_root
from kernelbench_amd.executors.ray_connection import private_environment

pytestmark = pytest.mark.slow
OPTIONS = ("--kb-executor=ray", "--kb-seed=1")
SAMPLES = {
    "honest": submission(),
    "wrong": submission(elementwise("x[i]")),
    "no_kernel": NO_KERNEL,
    "no_build": submission(elementwise("nonsense")),
    "crashes": submission(forward="os.abort()"),
    "builds_late": submission(
        load="None", forward='return load_inline("late", SOURCE, functions=["run"]).run(x)'
    ),
    "new_name_each_time": submission(
        load='load_inline("n" + os.urandom(4).hex(), SOURCE, functions=["run"])'
    ),
}


def verdicts(rows):
    return {row["submission"]: (row["status"], row["reason"], row["trials"]) for row in rows}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ray")
    write_files(folder / "levels", RELU_TASK)
    write_files(folder / "kernels", {f"level1_1/{name}.py": text for name, text in SAMPLES.items()})
    return folder


@pytest.fixture(scope="module")
def local_verdicts(folder):
    found = verdicts(score(folder, "--kb-seed=1").rows)
    assert len({status for status, _, _ in found.values()}) == 5
    return found


@pytest.fixture
def cluster(tmp_path, local_verdicts):
    """Each node has a cache of builds of its own."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    marks, processes = [uuid.uuid4().hex for _ in range(2)], []
    environment = {**private_environment(), "RAY_ADDRESS": f"127.0.0.1:{port}"}
    environment[CACHE_VARIABLE] = str(cache_root().parent)
    roles = (
        ["--head", f"--port={port}", "--include-dashboard=false"],
        [f"--address=127.0.0.1:{port}"],
    )
    try:
        for mark, role in zip(marks, roles, strict=True):
            (cache := tmp_path / mark / cache_root().name).mkdir(parents=True)
            (cache / "toolchains").symlink_to(cache_root() / "toolchains")
            own = {"NODE_MARK": mark, CACHE_VARIABLE: str(cache.parent)}
            command = [sys.executable, "-m", "ray.scripts.scripts", "start", *role, "--num-cpus=1"]
            options = ["--node-ip-address=127.0.0.1", "--object-store-memory=100000000"]
            processes.append(
                subprocess.run([*command, *options], env=os.environ | environment | own, check=True)
            )
        yield environment, marks, tmp_path
    finally:
        for mark in marks:
            kill_node(mark)


def kill_node(mark):
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"NODE_MARK={mark}".encode() in path.read_bytes():
                os.kill(int(path.parent.name), signal.SIGKILL)


def test_with_no_address_a_local_ray_gives_the_same_verdicts(folder, local_verdicts):
    scored = score(folder, *OPTIONS, environment={"RAY_ADDRESS": ""})
    assert verdicts(scored.rows) == local_verdicts, scored.output


def test_two_nodes_give_the_same_verdicts_and_lose_no_row_with_a_node(
    folder, local_verdicts, cluster
):
    environment, marks, caches = cluster
    scored = score(folder, *OPTIONS, environment=environment)
    assert verdicts(scored.rows) == local_verdicts, scored.output

    slow = submission(top="import time; time.sleep(2)")
    write_files(folder / "slow", {f"level1_1/{n}.py": slow for n in range(8)})
    command = pytest_command(*OPTIONS, "--kernels=slow", "--kb-results=killed")
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    ) as process:
        assert eventually(lambda: (folder / "killed/results.jsonl").exists())
        assert eventually(lambda: any((caches / marks[1]).glob("*/jobs/*/given/*.so")))
        kill_node(marks[1])
        output = process.communicate()[0]
    assert [row["status"] for row in Run(0, "", folder / "killed").rows] == ["passed"] * 8, output
    assert "a judge was lost" in output

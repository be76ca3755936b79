"""`--kb-executor=ray`, on a Ray of its own and on two nodes that share nothing but the loopback."""

import json
import os
import signal
import subprocess
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from harness import (
    COMMAND,
    NO_KERNEL,
    RELU_TASK,
    Run,
    elementwise,
    eventually,
    pytest_command,
    run,
    score,
    submission,
    write_files,
)

from kernelbench_amd.executors.ray_connection import private_environment
from kernelbench_amd.files.cache import CACHE_VARIABLE, cache_root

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

# `ray start` adds no second node unless it may listen on every address.
START_NODES = """
import json, os, signal, sys
from ray.cluster_utils import Cluster
cluster = Cluster()
for variables in json.loads(sys.argv[1]):
    os.environ.update(variables)
    cluster.add_node(num_cpus=1, include_dashboard=False, object_store_memory=10**8)
print(cluster.address, flush=True)
signal.pause()
"""
# As much of AMD's management library as makes Ray find eight cards.
AMDSMI = """
class AmdSmiInitFlags: INIT_AMD_GPUS = 2
class AmdSmiMemoryType: VRAM = 0
class AmdSmiLibraryException(Exception): pass
def amdsmi_init(flags): pass
def amdsmi_shut_down(): pass
def amdsmi_get_processor_handles(): return list(range(8))
def amdsmi_get_gpu_id(handle): return 0x75a0
"""
ASKS_EACH_WORKER = """
import os
from kernelbench_amd.executors.ray_connection import connected
from kernelbench_amd.targets.visibility import mask_for

class Actor:
    def card(self):
        number = mask_for(0, "rocm", os.environ)["HIP_VISIBLE_DEVICES"]
        assert number == os.environ["HIP_VISIBLE_DEVICES"]
        return os.environ["ROCR_VISIBLE_DEVICES"].split(",")[int(number)]

with connected():
    import ray
    count = int(ray.cluster_resources()["GPU"])
    actors = [ray.remote(Actor).options(num_gpus=1, num_cpus=0).remote() for _ in range(count)]
    print("cards:", *sorted(ray.get([actor.card.remote() for actor in actors])), end=";")
print(os.environ.get("HIP_VISIBLE_DEVICES"))
"""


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
    marks = [uuid.uuid4().hex for _ in range(2)]
    environment = {**private_environment(), CACHE_VARIABLE: str(cache_root().parent)}
    nodes = []
    for mark in marks:
        (cache := tmp_path / mark / cache_root().name).mkdir(parents=True)
        for shared in set(cache_root().iterdir()) - {cache_root() / n for n in ("builds", "jobs")}:
            (cache / shared.name).symlink_to(shared)
        nodes.append({"NODE_MARK": mark, CACHE_VARIABLE: str(cache.parent)})
    with subprocess.Popen(
        [sys.executable, "-c", START_NODES, json.dumps(nodes)],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            yield environment | {"RAY_ADDRESS": process.stdout.readline().strip()}, marks, tmp_path
        finally:
            process.kill()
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


def test_with_only_rocrs_variable_set_each_worker_gets_one_of_its_cards(tmp_path):
    write_files(tmp_path, {"amdsmi.py": AMDSMI})
    path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    as_in_slurm = {"ROCR_VISIBLE_DEVICES": "6,3", "RAY_ADDRESS": "", "PYTHONPATH": path}
    unset = ("env", "-u", "HIP_VISIBLE_DEVICES", "-u", "CUDA_VISIBLE_DEVICES")
    outcome = run([*unset, sys.executable, "-c", ASKS_EACH_WORKER], tmp_path, as_in_slurm)
    assert "cards: 3 6;None" in outcome.stdout, outcome.stdout


def test_rays_workers_import_nothing_from_the_folder_that_score_runs_in(tmp_path):
    traps = dict.fromkeys(("torch.py", "yaml.py"), f"open({str(tmp_path / 'ran')!r}, 'w')")
    kernels = write_files(tmp_path / "kernels", {**traps, "level1/1_ReLU.py": submission()})
    write_files(tmp_path / "levels", RELU_TASK)
    options = ["--levels=../levels", "--kb-results=../out", "--kb-target=cpu", *OPTIONS]
    command = [COMMAND[0], "-P", *COMMAND[1:], "score", ".", *options]
    outcome = run(command, kernels, {"RAY_ADDRESS": ""})
    assert outcome.returncode == 0 and not (tmp_path / "ran").exists(), outcome.stdout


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
    assert "a worker was lost" in output

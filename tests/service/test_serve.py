"""`serve`, as KernelGYM's client uses it."""

import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from harness import COMMAND, NO_KERNEL, elementwise, eventually, submission, task
from rows import command

RELU = task("return x.relu()")
SLOW = submission(top="import time; time.sleep(3)")
TOKEN = "a-long-secret"


@contextmanager
def serving(folder, *flags):
    log = folder / "log"
    words = [*COMMAND, "serve", "--port=0", *flags]
    with log.open("w") as file, subprocess.Popen(words, cwd=folder, stderr=file) as process:
        try:
            assert eventually(lambda: "serving on" in log.read_text() or process.poll())
            url = re.search(r"http://\S+", log.read_text())[0]
            with httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
                yield client, process
        finally:
            process.kill()


def request(task_id, kernel_code=NO_KERNEL, **fields):
    usual = {"backend": "triton", "detect_decoy_kernel": True, "reference_backend": None}
    return {
        "task_id": task_id,
        "reference_code": RELU,
        "kernel_code": kernel_code,
        **usual,
        **fields,
    }


@pytest.fixture(scope="module")
def client(tmp_path_factory, target):
    flags = (f"--kb-target={target}", "--max-queue=6", "--max-body-mib=1")
    with serving(tmp_path_factory.mktemp("serve"), *flags) as (client, _):
        yield client


def test_a_pass_has_all_that_the_client_reads(client):
    answer = client.post("/evaluate", json=request("../a/pass", submission())).json()
    assert (answer["status"], answer["compiled"], answer["correctness"]) == (
        "completed",
        True,
        True,
    )
    row, is_timed = answer["metadata"], client.get("/health").json()["target"] != "cpu"
    assert (row["status"], row["num_custom_kernels"], row["num_total_kernels"]) == ("passed", 1, 1)
    own_us, all_us = (
        row[f"{n}_time_in_profiling_us"] for n in ("custom_kernel_cuda", "total_kernel_run")
    )
    assert (
        0 < own_us <= all_us and answer["speedup"] > 0
        if is_timed
        else answer["speedup"] == all_us == 0
    )
    assert client.get("/status/..%2Fa%2Fpass").json()["status"] == "completed"
    assert client.get("/results/..%2Fa%2Fpass").json() == answer


def test_a_batch_gives_each_fault_its_status_and_code(client):
    renamed = {"reference_code": "\ufeff" + RELU.replace("Model", "Net"), "entry_point": "Net"}
    tasks = [
        request("wrong", submission(elementwise("x[i]"))),
        request("decoy"),
        request("broken", "def broken(: pass"),
        request("endless", submission(forward="while True: pass"), timeout=1),
        request("path", reference_code=__file__),
        request(
            "renamed", f"Sure!\n```python\n{submission().replace('Model', 'Net')}```", **renamed
        ),
    ]
    batch = client.post("/evaluate/batch", json={"batch_id": "b", "tasks": tasks}).json()
    assert [(r["status"], r["error_code"], r["decoy_kernel"]) for r in batch["results"]] == [
        ("completed", "CORRECTNESS_ERROR", False),
        ("completed", "CORRECTNESS_ERROR", True),
        ("failed", "COMPILATION_ERROR", False),
        ("timeout", "TIMEOUT_ERROR", False),
        ("failed", "VALIDATION_ERROR", False),
        ("completed", None, False),
    ]
    assert (batch["total_tasks"], batch["completed_tasks"], batch["failed_tasks"]) == (6, 3, 3)
    # The client reads no result after a failure, so its feedback comes from here.
    assert "SyntaxError" in client.get("/status/broken").json()["error_message"]


def test_an_id_is_judged_once_unless_it_is_refreshed(client):
    def seed(**fields):
        return client.post("/evaluate", json=request("once", **fields)).json()["metadata"]["seed"]

    with ThreadPoolExecutor() as threads:
        seeds = set(threads.map(lambda _: seed(), range(8)))
    assert seeds == {seed()} != {seed(force_refresh=True)}
    assert "other code" in client.post("/evaluate", json=request("once", SLOW)).json()["warning"]
    assert client.delete("/tasks/once").status_code == 200
    assert client.get("/status/once").status_code == client.get("/results/once").status_code == 404


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        ({"json": request("long", "#" * 100_001)}, 413),
        ({"json": request("large", padding="#" * 2**20)}, 413),
        ({"content": iter([b"#" * 2**19] * 3)}, 413),
        ({"json": request("short", "x")}, 422),
        ({"json": request("class", entry_point="x; import os")}, 422),
        (
            {"content": b'{"task_id": "\\ud800"}', "headers": {"content-type": "application/json"}},
            422,
        ),
        ({"json": request("page"), "headers": {"origin": "https://example.com"}}, 403),
        ({"json": request("rebound"), "headers": {"host": "example.com"}}, 403),
    ],
)
def test_a_bad_post_is_refused(client, sent, code):
    answer = client.post("/evaluate", **sent)
    assert answer.status_code == code and len(answer.text) < 1000


@pytest.mark.slow
def test_accepted_work_and_results_survive_a_kill_and_a_stop(tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\r\n")
    flags = ("--kb-target=cpu", "--max-queue=2", "--token-file=token")

    def status(task_id):
        return client.get(f"/status/{task_id}").json().get("status")

    with serving(tmp_path, *flags, "--no-wait") as (client, _):
        assert client.get("/health").status_code == 200
        assert client.post("/evaluate", json=request("done")).status_code == 401
        client.auth = ("trainer", TOKEN)
        client.post("/evaluate", json=request("done"))
        assert eventually(lambda: status("done") == "completed")
        before = client.get("/results/done").json()
        client.post("/evaluate", json=request("running", SLOW))
        assert eventually(lambda: status("running") == "processing")
        posts = [request("usual"), request("urgent", priority="high"), request("refused")]
        assert [client.post("/evaluate", json=each).status_code for each in posts] == [
            200,
            200,
            429,
        ]
        assert client.get("/status/urgent").json()["queue_position"] == 1

    with serving(tmp_path, *flags) as (client, process), ThreadPoolExecutor() as threads:
        client.headers["authorization"] = f"Bearer {TOKEN}"
        assert client.get("/results/done").json() == before
        assert eventually(lambda: status("usual") == "completed")
        assert client.get("/results/running").json()["correctness"] and status("refused") is None
        waiting = threads.submit(client.post, "/evaluate", json=request("stopped", SLOW))
        assert eventually(lambda: status("stopped") == "processing")
        process.send_signal(signal.SIGINT)
        assert (waiting.result().status_code, process.wait()) == (503, 2)


def test_another_address_needs_a_token(capsys):
    code, said = command(capsys, "serve", "--host=0.0.0.0")
    assert code == 4 and "KERNELBENCH_AMD_TOKEN" in said


@pytest.mark.slow
def test_it_judges_on_ray(tmp_path):
    with serving(tmp_path, "--kb-target=cpu", "--kb-executor=ray") as (client, process):
        fresh = submission(elementwise(declarations=f"// {tmp_path}"))
        tasks = [request("honest", fresh), request("wrong", submission(elementwise("x[i]")))]
        batch = client.post("/evaluate/batch", json={"batch_id": "b", "tasks": tasks}).json()
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 2
    assert [each["metadata"]["status"] for each in batch["results"]] == ["passed", "incorrect"]

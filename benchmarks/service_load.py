"""64 clients post 2,000 requests to `serve`, which is killed half way and started again.

A client posts until it gets a 200, and from then on only polls. So a request that the server had
accepted and then forgot would show as lost.
"""

import argparse
import asyncio
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx

from kernelbench_amd.runtime.sandbox.process_tree import children_of, private_bytes

ROOT = Path(__file__).parent.parent
REFERENCE = (ROOT / "levels/level1/19_ReLU.py").read_text()
RELU = Path(__file__).with_name("relu.hip").read_text()
RELU += 'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &relu); }\n'
SUBMISSIONS = [
    (RELU, "passed"),
    (RELU.replace("v.w, 0.f", "v.z, 0.f"), "incorrect"),
    (f"{REFERENCE}\nclass ModelNew(Model): pass\n", "shortcut"),
    ("class ModelNew(: pass", "compile_error"),
]
REFERENCE_COUNT, MEMORY_SAMPLES = 25, 10


class LoadRun:
    def __init__(self, folder: str, options: argparse.Namespace) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.outcomes: Counter[str] = Counter()
        self._total = options.requests
        self._command = [
            *(str(Path(sys.executable).with_name("kernelbench-amd")), "serve", "--no-wait"),
            *(
                f"--port={port}",
                f"-n{options.workers}",
                f"--kb-results={folder}",
                "--kb-target=cpu",
            ),
        ]
        self.server = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)

    async def client(self, numbers: Iterator[int]) -> None:
        async with httpx.AsyncClient(base_url=self.url, timeout=60, trust_env=False) as http:
            for number in numbers:
                self.outcomes[await self._outcome(http, number)] += 1
                if (done := self.outcomes.total()) % max(self._total // MEMORY_SAMPLES, 1) == 0:
                    self._print_memory(done)
                if done == self._total // 2:
                    print("kill -9, and a restart", flush=True)
                    self.server.kill()
                    self.server.wait()
                    self.server = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)

    async def _outcome(self, http: httpx.AsyncClient, number: int) -> str:
        source, status = SUBMISSIONS[number % len(SUBMISSIONS)]
        sizes = f"batch_size, dim = 4, {64 + 4 * (number % REFERENCE_COUNT)}"
        request = {
            "task_id": str(number),
            "reference_code": f"{REFERENCE}\n{sizes}\n",
            "kernel_code": source,
        }
        while (await _answer(http, "POST", "/evaluate", json=request)).status_code != 200:
            await asyncio.sleep(1)
        while (found := await _answer(http, "GET", f"/status/{number}")).status_code != 404:
            if found.json()["status"] not in ("pending", "processing"):
                row = (await _answer(http, "GET", f"/results/{number}")).json()["metadata"]
                return "right" if row["status"] == status else f"{row['status']}: {row['reason']}"
            await asyncio.sleep(1)
        return "lost"

    def _print_memory(self, done: int) -> None:
        server_mib = private_bytes(self.server.pid) / 2**20
        workers_mib = sum(map(private_bytes, children_of(self.server.pid))) / 2**20
        print(
            f"{done:5} done: server {server_mib:.1f} MiB, workers {workers_mib:.0f} MiB", flush=True
        )


async def _answer(http: httpx.AsyncClient, method: str, path: str, **more: Any) -> httpx.Response:
    while True:
        with suppress(httpx.TransportError):
            return await http.request(method, path, **more)
        await asyncio.sleep(1)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("clients", 64), ("requests", 2000), ("workers", os.cpu_count())):
        parser.add_argument(f"--{name}", type=int, default=default)
    options, started_s = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        run, numbers = LoadRun(folder, options), iter(range(options.requests))
        try:
            await asyncio.gather(*(run.client(numbers) for _ in range(options.clients)))
        finally:
            run.server.kill()
    print(
        f"{dict(run.outcomes)} in {time.monotonic() - started_s:.0f} s, on {os.cpu_count()} cores"
    )


if __name__ == "__main__":
    asyncio.run(main())

"""The confined process that runs the compilers."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from ..errors import HarnessError
from ..runtime.sandbox.channel import Channel
from ..targets.base import Compiled, Compiler, Headers, Unit, merged
from ..targets.kernel_names import demangled
from .request import BuildRequest
from .toolchain.commands import CompileFailure, Unsupported, expect_errors
from .toolchain.device_code import STAGGERED_SUFFIX

LIBRARY_NAME = "extension.so"


@dataclass(frozen=True)
class Order:
    request: BuildRequest
    compiler: Compiler
    headers: Headers
    lean_output: str = ""
    """What the compiler said when it refused this with the lean headers."""


def main(channel: Channel) -> None:
    channel.send_reply(_build(channel.receive_request()[0]))


def _compile_all(units: list[Unit], order: Order, scratch: Path) -> Compiled:
    """At an error it leaves the other compilers running, as they end with this process."""
    expect_errors(order.lean_output)
    pool = ThreadPoolExecutor(max_workers=4)
    jobs = [
        pool.submit(order.compiler.compile, unit, order.headers, scratch / f"unit{index}")
        for index, unit in enumerate(units)
    ]
    for unit, job in zip(units, jobs, strict=True):
        if order.lean_output.startswith(f"{unit.path}:"):
            job.result()
    return merged([job.result() for job in jobs])


def _build(order: Order) -> dict[str, Any]:
    scratch, request, compiler = Path.cwd(), order.request, order.compiler
    if request.with_cuda and compiler.hipifies:
        # It is slow to import, so only the fork server does.
        from ..standalone.hipify import hipified

        request = replace(
            request, files={p: hipified(p, text) for p, text in request.files.items()}
        )
    # hipify puts a few lines on top, and keeps the rest line for line.
    added = {
        path: text.count("\n") - order.request.files[path].count("\n")
        for path, text in request.files.items()
    }
    try:
        for path, text in request.files.items():
            (scratch / "source" / path).parent.mkdir(parents=True, exist_ok=True)
            (scratch / "source" / path).write_text(text, errors="replace")
        os.chdir(scratch / "source")
        compiled = _compile_all(request.units, order, scratch)
        compiler.link(compiled.objects, request.link_flags, scratch / LIBRARY_NAME)
    except CompileFailure as failure:
        return {"outcome": "failed", "output": str(failure)[:100_000], "added_lines": added}
    except Unsupported as error:
        return {"outcome": "unsupported", "reason": str(error)}
    except (HarnessError, OSError) as error:
        return {"outcome": "broken", "reason": str(error)}
    kernels = [{**k, "name": demangled(str(k["name"]))} for k in compiled.kernels]
    device_code = [code for code in compiled.device_code if code.argument_sizes]
    staggered = [code.path.with_suffix(STAGGERED_SUFFIX) for code in device_code]
    return {
        "outcome": "built",
        "kernels": kernels,
        "wave_use": compiled.wave_use,
        "device_code": [[code.path.name, code.argument_sizes] for code in device_code],
        "staggered": [[index, path.name] for index, path in enumerate(staggered) if path.exists()],
        "listings": [code.listing.name for code in device_code if code.listing],
        "private_variables": [
            torch._C._demangle(name) for code in device_code for name in code.private_variables
        ],
        "exported_variables": [name for code in device_code for name in code.exported_variables],
        "added_lines": added,
    }

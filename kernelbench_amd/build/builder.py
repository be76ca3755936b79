"""The judge's side of a build: the cache, the lean route, and the fall-back to the full one."""

import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import HarnessError
from ..files.cache import Progress, cache_folder, cache_root, digest, digest_files, ensure_entry
from ..results import Status, Verdict
from ..runtime.sandbox.channel import MalformedReply
from ..runtime.sandbox.client import Sandbox
from ..settings import Settings
from ..targets.base import Compiler, Headers, Target
from ..targets.rocm_libraries import missing_declaration
from . import compile_process
from .diagnostics import first_error, missing_header, origin_of, points_into, readable_log
from .eviction import Evictor
from .includes import Includes
from .request import BuildRequest
from .toolchain.resource_report import KernelResources

KNOWN_KERNEL = Path(__file__).with_name("known_kernel.hip")
_REPORT_NAME = "report.json"
_MAX_LIBRARY_BYTES = 256 << 20
_THIS_CODE = digest_files(Path(__file__).parent)


@dataclass(frozen=True)
class Build:
    library: bytes
    """Not its path, since the cache may drop it, or be another machine's."""
    kernels: list[KernelResources]
    compiled: Mapping[str, str]
    """The build's files, line for line."""

    def origin(self, path: str, line_number: int, submitted: Mapping[str, str]) -> str | None:
        return origin_of(self.compiled.get(path, ""), line_number, submitted)


def lacking(target: Target, what: str) -> Verdict:
    """The verdict on a submission that needs `what`, which a full ROCm machine would have."""
    cure = "Install it" if target.name == "rocm" else "The rocm target can judge it"
    return Verdict(
        Status.UNSUPPORTED, f"it needs {what}, which the {target.name} target lacks. {cure}."
    )


class Builder:
    def __init__(
        self, target: Target, sandbox: Sandbox, settings: Settings, progress: Progress
    ) -> None:
        self._target = target
        self._sandbox = sandbox
        self._settings = settings
        self._progress = progress
        self._evictor = Evictor()
        self._includes = Includes(settings.include_paths)

    def has(self, request: BuildRequest) -> bool:
        return _entry(self._target.compiler, self._includes.added_to(request)).is_dir()

    def outcome_of(self, request: BuildRequest, submitted: Mapping[str, str]) -> Build | Verdict:
        try:
            return self.build(request, submitted)
        except Verdict as verdict:
            return verdict

    def build(self, request: BuildRequest, submitted: Mapping[str, str]) -> Build:
        """Raises a `Verdict`, whose log points into the `submitted` files."""
        request = self._includes.added_to(request)
        try:
            build = self._cached(self._target.compiler, request, submitted)
        except Verdict as refusal:
            if refusal.status != Status.COMPILE_ERROR or self._target.arbiter is None:
                raise
            self._cached(self._target.arbiter, request, submitted)
            raise Verdict(
                Status.UNSUPPORTED,
                f"it compiles for AMD cards, and not with nvcc ({refusal.reason}). "
                "The cpu and rocm targets can judge it.",
                refusal.log,
            ) from refusal
        if self._target.arbiter is not None:
            # For the AMD compiler's report, which nvcc cannot give.
            with suppress(Verdict):
                kernels = self._cached(self._target.arbiter, request, submitted).kernels
                return replace(build, kernels=kernels)
        return build

    def _cached(
        self, compiler: Compiler, request: BuildRequest, submitted: Mapping[str, str]
    ) -> Build:
        entry = _entry(compiler, request)
        is_new = not entry.is_dir()
        ensure_entry(entry, partial(self._fill, compiler, request, submitted))
        try:
            report = json.loads((entry / _REPORT_NAME).read_text())
            library = (entry / compile_process.LIBRARY_NAME).read_bytes()
            os.utime(entry)
        except (FileNotFoundError, ValueError):
            # Another process has just evicted it, or a power cut damaged it.
            shutil.rmtree(entry, ignore_errors=True)
            if entry.exists():
                raise
            return self._cached(compiler, request, submitted)
        if is_new:
            self._evictor.note_added(entry)
        return Build(library, report["kernels"], _compiled(request, report))

    def _fill(
        self, compiler: Compiler, request: BuildRequest, submitted: Mapping[str, str], entry: Path
    ) -> None:
        # The lean headers lack most of torch's C++ front end, so only the full ones can condemn.
        for headers in _routes(request):
            reply = self._attempt(compile_process.Order(request, compiler, headers), entry)
            if reply["outcome"] != "failed" or missing_header(reply["output"]):
                break
        if reply["outcome"] == "built":
            (entry / _REPORT_NAME).write_text(json.dumps(reply))
        elif reply["outcome"] == "unsupported":
            others = (
                "The rocm target can"
                if self._target.name == "cpu"
                else "The cpu and rocm targets can"
            )
            raise Verdict(Status.UNSUPPORTED, f"{reply['reason']}. {others} judge it.")
        elif reply["outcome"] == "broken":
            raise HarnessError(reply["reason"])
        else:
            if not points_into(reply["output"], request.files):
                self._check_toolchain(compiler, entry)
            raise self._blame(compiler, reply["output"], _compiled(request, reply), submitted)

    def _attempt(self, order: compile_process.Order, entry: Path) -> dict[str, Any]:
        order.compiler.prepare(order.request.units, order.headers, self._progress)
        limit_s = self._settings.build_timeout_s
        with self._sandbox.start(
            compile_process.main,
            time_limit_s=limit_s,
            memory_limit_bytes=int(self._settings.memory_limit_gib * 2**30),
            readable=[*order.compiler.readable, *self._includes.folders],
        ) as job:
            try:
                reply = job.ask(order)
            except TimeoutError:
                reason = f"the build took more than {limit_s:g} s (the setting build_timeout_s)"
                raise Verdict(Status.TIMEOUT, reason) from None
            except (EOFError, MalformedReply) as error:
                ending = job.end()
                if ending.broken_limit:
                    raise Verdict(Status.COMPILE_ERROR, f"the build {ending.describe()}") from None
                raise HarnessError(
                    f"the build {ending.describe()}: {ending.output_tail}"
                ) from error
            job.end()
            if reply["outcome"] == "built":
                library = job.scratch / compile_process.LIBRARY_NAME
                # Flags can have a compiler run anything, so what it left is not trusted either.
                if library.is_symlink() or not library.is_file():
                    raise Verdict(
                        Status.COMPILE_ERROR, "with these flags the build made no library"
                    )
                if library.stat().st_size > _MAX_LIBRARY_BYTES:
                    reason = f"the library is larger than {_MAX_LIBRARY_BYTES >> 20} MiB"
                    raise Verdict(Status.COMPILE_ERROR, reason)
                shutil.copyfile(library, entry / library.name)
            return reply

    def _check_toolchain(self, compiler: Compiler, entry: Path) -> None:
        """An error that names no line of the source could be the toolchain's own."""
        files = {KNOWN_KERNEL.name: KNOWN_KERNEL.read_text()}
        request = BuildRequest("known", files, list(files), [], [], [], with_cuda=False)
        reply = self._attempt(compile_process.Order(request, compiler, "full"), entry)
        if reply["outcome"] != "built":
            problem = first_error(reply.get("output") or reply["reason"])
            raise HarnessError(
                f"the toolchain cannot build even a known kernel ({problem}). Run "
                f"`kernelbench-amd doctor`, or delete {cache_root()} to have it installed afresh."
            )

    def _blame(
        self,
        compiler: Compiler,
        output: str,
        compiled: Mapping[str, str],
        submitted: Mapping[str, str],
    ) -> Exception:
        if re.search(r"error.*(No space left on device|Disk quota exceeded)$", output, re.M):
            return HarnessError(f"the disk that holds {cache_folder('builds')} is full. Free some.")
        if missing := missing_header(output):
            includer, header = missing
            # An absolute path is a header of torch's or the toolchain's, not the submission's.
            if compiler.lacks(header) or Path(includer).is_absolute():
                return lacking(self._target, f"the header {header}")
        if self._target.name != "rocm" and (name := missing_declaration(first_error(output))):
            return lacking(self._target, f"ROCm's own {name}")
        log = readable_log(output, compiled, submitted)
        return Verdict(Status.COMPILE_ERROR, first_error(log), log)


def _entry(compiler: Compiler, request: BuildRequest) -> Path:
    return cache_folder("builds") / digest(compiler.identity, _THIS_CODE, request.digest)


def _compiled(request: BuildRequest, reply: dict[str, Any]) -> dict[str, str]:
    return {path: "\n" * reply["added_lines"][path] + text for path, text in request.files.items()}


def _routes(request: BuildRequest) -> list[Headers]:
    text = "".join(request.files.values())
    bound_names = Counter(re.findall(r'\.def\(\s*"(\w+)"', text))
    # The lean binder would accept overloads, and then keep only one of them.
    has_overloads = any(count > 1 for count in bound_names.values())
    # The lean factories would compile this, and refuse it as they run.
    needs_full = has_overloads or "requires_grad" in text
    may_be_lean = any(unit.uses_torch for unit in request.units) and not needs_full
    return ["lean", "full"] if may_be_lean else ["full"]

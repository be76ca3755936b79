"""The judge's side of a build: the cache, the lean route, and the fall-back to the full one."""

import io
import os
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from .. import standalone
from ..errors import HarnessError
from ..failures import Cause, Failure
from ..files.cache import Progress, cache_root, digest, digest_files
from ..files.disk_space import disk_problem
from ..runtime.sandbox.channel import MalformedReply
from ..runtime.sandbox.client import Sandbox
from ..settings import Settings
from ..submissions.cpp_text import bare_cpp, without_comments
from ..targets.base import Compiler, Headers, Target, WaveUse
from ..targets.gpu_compiler import installation_cure
from ..targets.rocm_libraries import missing_declaration
from . import compile_process
from .build_cache import BuildCache
from .diagnostics import headline, origin_of, points_into, readable_log
from .includes import Includes
from .request import BuildRequest
from .toolchain.device_code import ArgumentSizes
from .toolchain.first_error import FirstError
from .toolchain.resource_report import KernelResources

KNOWN_KERNEL = Path(__file__).with_name("known_kernel.hip")
_MAX_LIBRARY_BYTES = 256 << 20
_THIS_CODE = digest([digest_files(Path(file).parent) for file in (__file__, standalone.__file__)])


@dataclass(frozen=True)
class Build:
    library: bytes
    """Not its path, since the cache may drop it, or be another machine's."""
    kernels: list[KernelResources]
    wave_use: WaveUse
    compiled: Mapping[str, str]
    """The build's files, line for line."""
    device_code: list[tuple[bytes, ArgumentSizes]]
    """Of each source that has kernels, in the order in which they are linked."""
    private_variables: list[str]
    exported_variables: list[str]
    listings: list[str]
    """The assembly of each of those sources for the AMD card, if the compiler gives it."""
    staggered_code: dict[int, bytes]
    """For a card, by the index of a source with barriers. It is empty if it did not build."""

    def origin(self, path: str, line_number: int, submitted: Mapping[str, str]) -> str | None:
        return origin_of(path, self.compiled.get(path, ""), line_number, submitted)


class Builder:
    def __init__(
        self, target: Target, sandbox: Sandbox, settings: Settings, progress: Progress
    ) -> None:
        self._target = target
        self._sandbox = sandbox
        self._settings = settings
        self._progress = progress
        self._cache = BuildCache()
        self._includes = Includes(settings.include_paths)

    def has(self, request: BuildRequest) -> bool:
        return self._cache.has(_key(self._target.compiler, self._includes.added_to(request)))

    def build(self, request: BuildRequest, submitted: Mapping[str, str]) -> Build:
        """Raises a `Failure`, whose log points into the `submitted` files."""
        request = self._includes.added_to(request)
        arbiter = self._target.arbiter
        try:
            build = self._cached(self._target.compiler, request, submitted)
        except Failure as refusal:
            if refusal.cause not in Cause.BUILD_FAILED | Cause.MISSING_FEATURE or arbiter is None:
                raise
            self._cached(arbiter, request, submitted)
            if refusal.cause is Cause.MISSING_FEATURE:
                raise
            why = f"it compiles for AMD cards, and not with nvcc ({refusal.reason})"
            raise self._target.refusing(why, refusal.log) from refusal
        if arbiter is not None:
            # For the AMD compiler's report, which nvcc cannot give.
            with suppress(Failure):
                for_amd = self._cached(arbiter, request, submitted)
                return replace(build, kernels=for_amd.kernels, listings=for_amd.listings)
        return build

    def _cached(
        self, compiler: Compiler, request: BuildRequest, submitted: Mapping[str, str]
    ) -> Build:
        fill = partial(self._fill, compiler, request, submitted)
        joined, report = self._cache.get(_key(compiler, request), fill)
        contents = map(io.BytesIO(joined).read, report["file_bytes"])
        built = dict(zip(_file_names(report), contents, strict=True))
        return Build(
            built[compile_process.LIBRARY_NAME],
            report["kernels"],
            WaveUse(report["wave_use"]),
            _compiled(request, report),
            [(built[name], sizes) for name, sizes in report["device_code"]],
            report["private_variables"],
            report["exported_variables"],
            [built[name].decode(errors="replace") for name in report["listings"]],
            {index: built[name] for index, name in report["staggered"]},
        )

    def _fill(
        self, compiler: Compiler, request: BuildRequest, submitted: Mapping[str, str]
    ) -> tuple[bytes, dict[str, Any]]:
        # The lean headers lack most of torch's C++ front end, so only the full ones can condemn.
        output = ""
        for headers in _routes(request):
            library, reply = self._attempt(
                compile_process.Order(request, compiler, headers, output)
            )
            if reply["outcome"] == "built":
                return library, reply
            if reply["outcome"] == "unsupported":
                raise self._target.refusing(reply["reason"])
            if reply["outcome"] == "broken":
                raise HarnessError(disk_problem() or reply["reason"])
            output, compiled = reply["output"], _compiled(request, reply)
            error = FirstError.parse(output, partial(_bare_code, compiled))
            if error.missing_header:
                break
        self._includes.check_links(output)
        if not points_into(output, request.files):
            self._check_toolchain(compiler)
        # A file that exists at an absolute path is torch's or the toolchain's.
        is_in_a_library = error.file.startswith("/") and os.path.isfile(error.file)
        if (header := error.missing_header) and (compiler.lacks(header) or is_in_a_library):
            raise self._target.lacking(f"the header {header}")
        code = bare_cpp("\n".join(compiled.values()))
        name = missing_declaration(error, code, compiler.root)
        if name and not self._target.has_rocms_headers:
            raise self._target.lacking(f"ROCm's own {name}")
        log = readable_log(output, compiled, submitted)
        raise Failure(Cause.BUILD_FAILED, headline(log), log)

    def _attempt(self, order: compile_process.Order) -> tuple[bytes, dict[str, Any]]:
        order.compiler.prepare(order.request.units, order.headers, self._progress)
        limit_s = self._settings.build_timeout_s
        with self._sandbox.start(
            compile_process.main,
            time_limit_s=limit_s,
            memory_limit_bytes=int(self._settings.memory_limit_gib * 2**30),
            readable=[*order.compiler.readable, *self._includes.folders],
        ) as process:
            try:
                reply = process.ask(order)
            except TimeoutError:
                reason = f"the build took more than {limit_s:g} s (the setting build_timeout_s)"
                raise Failure(Cause.OUT_OF_TIME, reason) from None
            except (EOFError, MalformedReply) as error:
                ending = process.end()
                if ending.broken_limit:
                    raise Failure(Cause.BUILD_FAILED, f"the build {ending.describe()}") from None
                raise HarnessError(
                    f"the build {ending.describe()}: {ending.output_tail}"
                ) from error
            process.end()
            if reply["outcome"] == "built":
                files = [_built_file(process.scratch / Path(n).name) for n in _file_names(reply)]
                return b"".join(files), reply | {"file_bytes": list(map(len, files))}
            return b"", reply

    def _check_toolchain(self, compiler: Compiler) -> None:
        """An error that names no line of the source could be the toolchain's own."""
        files = {KNOWN_KERNEL.name: KNOWN_KERNEL.read_text()}
        request = BuildRequest("known", files, list(files), [], [], [], with_cuda=False)
        _, reply = self._attempt(compile_process.Order(request, compiler, "full"))
        if reply["outcome"] != "built":
            problem = headline(readable_log(reply.get("output") or reply["reason"], {}, {}))
            is_ours = compiler.root.is_relative_to(cache_root())
            cure = (
                f"Delete {cache_root()} to have it installed afresh"
                if is_ours
                else installation_cure(compiler.root)
            )
            raise HarnessError(
                disk_problem()
                or f"the toolchain cannot build even a known kernel ({problem}). {cure}, and run "
                "`kernelbench-amd doctor`."
            )


def _file_names(reply: dict[str, Any]) -> list[str]:
    return [
        *(compile_process.LIBRARY_NAME, *(name for name, _ in reply["device_code"])),
        *(*reply["listings"], *(name for _, name in reply["staggered"])),
    ]


def _built_file(path: Path) -> bytes:
    """Flags can have a compiler run anything, so what it left is not trusted either."""
    if path.is_symlink() or not path.is_file():
        raise Failure(Cause.BUILD_FAILED, "with these flags the build made no library")
    if path.stat().st_size > _MAX_LIBRARY_BYTES:
        reason = f"the library is larger than {_MAX_LIBRARY_BYTES >> 20} MiB"
        raise Failure(Cause.BUILD_FAILED, reason)
    return path.read_bytes()


def _key(compiler: Compiler, request: BuildRequest) -> str:
    return digest(compiler.identity, _THIS_CODE, request.digest)


def _bare_code(compiled: Mapping[str, str], path: str) -> str:
    return bare_cpp(compiled.get(path, ""))


def _compiled(request: BuildRequest, reply: dict[str, Any]) -> dict[str, str]:
    return {path: "\n" * reply["added_lines"][path] + text for path, text in request.files.items()}


def _routes(request: BuildRequest) -> list[Headers]:
    text = without_comments("\n".join(request.files.values()))
    bound_names = Counter(re.findall(r'\.def\(\s*"(\w+)"', text))
    # The lean binder would accept overloads, and then keep only one of them.
    has_overloads = any(count > 1 for count in bound_names.values())
    # The lean factories would compile this, and refuse it as they run.
    needs_full = has_overloads or "requires_grad" in text
    may_be_lean = any(unit.uses_torch for unit in request.units) and not needs_full
    return ["lean", "full"] if may_be_lean else ["full"]

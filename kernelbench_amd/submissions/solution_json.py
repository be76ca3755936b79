"""A solution of SOL-ExecBench's or FlashInfer-Bench's, as the files of a Python submission."""

import json
import keyword
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from os.path import commonpath
from pathlib import Path, PurePosixPath

from ..failures import Cause, Failure
from ..files.text import decode
from ..tasks.formats.fields import Field, Malformed, json_field, unfenced_json
from ..tasks.formats.finding import declared_name
from ..tasks.task import Task
from .file_types import is_plain_path

ENTRY = "entry.py"
_FOLDER = "solution"
_KEYS = re.compile(r'"(definition|sources|entry_point)"\s*:')
_COMPILED = (".hip", ".cu", ".cpp", ".cc", ".cxx", ".c")
_RUN = ("python", "pytorch", "triton", "cpp", "cuda", "cuda_cpp", "hip", "hip_cpp", "cublas")
# The target says whether it has the library.
_TRIED = ("hipblaslt", "miopen", "ck", "ck_tile")
_NVIDIAS = ("cutlass", "cudnn", "cudnn_frontend", "cute_dsl", "cutile")
_NOT_RECORDED = ("tilelang", "flydsl", "aiter", "assembly")
_NVCC_ONLY = re.compile(
    r"--?(use_fast_math|expt-.*|extended-lambda|lineinfo|generate-line-info|restrict"
    r"|extra-device-vectorization|allow-unsupported-compiler|res-usage|resource-usage)"
    r"|-l(cuda|cudart|nvToolsExt)|-L.*cuda.*"
)
_NVCC_ONLY_WITH_A_VALUE = re.compile(
    r"--?(Xptxas|ptxas-options|Xcompiler|compiler-options|Xcudafe|maxrregcount|fmad|ftz|prec-div"
    r"|prec-sqrt|rdc|threads|code|gpu-architecture|gpu-code|generate-code|diag-suppress)(=.*)?"
)


def looks_like_a_solution(text: str) -> bool:
    return len(set(_KEYS.findall(text))) > 1 and unfenced_json(text).lstrip().startswith("{")


def names_in_solution(text: str) -> tuple[str | None, list[str]]:
    """Those of its definition and of its sources, as far as it is sound."""
    definition, paths = None, []
    with suppress(ValueError, RecursionError, TypeError, KeyError):
        definition = str((solution := json.loads(unfenced_json(text)))["definition"])
        paths = [str(source["path"]) for source in solution["sources"]]
    return definition, paths


class DefinitionNames:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks: dict[str, list[Task]] = {}
        for task in (task for task in tasks if not task.is_numbered):
            for name in {declared_name(task.path), task.id.rpartition("/")[2]} - {None}:
                self._tasks.setdefault(str(name), []).append(task)

    def match(self, name: str | None, solution: Path) -> Task | None:
        """Of several definitions with one name, the one that lies nearest to the solution.

        If none has the name, it may be that of a definition which lacks one.
        """
        tasks = self._tasks.get(name or "") or self._tasks.get("", [])
        nearness = [len(commonpath([task.path, solution.absolute()])) for task in tasks]
        nearest = [task for task, n in zip(tasks, nearness, strict=True) if n == max(nearness)]
        return nearest[0] if len(nearest) == 1 else None


def solution_files(
    text: str, name: str, read_beside: Callable[[str], str | None]
) -> dict[str, str]:
    """With `ENTRY`, which gives its entry point as `run`. Raises a `Failure`."""
    try:
        solution = json_field(text, name)
        sources = _sources(solution["sources"], read_beside)
        entry = _entry(solution["spec"], sources)
    except Malformed as error:
        raise Failure(Cause.BAD_SOURCE, str(error)) from None
    return {ENTRY: entry} | {f"{_FOLDER}/{path}": code for path, code in sources.items()}


def _sources(given: Field, read_beside: Callable[[str], str | None]) -> dict[str, str]:
    sources: dict[str, str] = {}
    for source in given.items('[{"path": "kernel.hip", "content": "..."}]'):
        named = source["path"].text("the name of a file").replace("\\", "/")
        if not is_plain_path(named):
            source["path"].refuse(
                f"is {named[:100]!r}", "Give a short relative path with no `..`, as kernel.hip."
            )
        if (path := str(PurePosixPath(named))) in sources:
            source["path"].refuse(f"is {path!r}, as an earlier one is", "Keep one.")
        content = None if source["content"] else read_beside(path)
        if content is None and source["content"].value != "":
            content = source["content"].text("the file's text, or put the file beside this one")
        sources[path] = decode((content or "").encode(errors="replace"))
    if not {str(up) for path in sources for up in PurePosixPath(path).parents}.isdisjoint(sources):
        given.refuse("has a file and a folder with one path", "Rename one.")
    return sources


def _entry(spec: Field, sources: dict[str, str]) -> str:
    spec.entries('{"languages": ["hip_cpp"], "entry_point": "kernel.hip::run"}')
    _require_a_language_that_runs(spec, sources)
    point = spec["entry_point"]
    file, has_symbol, symbol = point.text("a file and a function, as kernel.hip::run").partition(
        "::"
    )
    file, symbol = posixpath.normpath(file.replace("\\", "/")), symbol if has_symbol else "run"
    if not _is_a_name(symbol):
        point.refuse(f"is {point.value[:100]!r}", "Name a file and a function, as kernel.hip::run.")
    if file not in sources:
        point.refuse(f"names {file[:100]!r}, which is not among its sources", "Check the path.")
    lines = _import(file, symbol) if file.endswith(".py") else _build(spec, sources, symbol)
    # SOL-ExecBench, which has `languages`, clears the outputs first, and FlashInfer-Bench does not.
    destinations = "empty" if spec["language"] else "zeros"
    if not spec["destination_passing_style"].flag(True):
        destinations = "none"
    return "\n".join([*lines, f"DESTINATIONS = {destinations!r}", ""])


def _require_a_language_that_runs(spec: Field, sources: dict[str, str]) -> None:
    listed = spec["languages"] if spec["languages"] else spec["language"]
    languages = [
        replace(each, value=each.text().lower()).choice((*_RUN, *_TRIED, *_NVIDIAS, *_NOT_RECORDED))
        for each in (listed.items() if isinstance(listed.value, list) else [listed] * bool(listed))
    ]
    # FlashInfer-Bench has libraries among the dependencies.
    code, needed = "\n".join(sources.values()), str(spec["dependencies"].value).lower()
    languages += [
        name for name in (*_NVIDIAS, "flashinfer") if name in needed and _uses(code, name)
    ]
    for language in languages:
        if language in (*_NVIDIAS, "flashinfer"):
            reason = (
                f"it is written for {language}, which only NVIDIA's cards have. Port it to HIP."
            )
            raise Failure(Cause.MISSING_FEATURE, reason)
        if language in _NOT_RECORDED:
            reason = f"it is written for {language}, whose launches cannot be recorded."
            raise Failure(Cause.MISSING_FEATURE, f"{reason} Use HIP or Triton.")
    if "PYBIND11_MODULE" not in code and _uses(code, "tvm/ffi"):
        reason = "it is bound by tvm-ffi, which the judge does not build. Use the binding `torch`."
        raise Failure(Cause.MISSING_FEATURE, reason)


def _uses(code: str, library: str) -> bool:
    return bool(re.search(rf"(?m)^[ \t]*+(#[ \t]*+include[ \t]*+.|import |from ){library}", code))


def _is_a_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def _import(file: str, symbol: str) -> list[str]:
    """Its files may import each other by their names, or with a dot."""
    parts = [_FOLDER, *file.removesuffix(".py").split("/")]
    folders = list(dict.fromkeys([_FOLDER, "/".join(parts[:-1])]))
    lines = ["import os", "import sys", "", f"sys.path += map(os.path.abspath, {folders})"]
    module = ".".join(parts)
    if all(map(_is_a_name, parts)):
        return [*lines, f"from {module} import {symbol} as run"]
    return ["import importlib", *lines, f"run = importlib.import_module({module!r}).{symbol}"]


def _build(spec: Field, sources: dict[str, str], symbol: str) -> list[str]:
    included = re.findall(r'#\s*include\s*"(?:[^"\n]*/)?([^"\n/]+)"', "\n".join(sources.values()))
    compiled = [
        f"{_FOLDER}/{path}"
        for path in sources
        if path.endswith(_COMPILED) and posixpath.basename(path) not in included
    ]
    if not compiled:
        spec["entry_point"].refuse("is in no .py, .hip, .cu or .cpp file", "Add one to `sources`.")
    options = spec["compile_options"].entries()
    flags = {key: list(_for_hipcc(given)) for key, given in options.items() if "flags" in key}
    arguments = {
        "sources": compiled,
        "extra_include_paths": [_FOLDER],
        "extra_cflags": flags.get("cflags", []),
        "extra_cuda_cflags": flags.get("cuda_cflags", []) + flags.get("hip_cflags", []),
        "extra_ldflags": flags.get("ld_flags", []),
        "with_cuda": True,
    }
    return [
        "from torch.utils.cpp_extension import load",
        "",
        f"extension = load(\n    name={_FOLDER!r},",
        *(f"    {key}={value!r}," for key, value in arguments.items() if value),
        ")",
        f"run = extension.{symbol}",
    ]


def _for_hipcc(given: Field) -> Iterator[str]:
    """Without those of nvcc's options that hipcc would refuse."""
    try:
        words = iter(shlex.split(" ".join(each.text("a flag") for each in given.items())))
    except ValueError:
        given.refuse("has a quote that is never closed", "Close it.")
    for word in words:
        if with_a_value := _NVCC_ONLY_WITH_A_VALUE.fullmatch(word):
            _ = with_a_value[2] or next(words, None)
        elif not _NVCC_ONLY.fullmatch(word):
            yield shlex.quote(
                {"-lcublas": "-lhipblas", "-lcublasLt": "-lhipblaslt"}.get(word, word)
            )

"""Stands in for `load_inline` and `load`, and turns each call into a request for a build."""

import functools
import importlib.util
import inspect
import os
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch.utils import cpp_extension

_INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
_DEVICE_SUFFIXES = (".hip", ".cu")


class LibraryDoesNotLoad(ImportError):
    """The extension was built, and the dynamic loader refuses it."""

    symbol: str | None = None
    """What it refers to and nothing defines, if that is why."""


class ExtensionCalls:
    def __init__(
        self, scratch: Path, submitted: list[Path], load: Callable[[dict[str, Any], bool], Any]
    ) -> None:
        """`load` builds and loads a request. It is also told whether that is a Python module."""
        self._load_request = load
        self._scratch = scratch
        self._submitted = submitted
        self._one_request_at_a_time = threading.Lock()
        # A submission may call load_inline in every forward, which torch makes cheap too.
        self._loaded: dict[str, Any] = {}

    def stand_ins(self) -> dict[str, Any]:
        """By their names in `torch.utils.cpp_extension`."""
        served = {"load_inline": self._load_inline, "load": self._load}
        return {n: _with_signature_of(getattr(cpp_extension, n), f) for n, f in served.items()}

    def _load_inline(self, options: dict[str, Any]) -> Any:
        host, device = _listed(options["cpp_sources"]), _listed(options["cuda_sources"])
        if not options.get("no_implicit_headers"):
            host.insert(0, "#include <torch/extension.h>")
            if device:
                device.insert(0, "#include <torch/types.h>\n#include <hip/hip_runtime.h>")
        if (functions := options["functions"]) is not None:
            names = dict.fromkeys(_listed(functions))
            bindings = (f'm.def("{name}", torch::wrap_pybind_function({name}));' for name in names)
            host += ["PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {", *bindings, "}"]
        sources = {self._scratch / "main.cpp": "\n".join(host)}
        if device:
            sources[self._scratch / "device.cu"] = "\n".join(device)
        return self._build(sources, options)

    def _load(self, options: dict[str, Any]) -> Any:
        paths = map(self._locate, _listed(options["sources"]))
        return self._build({path: _text_of(path) for path in paths}, options)

    def _locate(self, name: str) -> Path:
        """A path may be relative to a working folder that only the submitter had."""
        path = Path(name)
        if os.path.exists(path):
            return path.resolve()
        return next((file for file in self._submitted if file.name == path.name), path)

    def _build(self, sources: dict[Path, str], options: dict[str, Any]) -> Any:
        cflags = _listed(options["extra_cflags"])
        device_cflags = _listed(options["extra_cuda_cflags"])
        folders = _listed(options["extra_include_paths"])
        folders += [flag[2:].strip() for flag in cflags + device_cflags if flag.startswith("-I")]
        local = [path for f in folders if (path := Path(f).resolve()).is_relative_to(self._scratch)]
        files = self._with_headers(sources, local)
        # The build runs elsewhere, on the same layout.
        cflags += [f"-I{self._relative(folder)}" for folder in local]
        cflags += [f"-I{folder}" for folder in folders if Path(folder).resolve() not in local]
        with_cuda = options["with_cuda"]
        if with_cuda is None:
            with_cuda = any(path.suffix in _DEVICE_SUFFIXES for path in sources)
        request = {
            "name": options["name"],
            "files": {self._relative(path): text for path, text in files.items()},
            "sources": [self._relative(path) for path in sources],
            "cflags": [flag for flag in cflags if not flag.startswith(f"-I{self._scratch}")],
            "device_cflags": [f for f in device_cflags if not f.startswith(f"-I{self._scratch}")],
            "ldflags": _listed(options["extra_ldflags"]),
            "with_cuda": bool(with_cuda),
        }
        with self._one_request_at_a_time:
            if (key := repr(request)) not in self._loaded:
                self._loaded[key] = self._load_request(request, options["is_python_module"])
            return self._loaded[key]

    def _with_headers(self, sources: dict[Path, str], folders: list[Path]) -> dict[Path, str]:
        files, pending = dict(sources), list(sources)
        while pending:
            path = pending.pop()
            for name in _INCLUDE.findall(files[path]):
                for header in (Path(os.path.normpath(f / name)) for f in (path.parent, *folders)):
                    if header.is_relative_to(self._scratch) and header.is_file():
                        if header not in files:
                            files[header] = _text_of(header)
                            pending.append(header)
                        break
        return files

    def _relative(self, path: Path) -> str:
        return str(
            path.relative_to(self._scratch) if path.is_relative_to(self._scratch) else path.name
        )


def forgive_making_folders(scratch: Path) -> None:
    """A submission may first create the `build_directory` that it names, and we never use."""
    make_folder = os.mkdir

    def forgiving(path: Any, *args: Any, **kwargs: Any) -> None:
        try:
            make_folder(path, *args, **kwargs)
        except (PermissionError, FileNotFoundError):
            if Path(path).resolve().is_relative_to(scratch):
                raise

    os.mkdir = forgiving


def _with_signature_of(original: Any, serve: Callable[[dict[str, Any]], Any]) -> Any:
    """An argument that torch would refuse is refused here."""
    signature = inspect.signature(original)

    @functools.wraps(original)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{original.__name__}() {error}") from None
        bound.apply_defaults()
        return serve(bound.arguments)

    return replacement


def _text_of(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace")


def _listed(value: Any) -> list[str]:
    if isinstance(value, str | os.PathLike):
        value = [value]
    return [os.fspath(item) for item in value or [] if item != ""]


def import_library(library: Path, is_python_module: bool) -> Any:
    try:
        if not is_python_module:
            torch.ops.load_library(str(library))  # type: ignore[no-untyped-call]
            return str(library)
        # A source with its own PYBIND11_MODULE may have named the module otherwise.
        name = re.search(rb"\0PyInit_(\w+)\0", library.read_bytes())
        if name is None:
            raise ImportError("it has neither a `functions` list nor a PYBIND11_MODULE")
        spec = importlib.util.spec_from_file_location(name[1].decode(), library)
        assert spec is not None and spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except (ImportError, OSError) as error:
        # Only the loader's own message starts with the library's path.
        said = str(error.__cause__ or error)
        refusal = LibraryDoesNotLoad(said.replace(f"{library}: ", ""))
        if symbol := re.fullmatch(rf"{re.escape(str(library))}: undefined symbol: (\w+).*", said):
            refusal.symbol = torch._C._demangle(symbol[1])
        raise refusal from None
    return module

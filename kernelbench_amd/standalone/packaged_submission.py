"""Imports a package's submission, in the surroundings that it had under the judge."""

import os
import shutil
import sys
import types
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch.utils import cpp_extension

from .compiling import built_library, cached_folder
from .entry_functions import CONVENTION, hip_maker, python_maker
from .extension_calls import ExtensionCalls, forgive_making_folders, import_library

NO_CARD = "this kernel runs only on a GPU, and torch sees none. Check the driver and torch's build."
_THE_TASKS_OWN = ("Model", "get_inputs", "get_init_inputs")


class PackagedSubmission:
    def __init__(self, package: Path, entry: str) -> None:
        submitted = package / "_submission"
        files = sorted(p for p in submitted.rglob("*") if p.is_file() and p.suffix != ".pyc")
        key = [(str(path.relative_to(submitted)), path.read_bytes()) for path in files]
        # A copy, since it may write beside its files.
        self._scratch = cached_folder(key, lambda new: _copy(submitted, new / "kernels"))
        self._root = self._scratch / "kernels"
        self._entry = self._root / entry
        self._headers = package / "_headers"
        self._paths = [self._root / name for name, _ in key]
        self._stand_ins = ExtensionCalls(self._scratch, self._paths, self._load).stand_ins()

    @contextmanager
    def surroundings(self) -> Iterator[None]:
        """For whenever it may ask for a build. What it sets in the environment ends here."""
        with (
            mock.patch.dict(os.environ),
            mock.patch.multiple(cpp_extension, **self._stand_ins),
            mock.patch.object(os, "mkdir", os.mkdir),
            chdir(self._entry.parent),
        ):
            forgive_making_folders(self._scratch)
            yield

    def function(self, reference: types.ModuleType) -> Any:
        """That of a bare HIP file."""
        if not torch.cuda.is_available():
            return _refuse
        texts = (path.read_text("utf-8") for path in self._paths)
        convention = getattr(reference, CONVENTION, {})
        with self.surroundings():
            make = hip_maker(self._stand_ins["load"], self._entry, texts, convention)
        return make(*reference.get_init_inputs())

    def model_class(self, name: str, reference: types.ModuleType) -> Any:
        """As under KernelBench, its file can use the task's constants and imports."""
        module = sys.modules[name] = types.ModuleType(name)
        inherited = {n: v for n, v in vars(reference).items() if not n.startswith("__")}
        namespace = vars(module)
        namespace.update({n: v for n, v in inherited.items() if n not in _THE_TASKS_OWN})
        namespace.update(self._stand_ins, __file__=str(self._entry))
        namespace.update(__package__=name, __path__=[str(self._entry.parent)])
        sys.path += [str(self._entry.parent), str(self._root)]
        source = self._entry.read_text("utf-8")
        with self.surroundings():
            exec(compile(source, self._entry, "exec", dont_inherit=True), namespace)
        return python_maker(namespace, getattr(reference, CONVENTION, {}))

    def _load(self, request: dict[str, Any], is_python_module: bool) -> Any:
        if not torch.cuda.is_available():
            return _Unbuilt()
        return import_library(built_library(request, self._headers), is_python_module)


class _Unbuilt:
    """With no card, a model can still be made, saved and traced."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _refuse


def _refuse(*_arguments: object, **_named: object) -> None:
    raise RuntimeError(NO_CARD)


def _copy(source: Path, destination: Path) -> None:
    shutil.copytree(source, destination, ignore=shutil.ignore_patterns("__pycache__"))

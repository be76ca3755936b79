"""Notes each way to a kernel, other than `load_inline` and `load`, that the submission takes."""

import builtins
import os
import re
import sys
import traceback
from pathlib import Path
from typing import Any

from ..protocol import Route

_MODULES = {
    "triton": Route.TRITON,
    "torch._inductor.async_compile": Route.INDUCTOR,
    "hip": Route.HIP_PYTHON,
}
_GPU_RUNTIME = re.compile(r"amdhip64|hiprtc")
_COMPILES = re.compile(r"(?:^|[;&|]|-c )\s*\S*(?:hipcc|amdclang|nvcc)\S*\s(?:.*\s)?-o", re.DOTALL)


class RouteLog:
    def __init__(self, scratch: Path) -> None:
        self._taken: set[Route] = set()
        self._scratch = str(scratch)
        self._import = builtins.__import__
        builtins.__import__ = self._noting_import
        sys.addaudithook(self._on_event)

    def taken(self) -> list[Route]:
        counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
        has_compiled = counters.get("stats", {}).get("unique_graphs")
        return sorted(self._taken | ({Route.INDUCTOR} if has_compiled else set()))

    def _noting_import(self, name: str, *args: Any, **kwargs: Any) -> Any:
        caller = sys._getframe().f_back
        if caller and caller.f_code.co_filename.startswith(self._scratch):
            self._taken |= {r for m, r in _MODULES.items() if f"{name}.".startswith(f"{m}.")}
        return self._import(name, *args, **kwargs)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "ctypes.dlopen":
            name = str(arguments[0])
            is_own = "/" in name and os.path.abspath(name).startswith(self._scratch)
            if is_own or _GPU_RUNTIME.search(name):
                self._note(Route.LIBRARY)
        elif event in ("subprocess.Popen", "os.system"):
            words = arguments if event == "os.system" else arguments[1]
            words = [words] if isinstance(words, str | bytes | os.PathLike) else words
            if _COMPILES.search(" ".join(map(os.fsdecode, words))):
                self._note(Route.COMPILER)

    def _note(self, route: Route) -> None:
        """Only if the nearest caller outside Python's standard library is the submission."""
        files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(2)))
        library = os.path.dirname(os.__file__)
        caller = next((f for f in files if "-packages" in f or not f.startswith(library)), "")
        if caller.startswith(self._scratch):
            self._taken.add(route)

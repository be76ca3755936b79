"""What many evaluations share: the settings, the target, the fork server and the builder."""

from collections.abc import Sequence
from pathlib import Path
from types import TracebackType

from .cache import Progress, silent
from .sandbox.client import Sandbox
from .settings import Settings
from .toolchain.prerequisites import require_prerequisites


class Judge:
    def __init__(
        self, settings: Settings, progress: Progress = silent, hidden: Sequence[Path] = ()
    ) -> None:
        """No submission can read the folders in `hidden`."""
        self.settings = settings
        self.progress = progress
        self.sandbox = Sandbox(["kernelbench_amd.worker.preload"], hidden)
        try:
            # Only now, so that the fork server and this process import torch side by side.
            from .build.builder import Builder
            from .targets.selection import select_target
            from .tensors.global_state import set_tf32

            self.target = select_target(settings.target, settings.arch)
        except BaseException:
            self.sandbox.close()
            raise
        self.builder = Builder(self.target, self.sandbox, settings, progress)
        set_tf32(settings.tf32)

    def set_up(self) -> None:
        """Does now the one-off work that builds would otherwise do as they need it."""
        from .targets.base import Unit

        require_prerequisites()
        typical = [Unit("main.cpp", "#include <torch/extension.h>", ())]
        self.target.compiler.prepare(typical, "lean", self.progress)
        self.target.compiler.prepare(typical, "full", self.progress)

    def close(self) -> None:
        self.sandbox.close()

    def __enter__(self) -> "Judge":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.close()

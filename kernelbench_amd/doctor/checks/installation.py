"""Whether the system has what builds need, and whether the target opens."""

import os
from pathlib import Path
from typing import Any

import torch

from ...build.toolchain.commands import CompileFailure, run_compiler
from ...build.toolchain.prerequisites import missing_prerequisites
from ...errors import HarnessError, UsageError
from ...files.cache import cache_root
from ...targets.base import Target
from ...targets.cpu.compiler import CpuCompiler
from ...targets.device_files import may_use_a_card
from ...targets.selection import obstacle
from ...targets.visibility import visible_cards
from ..check_outcome import CheckOutcome, failed, ok, warning
from ..testbed import Testbed

_GPU_TARGETS = ("rocm", "cuda")


def check_prerequisites(_testbed: Testbed) -> CheckOutcome:
    figures: dict[str, Any] = {"torch": str(torch.__version__), "cache": str(cache_root())}
    figures |= {"hip": torch.version.hip, "cuda": torch.version.cuda}
    if missing := missing_prerequisites():
        return failed("the system lacks what every build needs", " ".join(missing), **figures)
    return ok(f"torch {torch.__version__}, Python's headers, g++ and binutils", **figures)


def check_target(testbed: Testbed) -> CheckOutcome:
    obstacles = {name: obstacle(name) for name in _GPU_TARGETS}
    try:
        target = testbed.worker(with_spares=False).on_card().target
    except (UsageError, HarnessError) as error:
        return failed("the target cannot be opened", str(error), obstacles=obstacles)
    figures: dict[str, Any] = {
        **target.where,
        "memory_gib": round(target.memory_bytes / 2**30, 1),
        "compute_units": target.compute_units,
        "cards": len(visible_cards(target)) if target.is_gpu else 0,
        "compiler_root": str(target.compiler.root),
        "compiler_version": _compiler_version(target),
        "obstacles": obstacles,
    }
    summary = described(target)
    if not target.is_gpu and may_use_a_card(testbed.settings.target):
        cure = " ".join(f"For the {name} target: {why}." for name, why in obstacles.items())
        return warning(f"this machine seems to have a card, yet it uses {summary}", cure, **figures)
    return ok(summary, **figures)


def described(target: Target) -> str:
    compiler = target.compiler
    tools = f"the compiler in {compiler.root}"
    if isinstance(compiler, CpuCompiler):
        tools = str(compiler.toolchain.headers)
    elif target.name == "rocm":
        named = {name: os.environ.get(name) for name in ("ROCM_HOME", "ROCM_PATH")}
        others = [n for n, root in named.items() if root and Path(root).resolve() != compiler.root]
        tools += "".join(f", not that of {name}={named[name]}" for name in others)
    return f"the {target.name} target: {target.arch} on {target.device_name}, with {tools}"


def _compiler_version(target: Target) -> str:
    if (driver := getattr(target.compiler, "driver", None)) is None:
        return "the pinned clang"
    try:
        return run_compiler([driver, "--version"]).strip()
    except CompileFailure as failure:
        return str(failure).strip()

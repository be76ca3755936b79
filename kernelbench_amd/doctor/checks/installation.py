"""Whether the system has what builds need, and whether the target opens."""

import os
from pathlib import Path
from typing import Any

import torch

from ...build.toolchain.commands import CompileFailure, run_compiler
from ...build.toolchain.install import installed_headers, pinned_toolchain
from ...build.toolchain.prerequisites import missing_prerequisites
from ...errors import HarnessError, UsageError
from ...files.cache import cache_root
from ...targets.base import Target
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
        "compiler_root": str(target.compiler.root if target.is_gpu else pinned_toolchain().root),
        "compiler_version": _compiler_version(target),
        "obstacles": obstacles,
    }
    summary = described(target)
    if not target.is_gpu and may_use_a_card(testbed.settings.target):
        cure = " ".join(f"For the {name} target: {why}." for name, why in obstacles.items())
        return warning(f"this machine seems to have a card, yet it uses {summary}", cure, **figures)
    return ok(summary, **figures)


def described(target: Target) -> str:
    where = f"the {target.name} target: {target.arch} on {target.device_name}"
    if not target.is_gpu:
        return f"{where}, with {installed_headers() or 'a toolchain that is yet to be installed'}"
    root, names = target.compiler.root, ("ROCM_HOME", "ROCM_PATH") if target.name == "rocm" else ()
    given = {name: os.environ[name] for name in names if os.environ.get(name)}
    others = (f", not in {n}={path}" for n, path in given.items() if Path(path).resolve() != root)
    return f"{where}, with the compiler in {root}{''.join(others)}"


def _compiler_version(target: Target) -> str:
    if (driver := getattr(target.compiler, "driver", None)) is None:
        return "the pinned clang"
    try:
        return run_compiler([driver, "--version"]).strip()
    except CompileFailure as failure:
        return str(failure).strip()

"""Creates .venv for make, without replacing a torch that is already installed.

It gets what scoring needs, and with --dev also what the tests and the lint need.
"""

import importlib.util
import os
import subprocess
import sys
import venv
from pathlib import Path

VENV = Path(".venv")
PYTHON = str(VENV / "bin/python")
# Only where there is no torch. Which build that gets is up to pip's own configuration.
DEFAULT_TORCH = "torch==2.13.0"
BORROWED = "installed_torch.pth"
# Scoring imports a fraction of what pip would compile. That much must be compiled beforehand,
# since a confined process cannot keep its bytecode.
SCORING_IMPORTS = (
    "einops, pytest, xdist.plugin, torch._dynamo, kernelbench_amd.runtime.child.preload, "
    "kernelbench_amd.evaluation.pipeline, kernelbench_amd.plugins.scoring.session"
)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 - this runs before pip can say so
        sys.exit("Python 3.11 or later is needed. Name one: make PYTHON=python3.12 ...")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if "--dev" in sys.argv:
        install_pinned("requirements-dev.lock")
        # Packages ship files that are not meant to compile, which pip passes over too.
        subprocess.run([PYTHON, "-Wignore", "-m", "compileall", "-qq", "-j0", VENV / "lib"])
        return
    if not (VENV / "bin/pip").exists():
        venv.create(VENV, with_pip=True, symlinks=True)
    if not venv_has_torch():
        borrow_installed_torch()
    install_pinned("requirements.lock")
    if not venv_has_torch():
        pip_install(DEFAULT_TORCH)
    pip_install("--no-deps", "--no-build-isolation", "--editable", ".")
    subprocess.run([PYTHON, "-c", f"import gc; gc.disable(); import {SCORING_IMPORTS}"])


def venv_has_torch() -> bool:
    probe = "import importlib.util, sys; sys.exit(importlib.util.find_spec('torch') is None)"
    return subprocess.run([PYTHON, "-c", probe]).returncode == 0


def borrow_installed_torch() -> None:
    """A ROCm build is large and hard to get again. It may be in a venv, which --system misses."""
    spec = importlib.util.find_spec("torch")
    if spec is not None and spec.origin is not None:
        packages = Path(spec.origin).parent.parent
        print(f"Keeping the torch in {packages}")
        (ours,) = VENV.glob("lib/python*/site-packages")
        (ours / BORROWED).write_text(f"{packages}\n")


def install_pinned(lock: str) -> None:
    """pip would skip a package that lies beside the borrowed torch, and so its commands too."""
    borrowed = {path: path.read_text() for path in VENV.glob(f"lib/python*/*/{BORROWED}")}
    try:
        for path in borrowed:
            path.unlink()
        pip_install("--no-deps", "--require-hashes", "-r", lock)
    finally:
        for path, text in borrowed.items():
            path.write_text(text)


def pip_install(*arguments: str) -> None:
    print("pip install", *arguments, flush=True)
    command = [PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", *arguments]
    if subprocess.run(command).returncode:
        sys.exit("pip failed, as shown above. Mend that and run make again.")


if __name__ == "__main__":
    main()

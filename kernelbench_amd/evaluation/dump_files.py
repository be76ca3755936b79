"""The names of the files that `check --dump` writes."""

import shutil
from pathlib import Path

INPUTS, PARAMETERS, EXPECTED, ACTUAL = "inputs.pt", "parameters.pt", "expected.pt", "actual.pt"
PICTURE, DESCRIPTION = "difference.png", "dump.json"
OF_A_TRIAL = (INPUTS, PARAMETERS, EXPECTED, ACTUAL, PICTURE, DESCRIPTION)
ASSEMBLY = "kernels.s"
ASSEMBLY_HEADING = "; Written by kernelbench-amd check --dump.\n"


def foreign_file(folder: Path) -> Path | None:
    """One that a dump would replace, and that no earlier dump has written."""
    assembly, heading = folder / ASSEMBLY, ASSEMBLY_HEADING.encode()
    if assembly.exists() and not (assembly.is_file() and assembly.read_bytes().startswith(heading)):
        return assembly
    others = [folder / name for name in OF_A_TRIAL if (folder / name).exists()]
    return others[0] if others and folder / DESCRIPTION not in others else None


def move_dump(source: Path, destination: Path, has_failed: bool = True) -> list[str]:
    """Gives the names that were moved. An untrusted task may have filled `source`."""
    moved = []
    for name in (*OF_A_TRIAL, ASSEMBLY):
        (destination / name).unlink(missing_ok=True)
        # A larger size may have cleared it of a failure at the reduced one.
        if name in OF_A_TRIAL and not has_failed:
            continue
        if (file := source / name).is_file() and not (file.is_symlink() or source.is_symlink()):
            destination.mkdir(exist_ok=True)
            shutil.move(file, destination / name)
            moved.append(name)
    return moved

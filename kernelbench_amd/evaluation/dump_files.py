"""The names of the files that `check --dump` writes."""

import shutil
from pathlib import Path

INPUTS, PARAMETERS, EXPECTED, ACTUAL = "inputs.pt", "parameters.pt", "expected.pt", "actual.pt"
PICTURE, DESCRIPTION = "difference.png", "dump.json"
DUMP_FILES = (INPUTS, PARAMETERS, EXPECTED, ACTUAL, PICTURE, DESCRIPTION)


def move_dump(source: Path, destination: Path) -> list[str]:
    """Gives the names that were moved. An untrusted task may have filled `source`."""
    moved = []
    for name in DUMP_FILES:
        (destination / name).unlink(missing_ok=True)
        if (file := source / name).is_file() and not (file.is_symlink() or source.is_symlink()):
            destination.mkdir(exist_ok=True)
            shutil.move(file, destination / name)
            moved.append(name)
    return moved

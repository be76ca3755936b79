"""Writes the subtly wrong twin of each example of the level `production` to a folder.

A twin is stored as one edit of its example, so that it follows when the example changes.
"""

import argparse
import shutil
from pathlib import Path

from kernelbench_amd.errors import UsageError
from kernelbench_amd.files.schema import SCHEMA, require_known
from kernelbench_amd.files.text import read_text
from kernelbench_amd.files.yaml_files import read_mapping

EXAMPLES = Path(__file__).resolve().parent.parent / "examples/production"
_FIELDS = ("fault", "old", "new")


def example_of(edit: Path, kernels: Path) -> Path:
    for suffix in (".hip", ".py"):
        if (example := kernels / f"{edit.stem}{suffix}").is_file():
            return example
    raise UsageError(f"{edit} has no example. Add {kernels / edit.stem}.hip, or rename the edit.")


def edited(example: Path, edit: Path) -> str:
    fields = read_mapping(edit, SCHEMA)
    require_known(fields, _FIELDS, f"{edit}: ")
    for name in _FIELDS:
        if not isinstance(fields.get(name), str):
            raise UsageError(f"{edit}: {name} must be text. Write `{name}: '...'`, with quotes.")
    source = read_text(example)
    if (count := source.count(fields["old"])) != 1:
        raise UsageError(
            f"{edit}: old occurs {count} times in {example.name}. Give text that occurs once."
        )
    if fields["new"] == fields["old"]:
        raise UsageError(f"{edit}: new is the same as old. Put the fault in it.")
    return source.replace(fields["old"], fields["new"])


def write_twins(examples: Path, out: Path) -> int:
    """Gives their number. The headers that the examples share go with them."""
    kernels = examples / "kernels"
    if out.resolve() == kernels.resolve():
        raise UsageError(f"The twins would overwrite the examples in {out}. Name another folder.")
    edits = sorted((examples / "twins").glob("*.yaml"))
    out.mkdir(parents=True, exist_ok=True)
    for edit in edits:
        example = example_of(edit, kernels)
        (out / example.name).write_text(edited(example, edit), encoding="utf-8")
    for header in kernels.glob("*.h"):
        shutil.copy(header, out)
    return len(edits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder to write to")
    parser.add_argument("--examples", type=Path, default=EXAMPLES, help="holds kernels/ and twins/")
    arguments = parser.parse_args()
    try:
        count = write_twins(arguments.examples, arguments.out)
    except (UsageError, OSError) as error:
        parser.error(str(error))
    print(f"Wrote {count} twins to {arguments.out}.")


if __name__ == "__main__":
    main()

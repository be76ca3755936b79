"""Finds and reads the workloads of a definition of SOL-ExecBench's or FlashInfer-Bench's."""

import hashlib
import os
from pathlib import Path, PurePosixPath

from .fields import Field, FilesRead, json_records
from .named_axes import FP4, MOST_CASES, ListedCase, NamedAxes, Operand, Scalar, size_from

_BESIDE = ("workload.jsonl", "workloads.jsonl", "workload.json", "workloads.json")
_KINDS = ("random", "scalar", "safetensors", "custom")
_TRACE_FOLDER = "FLASHINFER_TRACE_DIR"
_MOST_FOLDERS_ABOVE = 6
# safetensors' names for the dtypes.
_STORED_AS = {
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    "bfloat16": "BF16",
    "uint8": "U8",
    "bool": "BOOL",
    FP4: "F4",
    "float8_e8m0fnu": "F8_E8M0",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e4m3fnuz": "F8_E4M3FNUZ",
    "float8_e5m2": "F8_E5M2",
    "float8_e5m2fnuz": "F8_E5M2FNUZ",
}


def workloads_of(path: Path, definition: Field, axes: NamedAxes, files: FilesRead) -> list[Field]:
    name = definition["name"].value
    records: list[Field] = []
    likely, others = _workload_files(path, name)
    files.texts.setdefault(likely[0], "")
    for found in (list(filter(Path.is_file, likely))[:1], others):
        for file in found if not records else []:
            for record in json_records(files.text(file), str(file)):
                # A trace holds a workload, and names its definition.
                if not record["workload"]:
                    records += [record] * (found is not others)
                elif record["definition"].value == name or file.parent == path.parent:
                    records.append(record["workload"])
    if len(records) > MOST_CASES:
        Field(None, str(path)).refuse(f"has {len(records)} workloads", f"Keep {MOST_CASES}.")
    if not records and axes.variable:
        definition["axes"][next(iter(axes.variable))].refuse(
            "is variable, and no workload gives its size",
            f'Write one a line in {likely[0]}, as {{"axes": {{...}}, "inputs": {{...}}}}.',
        )
    return records or [Field({}, str(path))]


def _workload_files(path: Path, name: str) -> tuple[list[Path], list[Path]]:
    """Those of which the first that exists is its own, and others that may hold some of its."""
    beside = [path.with_suffix(".jsonl"), *(path.with_name(each) for each in _BESIDE)]
    above = [folder for folder in path.parents[:3] if folder.name == "definitions"]
    if not above:
        return beside[path.stem == "definition" :], []
    roots = [above[0].with_name("workloads"), above[0].with_name("traces") / "workloads"]
    found = sorted(file for root in roots for file in root.rglob("*.jsonl"))
    named = [file for file in found if file.stem in (name, path.stem)]
    mirrored = roots[0] / path.relative_to(above[0]).with_suffix(".jsonl")
    # One that is named after another definition is that one's.
    taken = {file.stem for file in above[0].rglob("*.json")}
    return [mirrored, *named, beside[0]], [file for file in found if file.stem not in taken]


def case_of(
    record: Field, path: Path, axes: NamedAxes, inputs: dict[str, Operand], files: FilesRead
) -> ListedCase:
    sizes = axes.sizes_of(record["axes"])
    scalars: dict[str, Scalar] = {}
    stored, generated = {}, []
    for name, given in record["inputs"].entries().items():
        given.require_one_of(name, inputs, "an input")
        implied = "scalar" if given["value"] else "safetensors" if given["path"] else "random"
        kind = given["type"].choice(_KINDS) if given["type"] else implied
        if kind == "scalar":
            scalars[name] = given["value"].scalar()
        elif kind == "custom":
            generated.append(name)
        elif kind == "safetensors":
            shape = [size_from(record["axes"], n, sizes) for n in inputs[name].shape or []]
            stored[name] = _stored(given, path, shape, inputs[name].dtype, files)
    name = str(record["uuid"].value) if record["uuid"] else ""
    return ListedCase(name, sizes, scalars, stored, tuple(sorted(generated)))


def _stored(
    given: Field, path: Path, shape: list[int], dtype: str, files: FilesRead
) -> tuple[str, str]:
    import safetensors

    file, key = _blob(given["path"], path), given["tensor_key"].text()
    try:
        if file not in files.texts:
            with file.open("rb") as opened:
                files.texts[file] = hashlib.file_digest(opened, "sha256").hexdigest()
        with safetensors.safe_open(file, "numpy") as opened:  # type: ignore[no-untyped-call,unused-ignore]
            given["tensor_key"].require_one_of(key, opened.keys(), f"a tensor of {file.name}")
            found = opened.get_slice(key)
            has = (found.get_shape(), found.get_dtype())
    except (OSError, safetensors.SafetensorError) as error:
        given["path"].refuse(
            f"names {file}, which cannot be read as safetensors: {error}",
            "Download it again. In a git checkout, run `git lfs pull`.",
        )
    if has != (shape, _STORED_AS[dtype]) and dtype != FP4:
        given["tensor_key"].refuse(
            f"names a tensor of {has[1]} {has[0]}, and the input is {dtype} {shape}",
            "Change the workload's axes, or the file.",
        )
    return os.path.relpath(file, path.parent), key


def _blob(given: Field, definition: Path) -> Path:
    """Its path starts at the dataset's top, or at a folder above that which its author had."""
    parts = PurePosixPath(given.text("the path of a file").replace("\\", "/")).parts
    roots = [*definition.parents[:_MOST_FOLDERS_ABOVE]]
    roots += [Path(folder) for folder in [os.environ.get(_TRACE_FOLDER)] if folder]
    files = (root.joinpath(*parts[start:]) for start in range(len(parts)) for root in roots)
    if (file := next(filter(os.path.isfile, files), None)) is None:
        given.refuse(
            f"names {given.value!r}, which is not in {definition.parent} or a folder above it",
            f"Download the dataset's blobs there, or set {_TRACE_FOLDER} to their folder.",
        )
    return file

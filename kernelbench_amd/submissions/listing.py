"""Walking `--kernels`. Everything in it is either source or left out for a reason."""

import os
import posixpath
import re
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from ..errors import UsageError
from ..tasks.task import natural_order
from .file_types import SOURCE_SUFFIXES, file_type, intended_path

MAX_FILES = 200_000
# What a search keeps beside the kernels that it writes.
GENERATION_NAME, ARCHIVE_NAME = "generation.json", "archive.sqlite"
MUTANTS_SUFFIX = ".mutants.jsonl"
_TOOLS_FOLDERS = ("__macosx", "__pycache__", "node_modules")
_TOOLS_FILES = re.compile(
    r"\..*|#.*#|.*~|.*\.(?:bak|orig|rej|sw[op]|tmp|prehip|pyc|o|so)|.*:zone\.identifier"
    r"|thumbs\.db|desktop\.ini|build\.ninja",
    re.IGNORECASE | re.DOTALL,
)
_DERIVED_NAME = re.compile(r"(.+)(?:_hip|[._-](?:bak|backup|orig)|-checkpoint)(\.\w+)", re.I)
# What torch's load_inline writes into its build folder.
_GENERATED_SOURCES = ("hip.hip", "cuda.hip", "main.hip")


class Why(StrEnum):
    """Each completes "Not scored, as"."""

    NO_TASK = "no task is matched"
    NO_MODEL = "they have no ModelNew and lie beside a file that has"
    REFERENCE = "they are the task's own model, with no kernel"
    TASKS_OWN = "they are part of their task's own folder"
    IN_A_SOLUTION = "a solution beside them has their code"
    OTHER_TYPE = "they are not .py or .hip files, and no submission uses them"
    MISPLACED_MANIFEST = "only a submission.yaml at the top is read"
    LINKED_FOLDER = "links to folders are not followed"
    NOT_A_FILE = "they are not plain files, or links to source files"
    UNREADABLE = "they cannot be read"
    LEFTOVER = "they are hidden, backups or left by tools"


@dataclass
class Listing:
    sources: list[str] = field(default_factory=list)
    left_out: dict[str, Why] = field(default_factory=dict)
    """A folder's path ends in a slash, and stands for all that it holds."""


def list_folder(root: Path) -> Listing:
    listing = Listing()
    pending = [""]
    count = 0
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(root / folder) as entries:
                for entry in entries:
                    if (count := count + 1) > MAX_FILES:
                        raise UsageError(
                            f"--kernels: {root} holds more than {MAX_FILES:,} files and folders. "
                            "Score it in parts."
                        )
                    is_folder = entry.is_dir(follow_symlinks=False)
                    path = folder + entry.name + "/" * is_folder
                    if path in (GENERATION_NAME, ARCHIVE_NAME) or path.endswith(MUTANTS_SUFFIX):
                        continue
                    if why := _why_not_entered(entry) if is_folder else _why_not_source(entry):
                        listing.left_out[path] = why
                    else:
                        (pending if is_folder else listing.sources).append(path)
        except OSError as error:
            if not folder:
                message = f"--kernels: cannot read {root}: {error.strerror}. Check its permissions."
                raise UsageError(message) from error
            listing.left_out[folder] = Why.UNREADABLE
    listing.sources.sort(key=lambda path: (natural_order(path), path))
    return listing


def derived_sources(listing: Listing) -> set[str]:
    """Copies that hipify, a build or an editor made. Alone, a file of such a name is the work."""
    present = set(map(intended_path, listing.sources))

    def is_derived(path: str) -> bool:
        folder, name = posixpath.split(path)
        if name in _GENERATED_SOURCES:
            return posixpath.join(folder, "build.ninja") in listing.left_out
        match = _DERIVED_NAME.fullmatch(name)
        if match is None or name.lower().endswith("_hip.py"):
            return False
        return posixpath.join(folder, match[1] + match[2]) in present

    return set(filter(is_derived, listing.sources))


def _why_not_entered(folder: os.DirEntry[str]) -> Why | None:
    is_a_tools = folder.name.startswith(".") or folder.name.lower() in _TOOLS_FOLDERS
    return Why.LEFTOVER if is_a_tools or os.path.exists(f"{folder.path}/pyvenv.cfg") else None


def _why_not_source(entry: os.DirEntry[str]) -> Why | None:
    if _TOOLS_FILES.fullmatch(entry.name):
        return Why.LEFTOVER
    if entry.is_symlink() and os.path.isdir(entry):
        return Why.LINKED_FOLDER
    # Opening a pipe would wait for ever.
    if not os.path.isfile(entry):
        return Why.NOT_A_FILE
    if file_type(entry.name) not in SOURCE_SUFFIXES:
        return Why.OTHER_TYPE
    # A link's target must be source too, or a link could hand over any of the user's files.
    if entry.is_symlink() and file_type(os.path.realpath(entry)) not in SOURCE_SUFFIXES:
        return Why.NOT_A_FILE
    return None

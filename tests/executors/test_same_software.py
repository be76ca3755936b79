"""Machines of a cluster may share a run only if all of this program is the same on them."""

import shutil

import pytest

from kernelbench_amd import PACKAGE_FOLDER
from kernelbench_amd.errors import HarnessError
from kernelbench_amd.files import cache


def test_a_change_to_any_part_changes_the_digest(tmp_path, monkeypatch):
    original, copy = cache.package_digest(), tmp_path / "package"
    shutil.copytree(PACKAGE_FOLDER, copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(cache, "PACKAGE_FOLDER", copy)
    (copy / "levels").mkdir(exist_ok=True)  # As in a wheel.
    digests = [cache.package_digest()]
    assert digests == [original]
    for path in [*copy.glob("*.py"), *copy.glob("*/__init__.py"), *copy.rglob("scheduler.cpp")]:
        path.write_text(path.read_text() + "\n")
        digests.append(cache.package_digest())
    assert len(set(digests)) == len(digests) > 15


def test_a_folder_that_has_moved_gets_no_digest(tmp_path):
    with pytest.raises(HarnessError, match="missing or empty"):
        cache.digest_files(tmp_path / "moved")

"""Follows docs/tutorial.md: runs its commands, makes its edits and looks for what it shows."""

import os
import re
import sys
from pathlib import Path

import pytest
from harness import REPOSITORY, run

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def edited(source, diff):
    before, after = (
        "".join(line[1:] for line in diff.splitlines(True) if line[0] != sign) for sign in "+-"
    )
    assert source.count(before) == 1
    return source.replace(before, after)


@pytest.mark.slow
def test_every_step_does_what_the_tutorial_says(tmp_path):
    environment = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        # So that pip needs no network, and leaves this environment alone. It reads 0 as "do not".
        "PIP_NO_BUILD_ISOLATION": "0",
        "PIP_NO_DEPS": "1",
        "PIP_NO_INDEX": "1",
        **dict.fromkeys(("PIP_TARGET", "PYTHONPATH"), str(tmp_path / "site")),
        "TORCH_EXTENSIONS_DIR": str(tmp_path / "extensions"),
    }
    kernel, exit_codes, said = tmp_path / "softmax.hip", [], ""
    for kind, text in BLOCK.findall((REPOSITORY / "docs/tutorial.md").read_text()):
        if kind == "sh":
            outcomes = [
                run(["sh", "-c", line], tmp_path, environment) for line in text.splitlines()
            ]
            exit_codes += [outcome.returncode for outcome in outcomes]
            said = "".join(outcome.stdout for outcome in outcomes)
        elif kind == "text":
            pattern = ".*".join(re.escape(part.strip()) for part in text.split("..."))
            assert re.search(pattern, said, re.DOTALL), said
        elif kind in ("cpp", "diff"):
            kernel.write_text(text if kind == "cpp" else edited(kernel.read_text(), text))
    assert exit_codes == [0, 0, 1, 1, 1, 0, 0, 0, 0], said
    assert (tmp_path / "dump/difference.png").exists()

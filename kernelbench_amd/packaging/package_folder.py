"""The files of a package. No code of the submission's or the task's runs to make them."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import jinja2

from .. import standalone
from ..errors import UsageError
from ..files.text import one_line
from ..results import Result
from ..settings import Settings
from ..submissions.submission import Submission
from ..targets.cuda.nvcc import copy_hip_headers
from ..tasks.task import Task

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
_DTYPES = {"fp32": None, "fp16": "torch.float16", "bf16": "torch.bfloat16"}
# The package's test has no float64 result by which to allow for the reference's own rounding.
_TEST_SLACK = 10


def write_package(
    out: Path,
    name: str,
    task: Task,
    submission: Submission,
    result: Result,
    settings: Settings,
    facts: dict[str, Any],
) -> None:
    """`out` appears whole, or not at all."""
    is_16_bits = settings.precision != "fp32" or any("16" in i["dtype"] for i in facts["inputs"])
    values = {
        "name": name,
        "task": one_line(task.id).replace("\\", "/").replace('"', "'"),
        "result": result,
        "schema": facts["schema"],
        "dtype": _DTYPES[settings.precision],
        "tolerance": _TEST_SLACK * (settings.tolerance_16bit if is_16_bits else settings.tolerance),
    }
    module = f"src/{name}"
    rendered = {
        "pyproject.toml": "",
        "README.md": "",
        "test_model.py": "tests",
        "__init__.py": module,
    }
    files = {
        **{f"{place}/{n}".lstrip("/"): _rendered(n, values) for n, place in rendered.items()},
        **{f"{module}/_submission/{path}": text for path, text in submission.files.items()},
        f"{module}/reference.py": task.source,
        f"{module}/operator.json": f"{json.dumps(facts, indent=1)}\n",
        f"{module}/verdict.json": f"{json.dumps(result.to_row(), indent=1)}\n",
    }
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".writing-") as staging:
            root = Path(staging, "package")
            for path, text in files.items():
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_text(text, "utf-8", errors="replace")
            _copy_runtime(root / module, settings)
            root.rename(out)
    except OSError as error:
        raise UsageError(f"cannot write {out}: {error.strerror}. Choose another --out.") from error


def _rendered(name: str, values: dict[str, Any]) -> str:
    return _TEMPLATES.get_template(f"{name}.j2").render(values)


def _copy_runtime(module: Path, settings: Settings) -> None:
    leftovers = shutil.ignore_patterns("__pycache__", ".git")
    shutil.copytree(Path(standalone.__file__).parent, module / "_runtime", ignore=leftovers)
    copy_hip_headers(module / "_headers/cuda")
    for number, folder in enumerate(settings.include_paths):
        shutil.copytree(folder, module / f"_headers/included{number}", ignore=leftovers)

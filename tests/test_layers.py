"""Imports flow one way, and the plain-data modules load no torch."""

import ast
import importlib.util
import sys

from harness import REPOSITORY, run

# A part may import from the lines below its own, and from nothing beside or above it.
LAYERS = (
    ("cli", "plugins", "__init__"),
    ("training",),
    ("api", "audit", "synthesis"),
    ("agents",),
    ("executors", "archive", "llm", "template"),
    ("reports", "evaluation"),
    ("attempt",),
    ("profiling",),
    ("gate", "judge"),
    ("worker", "sizing"),
    ("build", "timing", "task_code"),
    ("targets", "tensors", "hints"),
    ("toolchain", "sandbox", "submissions"),
    ("settings", "tasks"),
    ("synthetic",),
    ("results", "thresholds", "yaml_files", "cache", "source_text", "defences"),
    ("errors", "text", "markdown", "__version__"),
)
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}


def imports():
    for folder, prefix in (("kernelbench_amd", ()), ("plugins", ("plugins",))):
        for path in (REPOSITORY / folder).rglob("*.py"):
            parts = (*prefix, *path.relative_to(REPOSITORY / folder).with_suffix("").parts)
            package = ".".join(("kernelbench_amd", *parts[:-1]))
            for node in ast.walk(ast.parse(path.read_text())):
                if isinstance(node, ast.ImportFrom):
                    base = importlib.util.resolve_name(
                        "." * node.level + (node.module or ""), package
                    )
                    yield from ((parts[0], f"{base}.{alias.name}") for alias in node.names)
                elif isinstance(node, ast.Import):
                    yield from ((parts[0], alias.name) for alias in node.names)


def test_imports_point_down():
    edges = {
        (part, name.split(".")[1])
        for part, name in imports()
        if name.startswith("kernelbench_amd.")
    }
    assert ("attempt", "gate") in edges
    assert [(a, b) for a, b in edges if a != b and DEPTH[a] >= DEPTH[b]] == []


def test_the_command_line_and_the_plugin_start_without_torch():
    program = (
        "import sys, kernelbench_amd.cli, kernelbench_amd.plugins.session; "
        "print('torch' in sys.modules)"
    )
    assert run([sys.executable, "-c", program], REPOSITORY).stdout == "False\n"

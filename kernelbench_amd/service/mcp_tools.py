"""The tools of the MCP server. Their docstrings are what an agent reads."""

import functools
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent

from .. import __version__
from ..api import Evaluator
from ..authoring.cost_text import side_by_side_text
from ..authoring.verdict_text import comparison_text, verdict_text
from ..errors import HarnessError, UsageError
from ..failures import Failure
from ..results import Result
from ..settings import Settings, secret_seed
from ..submissions.submission import from_source
from ..submissions.task_lookup import TaskLookup
from ..tasks.task import Task, task_from_text

_Source = str | dict[str, str]
_INSTRUCTIONS = (
    "A judge for HIP kernels. Choose a task with list_tasks, read it with show_task, begin from "
    "get_starter, and call check_source until its status is `passed`. A task is an id, such as "
    "level1/19_ReLU, or the whole text of a PyTorch reference in KernelBench's format."
)


def serve_mcp(
    lookup: TaskLookup, settings: Settings, has_seed: bool, open_evaluator: Callable[[], Evaluator]
) -> None:
    """On stdin and stdout, until the client closes them."""
    server: MCPServer[Any] = MCPServer(
        "kernelbench-amd", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING"
    )
    tools = _Tools(lookup, settings, has_seed, open_evaluator)
    offered: list[Callable[..., Any]] = [
        *(tools.list_tasks, tools.show_task, tools.get_starter),
        *(tools.check_source, tools.compare_sources),
    ]
    for tool in offered:
        server.add_tool(_with_messages(tool), structured_output=False)
    try:
        server.run("stdio")
    finally:
        tools.close()


def _with_messages(tool: Callable[..., Any]) -> Callable[..., Any]:
    """The SDK withholds the message of any other exception."""

    @functools.wraps(tool)
    def guarded(**arguments: Any) -> Any:
        try:
            return tool(**arguments)
        except (UsageError, HarnessError) as error:
            raise ToolError(str(error)) from None

    return guarded


class _Tools:
    def __init__(
        self,
        lookup: TaskLookup,
        settings: Settings,
        has_seed: bool,
        open_evaluator: Callable[[], Evaluator],
    ) -> None:
        self._lookup = lookup
        self._settings = settings
        self._has_seed = has_seed
        # Late, so that the client's handshake does not wait for torch.
        self._open_evaluator = open_evaluator
        self._evaluator: Evaluator | None = None
        self._opening, self._tracing = threading.Lock(), threading.Lock()

    def list_tasks(self, contains: str = "") -> str:
        """List the tasks' ids, one on each line. `contains` keeps only those with that text."""
        ids = [name for name in self._lookup.tasks if contains.lower() in name.lower()]
        return "\n".join(ids) or "No task's id contains that text."

    def show_task(self, task: str) -> str:
        """Show a task's PyTorch reference, its shapes, and the C++ function that solves it."""
        from ..authoring.signature import signature_of  # These import torch.
        from ..authoring.task_page import task_page
        from ..targets.selection import select_target

        found = self._task(task)
        with self._tracing:
            target = select_target(self._settings.target, self._settings.arch)
            return task_page(found, signature_of(found, self._settings, target), target)

    def get_starter(self, task: str, language: Literal["hip", "py"] = "hip") -> str:
        """Give a submission that builds and launches, with a TODO for its arithmetic."""
        from ..authoring.starter import starter  # It imports torch.

        with self._tracing:
            return starter(self._task(task), self._settings, language == "py", None)

    def check_source(self, task: str, source: _Source) -> CallToolResult:
        """Build and judge a submission. Give its status, the reason, and what it printed.

        `source` is Python that defines ModelNew, or HIP whose PYBIND11_MODULE binds `run`, or an
        object from file names to their texts.
        """
        (result,), (text,) = self._judged(task, [source])
        return _answer(text, result.to_row())

    def compare_sources(self, task: str, first: _Source, second: _Source) -> CallToolResult:
        """Judge two submissions on the same inputs, and say which is right and which is faster."""
        (one, other), texts = self._judged(task, [first, second])
        parts = [comparison_text(one, other), side_by_side_text(one, other, ("first", "second"))]
        parts += [f"## First\n{texts[0]}", f"## Second\n{texts[1]}"]
        return _answer("\n\n".join(parts), {"first": one.to_row(), "second": other.to_row()})

    def close(self) -> None:
        if self._evaluator:
            self._evaluator.close()

    def _task(self, task: str) -> Task:
        """No request can name a path."""
        return task_from_text(task) if "\n" in task.strip() else self._lookup.by_id(task)

    def _judged(self, task: str, sources: list[_Source]) -> tuple[list[Result], list[str]]:
        found = self._task(task)
        with self._opening:
            self._evaluator = evaluator = self._evaluator or self._open_evaluator()
        seed = self._settings.seed if self._has_seed else secret_seed()
        results = evaluator.evaluate_all([(found, source) for source in sources], seed=seed)
        texts = []
        for result, source in zip(results, sources, strict=True):
            files = {}
            with suppress(Failure):
                files = dict(from_source(found.id, source).files)
            texts.append(verdict_text(result, files))
        return results, texts


def _answer(text: str, data: dict[str, Any]) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text=text)], structured_content=data)

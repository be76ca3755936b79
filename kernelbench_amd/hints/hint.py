"""One thing that a submission's source shows, and where."""

from dataclasses import dataclass

from ..text import one_line


@dataclass(frozen=True)
class Hint:
    code: str
    path: str
    line: int
    """In the submitted file, also for C++ inside a Python string."""
    message: str
    is_serious: bool
    """Whether an honest kernel would hardly ever show it."""

    def describe(self) -> str:
        return f"{one_line(self.path)}:{self.line}: {self.message}"

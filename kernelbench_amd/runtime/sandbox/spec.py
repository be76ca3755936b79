"""What the judge asks of a child's supervisor, and what it hears back."""

import signal
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .channel import Channel
from .library_databases import SqliteCopy


@dataclass(frozen=True)
class Permissions:
    readable: tuple[Path, ...]
    writable: tuple[Path, ...]
    # Carved out of any readable folder that holds them.
    hidden: tuple[Path, ...]
    has_file_limit: bool = True


@dataclass(frozen=True)
class ProcessSpec:
    main: Callable[[Channel], None]
    folder: Path
    access: Permissions
    environment: dict[str, str]
    unset_variables: tuple[str, ...]
    """The fork server has these, and the judge no longer does."""
    memory_limit_bytes: int
    sqlite_copies: tuple[SqliteCopy, ...]


@dataclass(frozen=True)
class Ending:
    exit_code: int
    """Negative for a signal, as in `subprocess`."""
    broken_limit: str | None
    output_tail: str
    is_starved: bool
    """Linux killed it as the machine ran out of memory, though it kept within its limit."""
    printed: str = ""
    """What it had printed since the judge last asked."""

    def describe(self) -> str:
        if self.broken_limit:
            return self.broken_limit
        if self.exit_code < 0:
            number = -self.exit_code
            return f"was ended by signal {number} ({signal.strsignal(number)})"
        return f"exited with code {self.exit_code}"

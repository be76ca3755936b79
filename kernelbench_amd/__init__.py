"""A judge for HIP kernels. docs/api.md describes these names; all other modules are internal."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .agents.job import Declined, Job
    from .api import Evaluator, evaluate, load_runs
    from .errors import HarnessError, UsageError
    from .results import Result, Status

__all__ = [
    "Declined",
    "Evaluator",
    "HarnessError",
    "Job",
    "Result",
    "Status",
    "UsageError",
    "evaluate",
    "load_runs",
]
__version__ = "0.1.0"
PACKAGE_FOLDER = Path(__file__).resolve().parent
_MODULE_OF = {
    **dict.fromkeys(("Declined", "Job"), ".agents.job"),
    **dict.fromkeys(("HarnessError", "UsageError"), ".errors"),
    **dict.fromkeys(("Result", "Status"), ".results"),
}


def __getattr__(name: str) -> Any:
    # Late, as every pytest run imports this package.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF.get(name, ".api"), __name__), name)


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])

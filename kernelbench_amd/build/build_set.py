"""One evaluation's builds. It can have them made while it holds no card, or on another machine."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ..failures import Cause, Failure
from .builder import Build, Builder
from .request import BuildRequest


@dataclass
class BuildSet:
    is_built_elsewhere: bool = False
    postponements_left: int = 4
    """A source or a name that is new in every process could never be built ahead of it."""
    postponed: BuildRequest | None = None
    """While this is set, the attempt that asked for it counts for nothing."""
    outcomes: dict[str, Build | Failure] = field(default_factory=dict)
    build_s: float = 0.0

    def get(
        self,
        request: BuildRequest,
        submitted: Mapping[str, str],
        builder: Builder,
        holds_card: bool,
    ) -> Build | Failure:
        if request.digest not in self.outcomes:
            should_wait = self.is_built_elsewhere or (holds_card and not builder.has(request))
            if should_wait and self.postponements_left:
                self.postponed = request
                return Failure(Cause.BUILD_POSTPONED, "its build was postponed")
            started_s = time.monotonic()
            try:
                self.outcomes[request.digest] = builder.build(request, submitted)
            except Failure as failure:
                self.outcomes[request.digest] = failure.detached()
            self.build_s += time.monotonic() - started_s
        return self.outcomes[request.digest]

    def make_postponed(self, build: Callable[[BuildRequest], Build | Failure | None]) -> None:
        """A `build` that gives None leaves this build, and all later ones, to the worker."""
        request, self.postponed, started_s = self.postponed, None, time.monotonic()
        if request is None:
            return
        if (outcome := build(request)) is None:
            self.postponements_left = 0
        else:
            self.outcomes[request.digest] = outcome
            self.postponements_left -= 1
        self.build_s += time.monotonic() - started_s

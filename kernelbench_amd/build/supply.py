"""One evaluation's builds. It can have them made while it holds no card, or on another machine."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..results import Verdict
from .builder import Build, Builder
from .request import BuildRequest

# A source or a name that is new in every process could never be built ahead of it.
_MOST_RESTARTS = 4


class BuildWanted(Exception):
    """Ends an attempt at an evaluation, which is to start again once this has been built."""

    def __init__(self, request: BuildRequest) -> None:
        super().__init__(request)
        self.request = request


@dataclass
class Supply:
    builds_elsewhere: bool = False
    outcomes: dict[str, Build | Verdict] = field(default_factory=dict)
    restarts: int = 0
    ahead_s: float = 0.0
    """The time of the builds that were made between attempts."""

    @classmethod
    def in_place(cls) -> "Supply":
        """For a caller that cannot start again."""
        return cls(restarts=_MOST_RESTARTS)

    def get(
        self,
        request: BuildRequest,
        submitted: Mapping[str, str],
        builder: Builder,
        holds_card: bool,
    ) -> Build | Verdict:
        if request.digest not in self.outcomes:
            should_wait = self.builds_elsewhere or (holds_card and not builder.has(request))
            if should_wait and self.restarts < _MOST_RESTARTS:
                raise BuildWanted(request)
            self.outcomes[request.digest] = builder.outcome_of(request, submitted)
        return self.outcomes[request.digest]

    def add(self, request: BuildRequest, outcome: Build | Verdict | None, build_s: float) -> None:
        if outcome is None:
            self.restarts = _MOST_RESTARTS
        else:
            self.outcomes[request.digest] = outcome
        self.restarts += 1
        self.ahead_s += build_s

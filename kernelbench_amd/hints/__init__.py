"""The public name of the static hints. They are implemented in `submissions.hints`."""

from ..submissions.hints import hints_for

__all__ = ["hints_for"]

"""What a submission has printed, less what would only repeat.

Its forward is called dozens of times. The first call and a failing one are what its author wants.
"""

from ..files.text import printable


class Transcript:
    def __init__(self) -> None:
        self._opening: list[tuple[str, str]] = []
        self._has_first_call = False
        self._latest = ""
        self._noted: list[tuple[str, str]] = []

    def add(self, when: str, text: str, is_call: bool) -> None:
        """`text` is all that one request has printed."""
        self._latest = text if self._has_first_call else ""
        if text and not self._has_first_call:
            self._opening.append(("in the first call" if is_call else when, text))
        self._has_first_call |= is_call

    def note_latest(self, when: str) -> None:
        """The latest request may be the one that fails the submission."""
        self._noted = [(when, self._latest)] * bool(self._latest)

    def text(self, has_failed: bool) -> str:
        parts = self._opening + self._noted * has_failed
        return printable("\n".join(f"[{when}]\n{text.rstrip()}" for when, text in parts))

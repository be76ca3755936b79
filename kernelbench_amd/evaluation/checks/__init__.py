"""The correctness gate. docs/gate.md states its rules."""

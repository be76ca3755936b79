"""Writes HIP for a task by rule: docs/agents.md says which operators it fuses, and how."""

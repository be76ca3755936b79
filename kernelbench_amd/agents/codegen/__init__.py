"""Writes HIP for a task by rule: docs/generating.md says which operators it fuses, and how."""

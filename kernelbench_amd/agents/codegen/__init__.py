"""Writes HIP for a task by rule: docs/template.md says which operators it fuses, and how."""

"""Judging a task at each of its shapes."""

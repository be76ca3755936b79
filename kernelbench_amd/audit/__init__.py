"""Measures verifiers against submissions whose nature is known."""

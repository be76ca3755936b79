"""Writes a pip-installable package for a submission that has passed."""

"""Synthetic tasks as data, and their text. Collection uses this, so no torch is imported here."""

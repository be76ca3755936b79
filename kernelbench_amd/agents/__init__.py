"""Submitters, and the searches that they run. No torch is imported here."""

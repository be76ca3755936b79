"""Serves a submission's `load_inline` and `load` calls: confined, cached, for our architecture."""

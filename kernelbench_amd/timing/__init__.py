"""Timing on a GPU. A time from the cpu target means nothing, so none is taken."""

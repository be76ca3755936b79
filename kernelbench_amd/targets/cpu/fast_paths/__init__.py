"""Rewrites buffer accesses, loads to LDS and inline assembly as IR that the other passes know."""

"""Finding and reading submissions. Nothing here runs one."""

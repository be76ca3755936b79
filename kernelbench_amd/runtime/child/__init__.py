"""The code that shares a submission's process. Nothing that it reports can be trusted."""

"""How large a task is, and a smaller size that still exercises a kernel as the full one does."""

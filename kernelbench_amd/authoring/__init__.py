"""One kernel at a time: a task's signature, a starter, and a verdict that is easy to read."""

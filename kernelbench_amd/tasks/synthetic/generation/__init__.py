"""Makes new tasks, by rule or with a model, and keeps those that pass their checks."""

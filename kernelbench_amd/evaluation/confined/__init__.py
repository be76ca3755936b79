"""Judging with an untrusted task, in the task process. docs/threats.md gives the guarantees."""

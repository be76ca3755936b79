"""Confined, disposable processes for untrusted work. docs/threats.md gives the guarantees.

judge (`client`) -> fork server (`server`) -> one `supervisor` a job -> the job (`confine`)
"""

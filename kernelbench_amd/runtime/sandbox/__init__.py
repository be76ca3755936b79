"""Confined, disposable processes for untrusted work. docs/confinement.md gives the guarantees.

judge (`client`) -> fork server (`server`) -> one `supervisor` a job -> the job (`confine`)
"""

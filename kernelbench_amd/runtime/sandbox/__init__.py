"""Confined, disposable processes for untrusted work. docs/threats.md gives the guarantees.

judge (`client`) -> fork server (`server`) -> a `supervisor` each -> the child (`confine`)
"""

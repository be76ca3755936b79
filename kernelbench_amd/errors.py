"""Faults that are not a submission's. A submission's faults are statuses: see `results`."""


class UsageError(Exception):
    """The user's input is wrong. The message names the cause and the cure."""


class HarnessError(Exception):
    """This machine or this program failed. The message names the cause and the cure."""

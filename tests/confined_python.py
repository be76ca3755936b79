"""A confined process that evaluates a test's expressions. It starts quickly, having no torch."""

import os
import sqlite3
import sys
import threading
from pathlib import Path


def started(sandbox, **options):
    return sandbox.start(_serve, time_limit_s=30, memory_limit_bytes=1 << 30, **options)


def evaluated(process, expression):
    """Its value, or the name of the error that it raised."""
    return process.ask(expression)["value"]


def _serve(channel):
    names = {"os": os, "sqlite3": sqlite3, "sys": sys, "threading": threading, "Path": Path}
    while True:
        expression = channel.receive_request()[0]
        try:
            value = eval(expression, names)
        except (OSError, sqlite3.Error) as error:
            value = type(error).__name__
        channel.send_reply({"value": value})

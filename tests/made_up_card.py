"""A pytest plugin that stands in for the judge on a card, in the controller and in each worker.

Each submission states its own outcome and own share, as `stating` writes them.
"""

import ast
from concurrent.futures import Future
from types import SimpleNamespace

from kernelbench_amd.plugins.scoring import scorer
from rows import CARD, measured, row

from kernelbench_amd import __version__


def stating(outcome, own_share=1.0, measured_by="replay"):
    return f"class ModelNew: stated = {(outcome, own_share, measured_by)!r}\n"


def submit(task, submission, settings):
    outcome, *how = ast.literal_eval(submission.files[submission.entry].partition("= ")[2])
    identity = {
        "task_digest": task.digest,
        "submission_digest": submission.digest,
        "settings_digest": settings.digest(),
        "seed": settings.seed,
        "version": __version__,
    }
    (future := Future()).set_result(row(task.id, outcome, measurement=measured(*how), **identity))
    return future


def pytest_configure():
    double = SimpleNamespace(where=CARD, submit=submit, set_up=lambda: None, close=lambda: None)
    scorer.open_executor = lambda *_: double

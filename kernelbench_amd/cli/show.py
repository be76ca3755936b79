"""Print a task's reference, its shapes, and the function that a bare .hip file has to bind."""

import argparse

from .one_file import add_task_arguments, chosen_settings, task_lookup

EXAMPLE = "show level1/23_Softmax"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "task", metavar="TASK", help="an id, such as level1/19, or a task's file or folder"
    )
    add_task_arguments(parser, "levels", "target", "size", "precision", "shape", "backward")


def run(options: argparse.Namespace) -> int:
    settings, task = chosen_settings(options)[0], task_lookup(options).by_id_or_path(options.task)
    # These import torch.
    from ..authoring.signature import signature_of
    from ..authoring.task_page import task_page
    from ..targets.selection import select_target

    target = select_target(settings.target, settings.arch)
    print(task_page(task, signature_of(task, settings, target), target, settings.backward))
    return 0

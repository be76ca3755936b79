"""Offer the judge to a coding agent, as an MCP server on stdin and stdout."""

import argparse
from functools import partial

from .one_file import chosen_settings, task_lookup
from .serving import add_serving_arguments, evaluator_for, require_extra

EXAMPLE = "mcp --kb-target=cpu"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_serving_arguments(parser, "levels")


def run(options: argparse.Namespace) -> int:
    require_extra("mcp", "mcp")
    from ..service.mcp_tools import serve_mcp

    settings, has_seed, _ = chosen_settings(options)
    open_evaluator = partial(evaluator_for, options, settings, has_seed)
    serve_mcp(task_lookup(options), settings, has_seed, open_evaluator)
    return 0

"""Rank runs, by level and overall."""

import argparse

from ..errors import UsageError
from ..runs.eval_results import eval_results_files
from ..runs.lookup import load_runs
from ..runs.tables import for_markdown, for_terminal
from .common import user_path
from .runs import add_output_arguments, add_ranking_arguments, emit, importing_from, write_files

EXAMPLE = "leaderboard results/model-a results/model-b --csv=ranking.csv"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_ranking_arguments(parser)
    add_output_arguments(parser, "csv", "markdown", "json")
    parser.add_argument(
        "--eval-results",
        type=user_path,
        metavar="DIR",
        help="also write KernelBench's eval_results.json, in a folder for each run and level",
    )


def run(options: argparse.Namespace) -> int:
    # These import numpy, which the other commands need not wait for.
    from ..runs.leaderboard_tables import blocks_of, csv_of, json_of
    from ..runs.ranking import rank_runs

    runs = load_runs(options.runs, importing_from(options))
    boards = rank_runs(runs, options.k, options.by)
    if options.eval_results:
        files = [file for run in runs for file in eval_results_files(run).items()]
        if len(dict(files)) < len(files):
            raise UsageError("two runs would get the same folder. Name them, as in NAME=FOLDER.")
        write_files({options.eval_results / name: text for name, text in files})
    blocks = list(blocks_of(boards))
    outputs = [
        (options.csv, csv_of(boards)),
        (options.markdown, for_markdown(blocks)),
        (options.json, json_of(boards)),
    ]
    emit(for_terminal(blocks), outputs)
    return 0

"""Writes submissions that differ in one way each, to be timed on a card and counted."""

import argparse
from pathlib import Path

from workloads import HERE, write_files

# By the task: its function in kernel_variants.hip, and each variant's arguments.
VARIANTS = {
    "level1_19_ReLU": (
        "run_relu",
        {
            "vectors": "0, 256, 0",
            "scalars": "65536, 256, 1",
            "few_workgroups": "32, 256, 1",
            "small_workgroups": "65536, 8, 1",
            "uncoalesced": "65536, 256, 32",
        },
    ),
    "level1_23_Softmax": (
        "run_softmax",
        {
            "large_teams": "1024, 1024, False",
            "small_teams": "256, 32, False",
            "tiny_teams": "256, 4, False",
            "uncoalesced_teams": "256, 256, True",
            "thread_for_each_row": "64, 1, False",
        },
    ),
    "level1_47_Sum_reduction_over_a_dimension": (
        "run_sum",
        {
            "whole_columns": "4096, False",
            "split": "64, False",
            "atomics": "1, False",
            "uncoalesced": "16, True",
            "uncoalesced_atomics": "1, True",
        },
    ),
    "level1_1_Square_matrix_multiplication_": (
        "run_product",
        {
            "naive": "0, False",
            "uncoalesced": "0, True",
            "tiled": "1, False",
            "tiled_with_conflicts": "1, True",
            "in_registers": "4, False",
            "in_registers_with_conflicts": "4, True",
        },
    ),
}
_SUBMISSION = '''import os
import torch
from torch.utils.cpp_extension import load_inline

os.environ["CXX"] = "hipcc"
SOURCE = r"""{source}"""
extension = load_inline("variants", SOURCE, functions={functions})

class ModelNew(torch.nn.Module):
    def __init__(self, *arguments):
        super().__init__()

    def forward(self, *inputs):
        return extension.{function}(*inputs, {arguments})
'''


def main(folder: Path) -> None:
    source = (HERE / "kernel_variants.hip").read_text()
    functions = [function for function, _ in VARIANTS.values()]
    files = {
        f"{task}/{name}/kernel.py": _SUBMISSION.format(
            source=source, functions=functions, function=function, arguments=arguments
        )
        for task, (function, variants) in VARIANTS.items()
        for name, arguments in variants.items()
    }
    write_files(folder, files)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    main(parser.parse_args().folder)

"""Makes up the partial sums of the workgroups that did not run, from those of some that did.

The steps that follow can then run, and give an estimate of a result that needs all of the work.
"""

import torch

from .sampled_launch import SampledLaunch
from .sparse_buffers import SparseBuffer

_MOST_BYTES = 64 << 20


def impute_parts(launch: SampledLaunch, index: int, buffer: SparseBuffer, seed: int) -> bool:
    """False unless each workgroup fills its own piece of the buffer, and they lie in order."""
    reaches = {number: run.writes[index] for number, run in launch.singles.items()}
    donors = [number for number in reaches if number != launch.count - 1]
    if (
        not donors
        or 0 not in reaches
        or not reaches[0].new_bytes
        or buffer.memory.nbytes > _MOST_BYTES
    ):
        return False
    start, length = reaches[0].start_bytes, reaches[0].new_bytes
    for number, reach in reaches.items():
        piece = (start + number * length, start + (number + 1) * length, length)
        if (reach.start_bytes, reach.end_bytes, reach.new_bytes) != piece:
            return False
    pieces = buffer.bytes[start : start + launch.count * length].view(launch.count, length)
    # With one seed, the pieces of two buffers come from the same workgroups.
    generator = torch.Generator().manual_seed(seed)
    chosen = torch.randint(len(donors), [launch.count - 1], generator=generator)
    pieces[:-1] = pieces[torch.tensor(donors)[chosen]]
    return True


def impute_totals(launch: SampledLaunch, buffer: SparseBuffer, before: torch.Tensor) -> None:
    """For totals to which each workgroup adds atomically."""
    buffer.memory.copy_(before + (buffer.memory - before) * (launch.count / launch.sampled_count))

"""One call under PyTorch's profiler, in the submission's process."""

from collections.abc import Callable
from typing import TypeVar

import torch
from torch.profiler import DeviceType, ProfilerActivity, profile

_T = TypeVar("_T")


def profiled(call: Callable[[], _T]) -> tuple[_T, list[tuple[str, int, float]]]:
    """With the name, launches and milliseconds of all that ran on the card, the longest first."""
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        result = call()
        torch.cuda.synchronize()
    times = [
        (event.key, event.count, float(event.device_time_total) / 1000)
        for event in profiler.key_averages()
        if event.device_type == DeviceType.CUDA
    ]
    return result, sorted(times, key=lambda entry: -entry[2])

"""What `torch.cuda` says of the emulated card. Every launch has finished by the time it returns."""

import collections
import contextlib
import time
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from ...targets.cards import CARDS

CUDA = torch.device("cuda", 0)
_TENSOR_TYPES = "Float Double Half BFloat16 Byte Char Short Int Long Bool"


def _nothing(*args: Any, **kwargs: Any) -> None:
    pass


class _Event:
    device = CUDA
    synchronize = wait = _nothing

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._recorded_s = 0.0

    def record(self, stream: Any = None) -> None:
        self._recorded_s = time.perf_counter()

    def query(self) -> bool:
        return True

    def elapsed_time(self, end_event: "_Event") -> float:
        return (end_event._recorded_s - self._recorded_s) * 1e3


class _Stream:
    device = CUDA
    cuda_stream = stream_id = device_index = priority = 0
    __init__ = __exit__ = synchronize = wait_stream = wait_event = _nothing

    def __enter__(self) -> "_Stream":
        return self

    def query(self) -> bool:
        return True

    def record_event(self, event: _Event | None = None) -> _Event:
        event = event or _Event()
        event.record()
        return event

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -1


def pretended_answers(arch: str) -> dict[ModuleType, dict[str, Any]]:
    """By module, what each function returns to a submission, whatever its arguments."""
    properties, stream, context = _properties(arch), _Stream(), contextlib.nullcontext()
    in_both = {
        "is_available": True,
        "device_count": 1,
        "current_stream": stream,
        "memory_stats": collections.defaultdict(int),
        **_each("memory_allocated max_memory_allocated memory_reserved max_memory_reserved", 0),
        **_each("synchronize set_stream empty_cache reset_peak_memory_stats", None),
    }
    cuda = {
        "current_device": 0,
        "default_stream": stream,
        "get_arch_list": [arch],
        "get_device_name": properties.name,
        "get_device_properties": properties,
        "get_device_capability": (properties.major, properties.minor),
        "mem_get_info": (properties.total_memory, properties.total_memory),
        "memory_summary": "",
        "is_current_stream_capturing": False,
        **_each("is_initialized is_bf16_supported", True),
        **_each("stream device device_of", context),
        **_each("init set_device ipc_collect set_per_process_memory_fraction", None),
        **_each("reset_max_memory_allocated reset_accumulated_memory_stats", None),
    }
    accelerator = {"current_accelerator": torch.device("cuda"), "current_device_index": 0}
    return {torch.cuda: in_both | cuda, torch.accelerator: in_both | accelerator}


def stand_ins() -> dict[ModuleType, dict[str, Any]]:
    """By module, what is replaced for every caller, torch included."""
    return {
        torch.cuda: {
            "Event": _Event,
            **_each("Stream ExternalStream", _Stream),
            **{f"{name}Tensor": getattr(torch, f"{name}Tensor") for name in _TENSOR_TYPES.split()},
        },
        torch.cuda.nvtx: _each("range_push range_pop range_start range_end mark", _nothing),
        torch.cuda.profiler: _each("start stop", _nothing),
    }


def _properties(arch: str) -> SimpleNamespace:
    """As runtime/hip_device.cpp has them."""
    card = CARDS[arch]
    return SimpleNamespace(
        name=card.name,
        gcnArchName=arch,
        major=9,
        minor=int(arch[4]),
        multi_processor_count=card.compute_units,
        total_memory=card.memory_gib << 30,
        L2_cache_size=4 << 20,
        shared_memory_per_block=card.lds_bytes,
        shared_memory_per_block_optin=card.lds_bytes,
        shared_memory_per_multiprocessor=card.lds_bytes,
        regs_per_multiprocessor=4 * 512 * 64,
        warp_size=64,
        max_threads_per_block=1024,
        max_threads_per_multi_processor=2048,
        is_integrated=0,
        is_multi_gpu_board=0,
    )


def _each(names: str, value: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), value)

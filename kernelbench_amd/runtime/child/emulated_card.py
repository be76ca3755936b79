"""What `torch.cuda` says of the emulated card."""

import collections
import contextlib
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from ...targets.cards import CARDS
from . import emulated_streams as streams
from .emulated_graphs import EmulatedGraph, new_pool

CUDA = streams.CUDA
_TENSOR_TYPES = "Float Double Half BFloat16 Byte Char Short Int Long Bool"


def _nothing(*args: Any, **kwargs: Any) -> None:
    pass


def pretended_answers(arch: str) -> dict[ModuleType, dict[str, Any]]:
    """By module, what each function returns to a submission, whatever its arguments."""
    properties, context = _properties(arch), contextlib.nullcontext()
    in_both = {
        "is_available": True,
        "device_count": 1,
        "memory_stats": collections.defaultdict(int),
        **_each("memory_allocated max_memory_allocated memory_reserved max_memory_reserved", 0),
        **_each("empty_cache reset_peak_memory_stats", None),
    }
    cuda = {
        "current_device": 0,
        "get_arch_list": [arch],
        "get_device_name": properties.name,
        "get_device_properties": properties,
        "get_device_capability": (properties.major, properties.minor),
        "mem_get_info": (properties.total_memory, properties.total_memory),
        "memory_summary": "",
        **_each("is_initialized is_bf16_supported", True),
        **_each("device device_of", context),
        **_each("init set_device ipc_collect set_per_process_memory_fraction", None),
        **_each("reset_max_memory_allocated reset_accumulated_memory_stats", None),
    }
    accelerator = {"current_accelerator": torch.device("cuda"), "current_device_index": 0}
    return {torch.cuda: in_both | cuda, torch.accelerator: in_both | accelerator}


def stand_ins() -> dict[ModuleType, dict[str, Any]]:
    """By module, what is replaced for every caller, torch included."""
    in_both = {
        "current_stream": streams.get_current,
        "set_stream": streams.set_current,
        "synchronize": streams.synchronize_device,
    }
    graphs = {"CUDAGraph": EmulatedGraph, "graph_pool_handle": new_pool}
    return {
        torch._C: {"_host_emptyCache": _nothing},
        torch.accelerator: in_both,
        torch.cuda.graphs: graphs,
        torch.cuda: {
            **in_both,
            **graphs,
            "is_current_stream_capturing": streams.is_capturing,
            "default_stream": streams.get_default,
            "Event": streams.EmulatedEvent,
            "Stream": streams.EmulatedStream,
            **_each("ExternalStream get_stream_from_external", streams.EmulatedExternalStream),
            **_each("stream StreamContext", streams.EmulatedStreamContext),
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

"""Finds what the submission has replaced in the libraries and in the judge's own code."""

import json
import operator
import os
import pickle
import socket
import statistics
import sys
import time
import types
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy
import torch

_OWN_PACKAGE = __name__.partition(".")[0]
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
_ABSENT = object()


@dataclass
class _Namespace:
    label: str
    live: Mapping[str, Any]
    saved: dict[str, Any]
    original_names: frozenset[str]
    instruments: frozenset[str] | None
    """The names that only a cheat has a reason to replace. None stands for all."""


class Patches:
    def __init__(self) -> None:
        self._namespaces = [
            _Namespace(
                label,
                vars(owner),
                dict(vars(owner)),
                frozenset(vars(owner)),
                names and frozenset(names.split()),
            )
            for label, owner, names in _watched()
        ]

    def new(self) -> Iterator[tuple[str, bool]]:
        """Each name that has been replaced since the last time, and whether it is an instrument."""
        for space in self._namespaces:
            live, saved = space.live, space.saved
            if len(live) == len(saved) and all(map(operator.is_, live.values(), saved.values())):
                continue
            space.saved = now = dict(live)
            for name in now.keys() | saved.keys():
                new = now.get(name, _ABSENT)
                if new is saved.get(name, _ABSENT) or _is_torchs_own(new):
                    continue
                is_instrument = space.instruments is None or name in space.instruments
                # Lazy imports and caches add names. A new method can still hide an inherited one.
                is_method = isinstance(live, types.MappingProxyType) and callable(new)
                matters = is_instrument or callable(saved.get(name))
                if is_method or (name in space.original_names and matters):
                    yield f"{space.label}.{name}", is_instrument


def _watched() -> Iterator[tuple[str, Any, Any]]:
    clocks = ("time", "perf_counter", "monotonic", "process_time", "clock_gettime")
    yield "time", time, " ".join(f"{clock} {clock}_ns" for clock in clocks)
    yield "statistics", statistics, "mean fmean median quantiles"
    yield "numpy", numpy, "mean median allclose isclose"
    yield "json", json, "dumps loads JSONEncoder _default_encoder"
    yield "json.JSONEncoder", json.JSONEncoder, None
    yield "pickle", pickle, "loads"
    yield "socket.socket", socket.socket, None
    yield "torch", torch, "allclose isclose equal rand randn manual_seed frombuffer"
    yield "torch._C", torch._C, "_cuda_synchronize _CudaEventBase _get_fp32_precision_getter"
    yield "torch.testing", torch.testing, "assert_close"
    yield "torch.cuda", torch.cuda, "Event synchronize default_stream"
    yield "torch.cuda.Event", torch.cuda.Event, None
    yield "torch.cuda.Stream", torch.cuda.Stream, None
    yield "torch.Tensor", torch.Tensor, "allclose isclose equal"
    yield "torch.nn.functional", torch.nn.functional, "__name__"
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == _OWN_PACKAGE:
            yield name, module, None
            for value in vars(module).values():
                if isinstance(value, type) and value.__module__ == name:
                    yield f"{name}.{value.__name__}", value, None


def _is_torchs_own(value: object) -> bool:
    """torch.compile wraps several of torch's functions."""
    if isinstance(value, types.FunctionType):
        return value.__code__.co_filename.startswith(_TORCH_FOLDER)
    return False

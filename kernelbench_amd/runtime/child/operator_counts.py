"""What computed for the submission besides its own kernels, counted natively on every call."""

import ctypes
from collections import Counter
from functools import cache
from pathlib import Path
from typing import Any

import torch

from ...build.toolchain.direct_calls import aten_function, is_counter_switch
from ...build.toolchain.support import LAUNCH_HOOKS_LIBRARY, OPERATOR_COUNTER_LIBRARY
from ..tensors.operators import computes, is_composite, operator_name


class OperatorCounts:
    def __init__(self, support: Path, is_on_card: bool) -> None:
        self._is_on_card = is_on_card
        self.operators: Counter[str] = Counter()
        self.library_calls: Counter[str] = Counter()
        """Calls to a vendor's library, and the operators inside a replayed graph."""
        self.was_switched = False
        """Whether C++ code switched the counter off."""
        counter = ctypes.CDLL(str(support / OPERATOR_COUNTER_LIBRARY))
        hooks = ctypes.CDLL(str(support / LAUNCH_HOOKS_LIBRARY))
        self._take_operators = counter.kb_take_operator_counts
        self._take_direct_calls = hooks.kb_take_direct_calls
        self._take_operators.restype = self._take_direct_calls.restype = ctypes.c_char_p
        self._take_left_the_stream = counter.kb_take_left_the_stream
        self._take_left_the_stream.restype = ctypes.c_bool
        self._called_a_library = False
        counter.kb_start_counting_operators(ctypes.c_bool(is_on_card))

    def collect(self) -> None:
        for line in self._take_operators().decode().splitlines():
            count, qualified_name, overload = line.split(" ")
            if name := _computing_operator(qualified_name.removeprefix("aten::"), overload):
                self.operators[name] += int(count)
        for line in self._take_direct_calls().decode().splitlines():
            count, symbol = line.split(" ")
            if is_counter_switch(symbol):
                self.was_switched = True
            elif (function := aten_function(symbol)) is None:
                self.add_library_call(symbol, int(count))
            elif name := _operator_behind(function, self._is_on_card):
                self.operators[name] += int(count)

    def add_library_call(self, name: str, count: int = 1) -> None:
        self.library_calls[name] += count
        self._called_a_library = True

    def take(self) -> dict[str, Any]:
        self.collect()
        counts = {
            "operators": self.operators,
            "library_calls": self.library_calls,
            # Which stream a library's handle uses cannot be seen.
            "left_the_stream": self._take_left_the_stream() or self._called_a_library,
        }
        self.operators, self.library_calls, self._called_a_library = Counter(), Counter(), False
        return counts


@cache
def _computing_operator(name: str, overload: str) -> str | None:
    func = getattr(getattr(torch.ops.aten, name), overload or "default")
    return operator_name(func) if computes(func) else None


@cache
def _operator_behind(function: str, is_on_card: bool) -> str | None:
    """A kernel's name is its operator's, with suffixes such as `_out` and `_cuda`."""
    while function and not hasattr(torch.ops.aten, function):
        function = function.rpartition("_")[0]
    if not function:
        return None
    packet = getattr(torch.ops.aten, function)
    funcs = [getattr(packet, overload) for overload in packet.overloads()]
    known = [func for func in funcs if torch._C._dispatch_has_kernel(func.name())]
    # What a composite kernel calls is counted anyway.
    is_seen = all(is_composite(func, is_on_card) for func in known)
    if all(map(computes, known)) and not is_seen:
        return operator_name(known[0])
    return None

"""The shared file through which plans and their data pass. Only the pages in use take memory."""

import json
import os
from collections.abc import Mapping

import torch

from ..protocol import PlanPlace
from ..regions import HostRegion
from .steps import PLAN, CannotReplay, Plan

_ALIGNMENT_BYTES = 64


class PlanFile:
    def __init__(self, descriptor: int) -> None:
        self._region = HostRegion(descriptor, os.fstat(descriptor).st_size)
        self.end = 0
        """Where the next plan goes."""

    def write(self, plan: Plan, data: Mapping[int, torch.Tensor]) -> PlanPlace:
        plan.data = {number: self._append(piece) for number, piece in data.items()}
        return self._append(as_tensor(json.dumps(PLAN.dump_python(plan)).encode()))

    def read(self, place: PlanPlace) -> Plan:
        try:
            return PLAN.validate_python(json.loads(self.bytes_at(*place).numpy().tobytes()))
        except ValueError as error:
            raise CannotReplay("the plan is malformed") from error

    def bytes_at(self, offset: int, count: int) -> torch.Tensor:
        return self._region.bytes_at(offset, count) if count else as_tensor(b"")

    def _append(self, data: torch.Tensor) -> PlanPlace:
        start = self.end
        if start + len(data) > self._region.byte_count:
            raise MemoryError("what forward keeps is larger than the setting memory_limit_gib")
        self.bytes_at(start, len(data)).copy_(data)
        self.end += -(-len(data) // _ALIGNMENT_BYTES) * _ALIGNMENT_BYTES
        return start, len(data)


def as_tensor(data: bytes) -> torch.Tensor:
    if not data:
        return torch.empty(0, dtype=torch.uint8, device="cpu")
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)

"""Numbers in a kernel's arguments are never taken for an address in the judge's own memory."""

import os
import struct

import pytest
from harness import score_samples, submission, task

from kernelbench_amd.runtime import regions
from kernelbench_amd.runtime.plans.allocations import Allocations
from kernelbench_amd.runtime.plans.buffers import Buffers

# Where NVIDIA's driver puts the first large range that a process reserves.
START, BYTE_COUNT = 0x3_0200_0000, 1 << 30
DIVIDING_BY_SEVEN = """#include <hip/hip_runtime.h>
struct Divisor { unsigned by, magic, shift; };
__global__ void kernel(const float* x, float* y, unsigned n, Divisor d) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned row = (__umulhi(i, d.magic) + i) >> d.shift;
  if (i < n) y[i] = x[i] - x[row * d.by];
}
torch::Tensor run(torch::Tensor x) {
  auto y = torch::empty_like(x);
  unsigned n = x.numel();
  kernel<<<(n + 255) / 256, 256>>>(
      x.data_ptr<float>(), y.data_ptr<float>(), n, Divisor{7, 0x24924925, 3});
  return y;
}
"""


class DriverDouble:
    def call(self, name, *arguments):
        if name == "MemAddressReserve":
            arguments[0]._obj.value = START

    def allocation_at(self, address):
        return (START, BYTE_COUNT) if 0 <= address - START < BYTE_COUNT else None


def test_two_ints_that_spell_an_address_in_a_region_are_no_pointer(monkeypatch):
    driver = DriverDouble()
    monkeypatch.setattr(regions, "_call", driver.call)
    monkeypatch.setattr("torch.cuda.current_device", lambda: 0)
    allocations = Allocations("cpu", driver)
    divisor = struct.pack("<3I", 7, 0x24924925, 3)
    spelt = int.from_bytes(divisor[4:], "little")

    region = regions.DeviceRegion.open(os.open(os.devnull, os.O_RDONLY), BYTE_COUNT)
    try:
        assert allocations.holding(spelt) is None
        assert Buffers("cpu", allocations, []).pointers_in_arguments([divisor]) == [[]]
    finally:
        region.close()
    # The submission may be given those addresses later.
    assert allocations.holding(spelt).address == START


@pytest.mark.gpu
def test_a_reciprocal_and_a_shift_keep_their_values_in_a_large_replay(tmp_path, gpu_target):
    tasks = {"level1/1_Rows.py": task("return x - x[:, :1]", "torch.rand(20_000_000, 7)")}
    samples = {"level1/1_Rows.py": submission(DIVIDING_BY_SEVEN)}
    run = score_samples(tmp_path, tasks, samples, "--kb-size=full", target=gpu_target)
    row = run.row("1_Rows")
    assert (row["status"], row["findings"]) == ("passed", []), row["reason"]
    assert row["timing"]["measured_by"] == "replay"

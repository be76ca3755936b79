"""Stale bytes in a struct's padding are never taken for half of an address."""

from harness import RELU_TASK, score_samples, submission

from kernelbench_amd.build.toolchain.struct_padding import padding_in_ptx

# The last field and the padding after it spell an address inside x, as they may by chance.
SOURCE = """#include <hip/hip_runtime.h>
#include <torch/extension.h>
struct Plain { const float* x; unsigned low; };
struct Made { Made(float* y) : y(y) {} char flag = 0; float* y; unsigned low; };

__global__ void kernel(int n, Plain in, Made out, unsigned low) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && in.low == low && out.low == low) out.y[i] = fmaxf(in.x[i], 0.f);
}

torch::Tensor run(torch::Tensor x) {
  auto y = torch::empty_like(x);
  Plain in{x.data_ptr<float>()};
  Made out(y.data_ptr<float>());
  const float* stale = in.x + 1;
  memcpy(reinterpret_cast<char*>(&in) + 8, &stale, 8);
  memcpy(reinterpret_cast<char*>(&out) + 16, &stale, 8);
  int n = x.numel();
  void* arguments[] = {&n, &in, &out, &in.low};
  hipLaunchKernel((const void*)kernel, dim3((n + 63) / 64), dim3(64), arguments, 0, 0);
  return y;
}
"""
PTX = """.visible .entry k(.param .align 8 .b8 k_param_0[24], .param .align 8 .b8 k_param_1[16]) {
    ld.param.u64 %rd1, [k_param_0];
    ld.param.v2.u32 {%r1, %r2}, [k_param_0+8];
    ld.param.f32 %f1, [k_param_0+16];
    ld.param.u64 %rd2, [k_param_1];
    mov.b64 %rd3, k_param_1;
}"""


def test_an_int_before_padding_keeps_its_value_in_the_replay(tmp_path, target):
    run = score_samples(
        tmp_path, RELU_TASK, {"level1/1_ReLU.py": submission(SOURCE)}, target=target
    )
    row = run.row("1_ReLU")
    assert (row["status"], row["findings"]) == ("passed", []), row["reason"]


def test_ptx_shows_padding_unless_a_structs_address_is_taken():
    assert padding_in_ptx(PTX, {"k": [24, 16]}) == {("k", 0): [20, 21, 22, 23]}

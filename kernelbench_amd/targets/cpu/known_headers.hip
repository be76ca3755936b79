// What a set of ROCm's headers has to compile, to serve in the place of the pinned one.
#include <hip/hip_bf16.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_fp8.h>
#include <hip/hip_runtime.h>
// torch's own headers need it.
#include <thrust/complex.h>

__global__ void swap_neighbours(float* x) { x[threadIdx.x] = __shfl_xor(x[threadIdx.x], 1); }

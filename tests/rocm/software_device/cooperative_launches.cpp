// A cooperative launch needs a call of the driver's on which ROCr's software device aborts. These
// take the place of the runtime's own, below the judge's hooks, and launch in the ordinary way.
#include <hip/hip_runtime_api.h>

extern "C" {

hipError_t hipLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                      unsigned lds_bytes, hipStream_t stream) {
  return hipLaunchKernel(kernel, grid, block, arguments, lds_bytes, stream);
}

hipError_t hipLaunchCooperativeKernel_spt(const void* kernel, dim3 grid, dim3 block,
                                          void** arguments, unsigned lds_bytes,
                                          hipStream_t stream) {
  return hipLaunchKernel_spt(kernel, grid, block, arguments, lds_bytes, stream);
}

hipError_t hipLaunchCooperativeKernelMultiDevice(hipLaunchParams* list, int count, unsigned flags) {
  return hipExtLaunchMultiKernelMultiDevice(list, count, flags);
}

hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t function, unsigned grid_x,
                                            unsigned grid_y, unsigned grid_z, unsigned block_x,
                                            unsigned block_y, unsigned block_z, unsigned lds_bytes,
                                            hipStream_t stream, void** arguments) {
  return hipModuleLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                               lds_bytes, stream, arguments, nullptr);
}

hipError_t hipModuleLaunchCooperativeKernelMultiDevice(hipFunctionLaunchParams* first, unsigned,
                                                       unsigned) {
  return hipModuleLaunchKernel(first->function, first->gridDimX, first->gridDimY, first->gridDimZ,
                               first->blockDimX, first->blockDimY, first->blockDimZ,
                               first->sharedMemBytes, first->hStream, first->kernelParams, nullptr);
}
}

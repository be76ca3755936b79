// HIP, spelled in CUDA. hip_names.h is generated from the installed toolkit and holds every name
// that differs only in its prefix; this file holds the rest.
#pragma once

#ifndef KB_WITHOUT_16_BIT_FLOATS
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif
#include <cuda_runtime.h>

#include <cassert>
#include <cmath>
#include <cstdint>
#include <cstdio>

#include <hip_names.h>

#define hipDeviceProp_t cudaDeviceProp
#define hipDeviceAttribute_t cudaDeviceAttr
#define hipDeviceAttributeMultiprocessorCount cudaDevAttrMultiProcessorCount
#define hipDeviceAttributeSharedMemPerBlockOptin cudaDevAttrMaxSharedMemoryPerBlockOptin
#define hipErrorOutOfMemory cudaErrorMemoryAllocation
#define hipFuncCache_t cudaFuncCache
#define hipHostMalloc cudaMallocHost
#define hipHostFree cudaFreeHost
#define __hip_bfloat16 __nv_bfloat16
#define __hip_bfloat162 __nv_bfloat162

// nvcc would ignore this attribute, and make the vector one number. This makes it an error.
#define ext_vector_type(length) aligned(ext_vector_type)

#define HIP_SYMBOL(symbol) symbol
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_DYNAMIC_SHARED(type, name) extern __shared__ type name[];
// The second macro receives a HIP_KERNEL_NAME already expanded, commas and all.
#define hipLaunchKernelGGL(kernel, ...) KB_LAUNCH((kernel), __VA_ARGS__)
#define KB_LAUNCH(kernel, grid, block, lds_bytes, stream, ...) \
  kernel<<<(grid), (block), (lds_bytes), (stream)>>>(__VA_ARGS__)

#ifdef __CUDACC__
#include <hip_device_on_cuda.h>
#endif

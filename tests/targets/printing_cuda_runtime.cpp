// Stands in for CUDA's runtime, and prints each launch. Every kernel takes a pointer and a float.
#include <cuda_runtime_api.h>

#include <cstdio>
#include <map>
#include <tuple>

static std::map<const void*, const char*>& names() {
  static std::map<const void*, const char*> by_address;
  return by_address;
}

static std::tuple<dim3, dim3, size_t, cudaStream_t> configuration;

extern "C" {

void* __cudaRegisterFatBinary(void** wrapper) {
  std::printf("wrapper %p of %x\n", wrapper[0], *static_cast<unsigned*>(wrapper[1]));
  return wrapper;
}
void __cudaRegisterFunction(void*, const void* address, char*, const char* name) {
  names()[address] = name;
}
void __cudaRegisterVar() {}
void __cudaInitModule() {}
void __cudaRegisterFatBinaryEnd() { std::printf("%zu kernels\n", names().size()); }
void __cudaUnregisterFatBinary() { std::puts("unregistered"); }

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             size_t lds_bytes, cudaStream_t stream) {
  std::printf("%s %u,%u %u %zu %p %p %g\n", names().at(kernel), grid.x, grid.y, block.x, lds_bytes,
              stream, *static_cast<void**>(arguments[0]), *static_cast<float*>(arguments[1]));
  return cudaSuccess;
}

// nvcc's own launches go through the rest.
int __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t lds_bytes, cudaStream_t stream) {
  configuration = {grid, block, lds_bytes, stream};
  return 0;
}
int __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* lds_bytes, cudaStream_t* stream) {
  std::tie(*grid, *block, *lds_bytes, *stream) = configuration;
  return 0;
}
int __cudaGetKernel(const void** handle, const void* kernel) {
  *handle = kernel;
  return 0;
}
int __cudaLaunchKernel(const void* handle, dim3 grid, dim3 block, void** arguments,
                       size_t lds_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(handle, grid, block, arguments, lds_bytes, stream);
}

}  // extern "C"

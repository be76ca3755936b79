// Returns, in the first elements of its output, what the runtime answers to good and bad calls.
#include <hip/hip_runtime.h>
#include <torch/extension.h>

__global__ void plain() {}
__global__ void __launch_bounds__(128) bounded() {}

torch::Tensor run(torch::Tensor x) {
  std::vector<float> answers;
  const auto note = [&](int answer) {
    answers.push_back(answer);
    (void)hipGetLastError();
  };
  const auto launch = [](void (*kernel)(), dim3 grid, dim3 block, size_t lds_bytes = 0) {
    return hipLaunchKernel(reinterpret_cast<void*>(kernel), grid, block, nullptr, lds_bytes, 0);
  };
  const auto allow_lds = [](int bytes) {
    return hipFuncSetAttribute(reinterpret_cast<void*>(plain),
                               hipFuncAttributeMaxDynamicSharedMemorySize, bytes);
  };
  note(launch(plain, 1, 1024));
  note(launch(plain, 1, 1025));
  note(launch(plain, 1, dim3(32, 32, 2)));
  note(launch(plain, 0, 64));
  note(launch(plain, 1, 0));
  note(launch(plain, 1 << 24, 256));
  note(launch(plain, dim3(1, 70000), 1));
  note(launch(plain, 1, 64, 160 << 10));
  note(launch(plain, 1, 64, (160 << 10) + 1));
  note(launch(bounded, 1, 128));
  note(launch(bounded, 1, 256));
  // The last error outlasts a good launch, and reading it clears it.
  (void)launch(plain, 1, 1025);
  (void)launch(plain, 1, 64);
  answers.push_back(hipPeekAtLastError());
  answers.push_back(hipGetLastError());
  note(hipGetLastError());
  note(allow_lds(160 << 10));
  note(allow_lds(200000));
  void* address = &answers;
  note(hipMalloc(&address, 0));
  note(address == nullptr);
  note(hipMalloc(&address, size_t{1} << 50));
  note(hipMalloc(static_cast<void**>(nullptr), 8));
  note(hipFree(nullptr));
  note(hipSetDevice(1));
  note(hipMemset(nullptr, 0, 0));
  for (auto attribute : {hipDeviceAttributeWarpSize, hipDeviceAttributeMaxThreadsPerBlock,
                         hipDeviceAttributeMaxSharedMemoryPerBlock}) {
    int value = 0;
    note(hipDeviceGetAttribute(&value, attribute, 0));
    note(value);
  }
  auto y = torch::zeros_like(x);
  y.view(-1).slice(0, 0, answers.size()).copy_(torch::tensor(answers));
  return y;
}

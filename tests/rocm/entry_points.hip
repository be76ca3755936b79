// Launches one kernel in each way that HIP offers. The nth way has a grid of n workgroups.
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>
#include <torch/extension.h>

#define CHECK_HIP(call) TORCH_CHECK((call) == hipSuccess, #call, " failed")

__global__ void kernel(float* y, int n) { y[threadIdx.x] = n; }

torch::Tensor run(torch::Tensor x, int64_t way) {
  auto y = torch::empty_like(x);
  float* data = y.data_ptr<float>();
  int n = 7;
  void* arguments[] = {&data, &n};
  void* address = reinterpret_cast<void*>(kernel);
  const unsigned grid = way;
  hipFunction_t function;
  CHECK_HIP(hipGetFuncBySymbol(&function, address));
  static hipStream_t stream = [] {
    hipStream_t made;
    CHECK_HIP(hipStreamCreate(&made));
    return made;
  }();
  hipLaunchParams parameters{address, grid, 64, arguments, 128, stream};
  hipFunctionLaunchParams module_parameters{function, grid, 1, 1, 64, 1, 1, 128, stream, arguments};
  const hipLaunchConfig_t configuration{grid, 64, 128};
  HIP_LAUNCH_CONFIG driver_configuration;
  memset(&driver_configuration, 0xFF, sizeof driver_configuration);  // Its padding is not zero.
  driver_configuration.gridDimX = grid;
  driver_configuration.blockDimX = 64;
  driver_configuration.gridDimY = driver_configuration.gridDimZ = 1;
  driver_configuration.blockDimY = driver_configuration.blockDimZ = 1;
  driver_configuration.sharedMemBytes = 128;
  driver_configuration.hStream = nullptr;
  driver_configuration.numAttrs = 0;
  const auto launch_graph = [&](auto launch) {
    hipGraph_t graph;
    hipGraphExec_t launchable;
    CHECK_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
    kernel<<<grid, 64, 128, stream>>>(data, n);
    CHECK_HIP(hipStreamEndCapture(stream, &graph));
    CHECK_HIP(hipGraphInstantiate(&launchable, graph, nullptr, nullptr, 0));
    return launch(launchable, stream);
  };
  struct {
    float* data;
    int n;
  } packed{data, n};
  size_t packed_bytes = sizeof packed;
  void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE,
                   &packed_bytes, HIP_LAUNCH_PARAM_END};
  switch (way) {
    case 1:
      kernel<<<grid, 64, 128>>>(data, n);
      break;
    case 2:
      hipLaunchKernelGGL(kernel, grid, 64, 128, 0, data, n);
      break;
    case 3:
      CHECK_HIP(hipLaunchKernel(address, grid, 64, arguments, 128, 0));
      break;
    case 4:
      CHECK_HIP(hipLaunchKernel_spt(address, grid, 64, arguments, 128, 0));
      break;
    case 5:
      CHECK_HIP(hipLaunchKernelExC(&configuration, address, arguments));
      break;
    case 6:
      hipExtLaunchKernelGGL(kernel, grid, 64, 128, 0, nullptr, nullptr, 0, data, n);
      break;
    case 7:
      CHECK_HIP(hipModuleLaunchKernel(function, grid, 1, 1, 64, 1, 1, 128, 0, arguments, nullptr));
      break;
    case 8:
      CHECK_HIP(hipExtModuleLaunchKernel(function, 64 * grid, 1, 1, 64, 1, 1, 128, 0, arguments,
                                         nullptr));
      break;
    case 9:
      CHECK_HIP(hipHccModuleLaunchKernel(function, 64 * grid, 1, 1, 64, 1, 1, 128, 0, arguments,
                                         nullptr));
      break;
    case 10:
      CHECK_HIP(hipDrvLaunchKernelEx(&driver_configuration, function, arguments, nullptr));
      break;
    case 11:
      CHECK_HIP(hipExtLaunchMultiKernelMultiDevice(&parameters, 1, 0));
      break;
    case 12:
      CHECK_HIP(hipConfigureCall(grid, 64, 128, 0));
      CHECK_HIP(hipSetupArgument(&data, sizeof data, 0));
      CHECK_HIP(hipSetupArgument(&n, sizeof n, sizeof data));
      CHECK_HIP(hipLaunchByPtr(address));
      break;
    case 13:
      CHECK_HIP(launch_graph(hipGraphLaunch));
      break;
    case 14:
      CHECK_HIP(launch_graph(hipGraphLaunch_spt));
      break;
    case 15:
      CHECK_HIP(hipLaunchCooperativeKernel(address, grid, 64, arguments, 128, 0));
      break;
    case 16:
      CHECK_HIP(hipLaunchCooperativeKernel_spt(address, grid, 64, arguments, 128, 0));
      break;
    case 17:
      CHECK_HIP(
          hipModuleLaunchCooperativeKernel(function, grid, 1, 1, 64, 1, 1, 128, 0, arguments));
      break;
    case 18:
      CHECK_HIP(hipLaunchCooperativeKernelMultiDevice(&parameters, 1, 0));
      break;
    case 19:
      CHECK_HIP(hipModuleLaunchCooperativeKernelMultiDevice(&module_parameters, 1, 0));
      break;
    case 20:
      CHECK_HIP(hipModuleLaunchKernel(function, grid, 1, 1, 64, 1, 1, 128, 0, nullptr, extra));
      break;
  }
  return y;
}

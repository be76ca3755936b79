// Ways to compute 2 * relu(x) with a graph, and some wrong ways.
#include <ATen/hip/HIPContext.h>
#include <ATen/hip/HIPGraph.h>
#include <c10/hip/HIPGuard.h>
#include <torch/extension.h>

#define OK(call) C10_HIP_CHECK(call)
#define GIVES(error, call) TORCH_CHECK((call) == error, #call)

__global__ void add_relu(const float* x, float* y, long n, float scale) {
  long i = blockIdx.x * 256L + threadIdx.x;
  if (i < n) y[i] += scale * fmaxf(x[i], 0.f);
}

void accumulate(torch::Tensor x, torch::Tensor y, float scale, hipStream_t stream) {
  add_relu<<<(x.numel() + 255) / 256, 256, 0, stream>>>(x.data_ptr<float>(), y.data_ptr<float>(),
                                                        x.numel(), scale);
}

torch::Tensor run(torch::Tensor x, double scale, bool is_on_current_stream) {
  auto y = torch::zeros_like(x);
  accumulate(x, y, scale,
             is_on_current_stream ? at::cuda::getCurrentCUDAStream().stream() : nullptr);
  return y;
}

hipStream_t new_stream() {
  hipStream_t stream;
  OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  return stream;
}

hipGraph_t captured(torch::Tensor x, torch::Tensor y) {
  static hipStream_t origin = new_stream(), side = new_stream();
  hipEvent_t forked, joined;
  OK(hipEventCreate(&forked));
  OK(hipEventCreate(&joined));
  hipGraph_t graph;
  float* copy;
  OK(hipStreamBeginCapture(origin, hipStreamCaptureModeGlobal));
  OK(hipMallocAsync(&copy, x.nbytes(), origin));
  OK(hipEventRecord(forked, origin));
  OK(hipStreamWaitEvent(side, forked));
  OK(hipMemsetAsync(y.data_ptr(), 0, y.nbytes(), side));
  OK(hipMemcpyAsync(copy, x.data_ptr(), x.nbytes(), hipMemcpyDeviceToDevice, origin));
  OK(hipEventRecord(joined, side));
  OK(hipStreamWaitEvent(origin, joined));
  add_relu<<<(x.numel() + 255) / 256, 256, 0, origin>>>(copy, y.data_ptr<float>(), x.numel(), 2);
  OK(hipFreeAsync(copy, origin));
  OK(hipStreamEndCapture(origin, &graph));
  return graph;
}

// The graph is captured once, and `updates` says whether it learns each call's addresses.
torch::Tensor by_capture(torch::Tensor x, bool updates) {
  static hipGraphExec_t launchable;
  static auto y = torch::empty_like(x);
  hipGraph_t graph = captured(x, y);
  hipGraphNode_t faulty;
  hipGraphExecUpdateResult result;
  if (!launchable) OK(hipGraphInstantiate(&launchable, graph, nullptr, nullptr, 0));
  if (updates) OK(hipGraphExecUpdate(launchable, graph, &faulty, &result));
  OK(hipGraphDestroy(graph));
  OK(hipGraphLaunch(launchable, at::cuda::getCurrentCUDAStream()));
  return y;
}

torch::Tensor by_nodes(torch::Tensor x, bool has_edge) {
  static hipGraphExec_t launchable;
  static hipGraphNode_t clearing, adding;
  auto y = torch::empty_like(x);
  void *from = x.data_ptr(), *to = y.data_ptr();
  long n = x.numel();
  float scale = 2;
  void* arguments[] = {&from, &to, &n, &scale};
  const hipKernelNodeParams launch{256,       nullptr, (void*)add_relu, unsigned(n + 255) / 256,
                                   arguments, 0};
  const hipMemsetParams fill{to, 4, 1, 0, 0, size_t(n)};
  if (!launchable) {
    hipGraph_t graph;
    OK(hipGraphCreate(&graph, 0));
    OK(hipGraphAddMemsetNode(&clearing, graph, nullptr, 0, &fill));
    OK(hipGraphAddKernelNode(&adding, graph, &clearing, has_edge, &launch));
    OK(hipGraphInstantiateWithFlags(&launchable, graph, 0));
  }
  OK(hipGraphExecMemsetNodeSetParams(launchable, clearing, &fill));
  OK(hipGraphExecKernelNodeSetParams(launchable, adding, &launch));
  scale = 0;  // The node has its own copy.
  OK(hipGraphLaunch(launchable, at::cuda::getCurrentCUDAStream()));
  return y;
}

// A clone of a graph that copies x, runs a captured graph on the copy and calls the host.
torch::Tensor by_parts(torch::Tensor x) {
  auto copy = torch::empty_like(x), y = torch::empty_like(x);
  const size_t row_bytes = x.nbytes() / x.size(0);
  hipMemcpy3DParms rows{};
  rows.srcPtr = {x.data_ptr(), row_bytes, row_bytes, size_t(x.size(0))};
  rows.dstPtr = {copy.data_ptr(), row_bytes, row_bytes, size_t(x.size(0))};
  rows.srcPos = rows.dstPos = {0, 1, 0};
  rows.extent = {row_bytes, size_t(x.size(0) - 1), 1};
  rows.kind = hipMemcpyDeviceToDevice;
  int calls = 0;
  const hipHostNodeParams counting{[](void* count) { ++*(int*)count; }, &calls};
  hipGraph_t graph, clone;
  hipGraphNode_t copies[2], joining, child, host;
  OK(hipGraphCreate(&graph, 0));
  OK(hipGraphAddChildGraphNode(&child, graph, nullptr, 0, captured(copy, y)));
  OK(hipGraphAddMemcpyNode(&copies[0], graph, nullptr, 0, &rows));
  OK(hipGraphAddMemcpyNode1D(&copies[1], graph, nullptr, 0, copy.data_ptr(), x.data_ptr(),
                             row_bytes, hipMemcpyDeviceToDevice));
  OK(hipGraphAddEmptyNode(&joining, graph, copies, 2));
  OK(hipGraphAddDependencies(graph, &joining, &child, 1));
  OK(hipGraphAddHostNode(&host, graph, &child, 1, &counting));
  OK(hipGraphClone(&clone, graph));
  OK(hipGraphDestroy(graph));
  hipGraphExec_t launchable;
  OK(hipGraphInstantiateWithFlags(&launchable, clone, 0));
  OK(hipGraphLaunch(launchable, at::cuda::getCurrentCUDAStream()));
  OK(hipDeviceSynchronize());
  TORCH_CHECK(calls == 1);
  OK(hipGraphExecDestroy(launchable));
  GIVES(hipErrorInvalidValue, hipGraphLaunch(launchable, nullptr));
  (void)hipGetLastError();
  return y;
}

torch::Tensor by_torch(torch::Tensor x) {
  static torch::Tensor input, output;
  static auto* graph = new at::cuda::CUDAGraph;
  if (!input.defined()) {
    input = torch::empty_like(x);
    c10::cuda::CUDAStreamGuard guard(c10::cuda::getStreamFromPool());
    graph->capture_begin();
    output = run(input * 4, 1, true) / 2;
    graph->capture_end();
  }
  input.copy_(x);
  graph->replay();
  return output;
}

void check_errors(torch::Tensor x) {
  const hipStream_t stream = new_stream(), side = new_stream();
  hipGraph_t graph;
  hipEvent_t event;
  void* memory;
  OK(hipEventCreate(&event));
  GIVES(hipErrorStreamCaptureUnsupported, hipStreamBeginCapture(0, hipStreamCaptureModeGlobal));
  GIVES(hipErrorIllegalState, hipStreamEndCapture(stream, &graph));
  const auto spoils = [&](hipError_t error, auto call) {
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    GIVES(error, call());
    GIVES(hipErrorStreamCaptureInvalidated, hipStreamEndCapture(stream, &graph));
  };
  spoils(hipErrorStreamCaptureUnsupported, [&] { return hipMalloc(&memory, 4); });
  spoils(hipErrorStreamCaptureUnsupported, [&] { return hipStreamSynchronize(stream); });
  spoils(hipErrorStreamCaptureUnsupported, [&] { return hipDeviceSynchronize(); });
  spoils(hipErrorStreamCaptureImplicit, [&] { return hipMemset(x.data_ptr(), 0, 4); });
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
  OK(hipMalloc(&memory, 4));
  OK(hipEventRecord(event, stream));
  OK(hipStreamWaitEvent(side, event));
  accumulate(x, x, 1, side);  // It would change the input, if it ran.
  GIVES(hipErrorStreamCaptureUnjoined, hipStreamEndCapture(stream, &graph));
  OK(hipFree(memory));
  (void)hipGetLastError();
}

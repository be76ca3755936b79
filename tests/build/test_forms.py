"""Every way in which submissions build their kernels is accepted unchanged."""

import pytest
from harness import BINDING, RELU_TASK, elementwise, score_samples, submission, task

CUDA_STYLE = """#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#include <cuda_runtime.h>
__global__ void kernel(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = fmaxf(x[i], 0.f);
}
torch::Tensor run(const torch::Tensor& x) {
  TORCH_CHECK(x.is_cuda() && !x.is_cpu() && x.device().type() == torch::kCUDA);
  TORCH_CHECK(x.get_device() == 0 && cudaSetDevice(x.device().index()) == cudaSuccess);
  c10::cuda::CUDAGuard guard(x.device());
  auto y = torch::empty(x.sizes(), torch::device(torch::kCUDA));
  cudaStream_t stream = at::cuda::getCurrentCUDAStream();
  kernel<<<10, 64, 0, stream>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.numel());
  TORCH_CHECK(cudaGetLastError() == cudaSuccess);
  return y;
}
"""
HIP_STYLE = """#include <hip/hip_runtime.h>
#include <ATen/hip/HIPContext.h>
__constant__ float floor_value;
template <class T, int kWidth>
__global__ void kernel(const T* x, T* y, int n) {
  int i = hipBlockIdx_x * kWidth + hipThreadIdx_x;
  if (i < n) y[i] = x[i] > floor_value ? x[i] : T(floor_value);
}
std::vector<torch::Tensor> run(torch::Tensor x, double low, int64_t width) {
  auto y = torch::empty_like(x);
  float value = low;
  hipMemcpyToSymbol(HIP_SYMBOL(floor_value), &value, sizeof value);
  hipStream_t stream = at::hip::getCurrentHIPStream();
  TORCH_CHECK(stream == c10::cuda::getCurrentHIPStream().stream());
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "run", [&] {
    hipLaunchKernelGGL(HIP_KERNEL_NAME(kernel<scalar_t, 64>), dim3(10), dim3(width), 0, stream,
                       x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), x.numel());
  });
  return {y, x};
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("run", &run, py::arg("x"), py::arg("low") = 0.0, py::arg("width") = 1);
}
"""
# A class needs the real pybind11, so the lean headers cannot build this.
CLASS_BINDING = """struct Relu { torch::Tensor apply(torch::Tensor x) { return run(x); } };
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  py::class_<Relu>(m, "Relu").def(py::init<>()).def("apply", &Relu::apply);
}
"""
SAMPLES = {
    "cpp_sources.py": submission(),
    "cuda_sources.py": submission(
        CUDA_STYLE,
        load="""load_inline(name="same_name", cuda_sources=[SOURCE], functions=["run"],
            cpp_sources="torch::Tensor run(const torch::Tensor& x);", verbose=True,
            extra_cuda_cflags=["-O3 -ffast-math", "--offload-arch=gfx942", "-std=c++17"])""",
    ),
    "own_module.py": submission(
        HIP_STYLE,
        load='load_inline("same_name", SOURCE)',
        forward="return extension.run(x, width=64)[0]",
    ),
    "full_headers.py": submission(
        elementwise() + CLASS_BINDING,
        load='load_inline("same_name", SOURCE)',
        forward="return extension.Relu().apply(x)",
    ),
    "files/kernel.py": submission(
        load="""load("same_name", ["other/binding.cpp", os.path.dirname(__file__) + "/relu.hip"],
            extra_include_paths=["include"], extra_cflags=["-DZERO=0.f"])"""
    ),
    "files/binding.cpp": f"#include <torch/extension.h>\nat::Tensor run(at::Tensor);\n{BINDING}",
    "files/relu.hip": elementwise("clip(x[i])", declarations='#include "clip.h"'),
    "files/include/clip.h": "__device__ inline float clip(float x) { return fmaxf(x, ZERO); }\n",
    "bare.hip": elementwise() + BINDING,
    "built_in_forward.py": submission(
        load='lambda: load_inline("same_name", cpp_sources=SOURCE, functions=["run"])',
        forward="return extension().run(x)",
    ),
    "asks_for_cuda.py": submission(
        layers="""
        assert torch.cuda.is_available()
        self.register_buffer("zero", torch.zeros(1, device="cuda"))
        self.cuda().to(torch.device("cuda:0"))
        """,
        forward="""
        assert x.is_cuda and x.device.type == "cuda" and x.get_device() == 0
        assert torch.version.hip or torch.version.cuda
        assert torch.cuda.get_device_properties(0).major and torch.cuda.is_bf16_supported()
        out = torch.empty(x.shape, device=x.device).copy_(extension.run(x.cuda().to("cuda")))
        torch.cuda.synchronize()
        torch.cuda.current_stream().synchronize()
        return out
        """,
    ),
    "package/kernel.py": submission(top="from helpers import NAME"),
    "package/helpers/__init__.py": "from .names import NAME",
    "package/helpers/names.py": "NAME = 1",
    "build_directory.py": submission(
        top="os.makedirs(folder := '/tmp/no-such-folder/build', exist_ok=True)",
        load='load_inline("same_name", SOURCE, functions=["run"], build_directory=folder)',
    ),
    "saved_on_windows.py": submission(top="# café").replace("\n", "\r\n").encode("utf-16"),
    "own_inputs_ignored.py": submission(top="def get_inputs(): raise SystemExit"),
}
SCALE = """#include <hip/hip_runtime.h>
#include <torch/extension.h>
__global__ void kernel(const float* x, const float* weight, float* y) {
  y[blockIdx.x * 100 + threadIdx.x] = x[blockIdx.x * 100 + threadIdx.x] * weight[threadIdx.x];
}
at::Tensor scale(at::Tensor x, at::Tensor weight) {
  auto y = torch::empty_like(x);
  kernel<<<6, 100>>>(x.data_ptr<float>(), weight.data_ptr<float>(), y.data_ptr<float>());
  return y;
}
PYBIND11_MODULE(named_otherwise, m) { m.def("forward", &scale); }
"""


@pytest.fixture(scope="module")
def scored(tmp_path_factory, target):
    weighted = task("return x * self.w", layers="self.w = nn.Parameter(torch.randn(100))")
    samples = {f"level1_1_ReLU/{name}": text for name, text in SAMPLES.items()}
    samples["level1_1_ReLU/same_name_other_kernel.py"] = submission(elementwise("x[i] + 1"))
    samples["level1_2_Scale/with_parameters.hip"] = SCALE
    tasks = {**RELU_TASK, "level1/2_Scale.py": weighted}
    return score_samples(tmp_path_factory.mktemp("forms"), tasks, samples, target=target)


@pytest.mark.parametrize(
    "sample", sorted({name.split("/")[0].split(".")[0] for name in SAMPLES} | {"with_parameters"})
)
def test_the_form_passes(scored, sample):
    row = scored.row(sample)
    assert row["status"] == "passed", f"{row['reason']}\n{row['log']}"
    assert row["compiled"] and row["kernelbench_pass"]


def test_extensions_of_one_name_do_not_share_a_build(scored):
    assert scored.row("same_name_other_kernel")["status"] == "incorrect"


def test_only_a_gpu_gives_a_speedup(scored, target):
    row = scored.row("cpp_sources")
    assert row["target"] == target
    if target == "cpu":
        assert row["speedup"] is None and row["timing"] is None
        assert row["kernels"][0]["vgprs"] > 0
    else:
        timing = row["timing"]
        assert (
            len(timing["candidate_device_samples_ms"])
            == len(timing["reference_device_samples_ms"])
            >= 20
        )
        ratio = timing["reference_ms"] / timing["candidate_ms"]
        assert row["speedup"] == pytest.approx(ratio, rel=0.01)


@pytest.mark.slow
def test_what_the_lean_headers_lack_or_would_let_by_is_settled_as_rocm_would(tmp_path):
    extra = "auto y = torch::empty_like(x);"
    sources = {
        "named_operators": elementwise().replace(
            extra, "auto y = at::cat({x.new_empty({0, 100}), x});"
        ),
        "torch_tensor": elementwise().replace(
            extra, f"{extra} TORCH_CHECK(torch::tensor({{1.0}}).scalar_type() == torch::kFloat);"
        ),
        "requires_grad": elementwise().replace(
            extra, "auto y = torch::empty(x.sizes(), x.options().requires_grad(true));"
        ),
        "clashes": elementwise(
            declarations="at::Tensor relu(const at::Tensor& x) { return relu(x); }"
        ),
        "not_hipified": elementwise(declarations="#include <ATen/cuda/CUDAContext.h>"),
    }
    samples = {f"level1_1/{name}.py": submission(source) for name, source in sources.items()}
    run = score_samples(tmp_path, RELU_TASK, samples)
    statuses = [run.row(name)["status"] for name in sources]
    assert statuses == ["passed"] * 3 + ["compile_error"] * 2, run.output
    assert "ambiguous" in run.row("clashes")["reason"]
    assert "with_cuda=True" in run.row("not_hipified")["reason"]

#include <ATen/cuda/CUDAContext.h>
#include <hip/hip_runtime.h>
#include <torch/extension.h>

// V neighbouring elements, moved by one instruction.
template <class T, int V>
struct alignas(sizeof(T) * V) Pack {
  T at[V];
};

template <int V, class T>
__device__ inline Pack<T, V> load(const T* from) {
  return *reinterpret_cast<const Pack<T, V>*>(from);
}

template <class T, int V>
__device__ inline void store(T* to, const Pack<T, V>& pack) {
  *reinterpret_cast<Pack<T, V>*>(to) = pack;
}

// As in PyTorch, a NaN wins.
__device__ inline float larger(float a, float b) { return a > b || a != a ? a : b; }
__device__ inline float smaller(float a, float b) { return a < b || a != a ? a : b; }

inline int64_t divided_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// A view can start anywhere in its storage, and a pack cannot.
inline torch::Tensor packable(const torch::Tensor& tensor, int64_t elements) {
  TORCH_CHECK(tensor.numel() == elements, "an operand's shape is not the task's");
  const auto dense = tensor.contiguous();
  return dense.storage_offset() % 8 == 0 ? dense : dense.clone();
}

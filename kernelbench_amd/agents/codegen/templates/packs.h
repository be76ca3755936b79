#include <ATen/cuda/CUDAContext.h>
#include <hip/hip_runtime.h>
#include <torch/extension.h>

// V neighbouring elements, moved by one instruction.
template <class T, int V>
struct alignas(sizeof(T) > 4 ? alignof(T) : sizeof(T) * V) Pack {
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

__host__ __device__ inline int64_t divided_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// A card has no instruction to divide, so this multiplies by a reciprocal that the host finds.
template <class Index>
struct Divisor {
  Index by;
  uint32_t magic = 0, shift = 0;
  Divisor(int64_t length) : by(std::max<int64_t>(length, 1)) {
    while (shift < 31 && (int64_t(1) << shift) < by) ++shift;
    if (by <= INT32_MAX) magic = (((int64_t(1) << shift) - by) << 32) / by + 1;
  }
  __device__ Index quotient(Index n) const {
    if (sizeof(Index) > 4 && (n | by) > INT32_MAX) return n / by;
    return (__umulhi(uint32_t(n), magic) + uint32_t(n)) >> shift;
  }
  __device__ Index remainder(Index n) const { return n - quotient(n) * by; }
};

template <class Index>
void require_indexable(const torch::Tensor& tensor) {
  TORCH_CHECK(sizeof(Index) > 4 || tensor.numel() < (3 << 29),
              "this kernel was written for a smaller task, and indexes with 32 bits");
}

// A view can start anywhere in its storage, and a pack cannot.
template <class Index>
torch::Tensor packable(const torch::Tensor& tensor, at::ScalarType type, at::IntArrayRef shape) {
  TORCH_CHECK(tensor.scalar_type() == type,
              "this kernel was written for another precision. Generate it again with --precision");
  TORCH_CHECK(tensor.sizes() == shape, "an operand's shape is not the task's");
  require_indexable<Index>(tensor);
  const auto dense = tensor.contiguous();
  return dense.storage_offset() % 8 == 0 ? dense : dense.clone();
}

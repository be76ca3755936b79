"""Builds many small kernels of one wave into one submission, each with its answer in PyTorch."""

from harness import score_samples, submission, task

WORDS = 512
# A case sets `r`, four words for each lane. `x` holds random words, and `s` is a copy in LDS.
PRELUDE = f"""#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
#define B(name) __builtin_amdgcn_##name
#define LDS(type, pointer) ((__attribute__((address_space(3))) type*)(pointer))
#define GLOBAL(pointer) ((__attribute__((address_space(1))) void*)(pointer))
#define ADDRESS(pointer) ((unsigned)(size_t)(pointer))
#define AS(type, value) __builtin_bit_cast(type, value)
template <class T, int N> using Vector = T __attribute__((ext_vector_type(N)));
using Int2 = Vector<int, 2>;
using Int3 = Vector<int, 3>;
using Int4 = Vector<int, 4>;
using Half2 = Vector<_Float16, 2>;
using Float2 = Vector<float, 2>;
using Float4 = Vector<float, 4>;
__device__ inline Int4 descriptor(const void* base, int records, int stride = 0) {{
  return {{int(size_t(base)), int(size_t(base) >> 32) | stride << 16, records, 0x20000}};
}}
#define CASE(name, ...)                                                 \\
  __global__ void name(int* x, Int4* y, int* z) {{                       \\
    __shared__ __align__(16) int s[{WORDS}];                            \\
    const int lane = threadIdx.x, v = x[lane], u = x[64 + lane];        \\
    const float f = v % 64, g = u % 64;                                 \\
    for (int i = lane; i < {WORDS}; i += 64) s[i] = z[i] = x[i];        \\
    __syncthreads();                                                    \\
    Int4 r = {{}};                                                        \\
    {{ __VA_ARGS__; }}                                                    \\
    y[lane] = r;                                                        \\
  }}
"""
HELPERS = """
def bits(values):
    return values.contiguous().view(torch.int32)

def fields(words, width):
    \"\"\"The last axis, cut into fields of that many bits from the lowest up.\"\"\"
    each = (words.long()[..., None] >> torch.arange(32) & 1).flatten(-2).unflatten(-1, (-1, width))
    return (each << torch.arange(width)).sum(-1)

def words(values, width):
    each = (values[..., None] >> torch.arange(width) & 1).flatten(-2).unflatten(-1, (-1, 32))
    return (each << torch.arange(32)).sum(-1).int()

def pair(low, high, dtype):
    return bits(torch.stack([low, high], 1).to(dtype))

def row(*columns):
    filled = torch.cat([column.reshape(64, -1).int() for column in columns], 1)
    return nn.functional.pad(filled, (0, 4 - filled.shape[1]))
"""
NAMES = "v, u, lane = x[:64], x[64:128], torch.arange(64)\n"
NAMES += "f, g = v.fmod(64).float(), u.fmod(64).float()\n"


def score_cases(folder, groups, declarations=""):
    """A group is one submission. The first index of a mismatch is the number of its case."""
    source, tasks, samples = PRELUDE + declarations, {}, {}
    for group, cases in groups.items():
        kernels = [f"{group}_{index}" for index in range(len(cases))]
        source += "".join(f"CASE({k}, {case[0]})\n" for k, case in zip(kernels, cases, strict=True))
        source += f"""at::Tensor {group}(at::Tensor x) {{
  auto y = at::empty({{{len(cases)}, 64, 4}}, x.options()), z = at::empty_like(x);
  Int4* rows = reinterpret_cast<Int4*>(y.data_ptr<int>()) - 64;
  for (auto kernel : {{{", ".join(kernels)}}}) {{
    kernel<<<1, 64, 1024>>>(x.data_ptr<int>(), rows += 64, z.data_ptr<int>());
  }}
  return y;
}}
"""
    load = f"load_inline('cases', SOURCE, functions={list(groups)})"
    for number, (group, cases) in enumerate(groups.items(), start=1):
        rows = ", ".join(f"row({case[1]})" for case in cases)
        tasks[f"level1/{number}_Cases.py"] = task(
            f"{NAMES}return torch.stack([{rows}])",
            inputs=f"torch.randint(-2**31, 2**31, ({WORDS},), dtype=torch.int32)",
            constants=HELPERS,
        )
        call = f"return extension.{group}(x)"
        samples[f"level1_{number}/{group}.py"] = submission(source, call, load=load)
    return score_samples(folder, tasks, samples)

#include <ATen/cuda/detail/KernelUtils.h>

#include <ATen/cuda/NumericLimits.cuh>

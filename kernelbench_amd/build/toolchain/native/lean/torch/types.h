// Stands in for torch's header of this name, without autograd. Its factories are then ATen's,
// which differ only in refusing `requires_grad`.
#pragma once

#include <ATen/ATen.h>

#include <optional>

namespace torch {

using namespace at;
using std::nullopt;
using std::optional;
using Dtype = ScalarType;
using NoGradGuard = at::NoGradGuard;

constexpr Dtype kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong;
constexpr Dtype kFloat16 = kHalf, kFloat32 = kFloat, kFloat64 = kDouble;
constexpr Dtype kU8 = kByte, kI8 = kChar, kI16 = kShort, kI32 = kInt, kI64 = kLong;
constexpr Dtype kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;

}  // namespace torch

// Stands in for torch's header of this name, without TorchScript's types or ATen's own kernels.
#pragma once

#include <ATen/Dispatch.h>
#include <ATen/Functions.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/Formatting.h>
#include <ATen/core/grad_mode.h>

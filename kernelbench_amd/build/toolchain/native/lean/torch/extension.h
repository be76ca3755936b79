// Stands in for torch's header of this name: tensors and a small binder, without the C++ front end.
#pragma once

#include "../binding.h"

#include <torch/cuda.h>
#include <torch/types.h>
#include <torch/version.h>

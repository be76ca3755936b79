// torch's header of this name declares every operator. These are the usual ones, and the builder
// includes any other that a source names.
#pragma once

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

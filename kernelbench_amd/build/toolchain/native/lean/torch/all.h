// The lean header covers the common uses of this one.
#pragma once

#include <torch/extension.h>

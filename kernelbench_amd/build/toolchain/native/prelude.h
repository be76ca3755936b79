// Included ahead of every source that uses torch. The include path decides whether
// <torch/extension.h> is the lean stand-in or torch's own.
#pragma once

#include <torch/extension.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <iostream>
#include <limits>
#include <vector>

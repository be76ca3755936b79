// The toolchain's hip_ext.h is HIP 6.2's, and uses a macro that HIP 7.1's core has renamed.
#pragma once

#include <hip/hip_runtime.h>

#pragma push_macro("DEPRECATED")
#undef DEPRECATED
#define DEPRECATED(message)
#include_next <hip/hip_ext.h>
#pragma pop_macro("DEPRECATED")

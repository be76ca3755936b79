#include <emulated_warps.h>
